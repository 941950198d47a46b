package dev.taskcoordinator.sdk;

import com.google.protobuf.MessageLite;
import dev.taskcoordinator.protocol.v1.DescribeRequest;
import dev.taskcoordinator.protocol.v1.DescribeResponse;
import dev.taskcoordinator.protocol.v1.ExecuteRequest;
import dev.taskcoordinator.protocol.v1.ExecuteResponse;
import dev.taskcoordinator.protocol.v1.LoadError;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Start;
import io.grpc.BindableService;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.ServerServiceDefinition;
import io.grpc.protobuf.lite.ProtoLiteUtils;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** The protocol's two calls. They arrive on gRPC's only I/O thread, which must never block. */
final class HostService implements BindableService {
  private static final int PROTOCOL_VERSION = 1;
  private static final String SDK = "task-coordinator-java 0.1.0";
  private static final String SERVICE = "taskcoordinator.v1.Host";

  // Written out, because gRPC's code generator does not run on Alpine and other musl systems.
  private static final MethodDescriptor<DescribeRequest, DescribeResponse> DESCRIBE =
      method(
          "Describe",
          MethodType.UNARY,
          DescribeRequest.getDefaultInstance(),
          DescribeResponse.getDefaultInstance());
  static final MethodDescriptor<ExecuteRequest, ExecuteResponse> EXECUTE =
      method(
          "Execute",
          MethodType.BIDI_STREAMING,
          ExecuteRequest.getDefaultInstance(),
          ExecuteResponse.getDefaultInstance());

  private final CompletableFuture<Registry> registry;
  private final Executor workers = Executors.newCachedThreadPool();

  HostService(CompletableFuture<Registry> registry) {
    this.registry = registry;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return ServerServiceDefinition.builder(SERVICE)
        .addMethod(DESCRIBE, ServerCalls.asyncUnaryCall((request, response) -> describe(response)))
        .addMethod(EXECUTE, ServerCalls.asyncBidiStreamingCall(this::execute))
        .build();
  }

  private static <I extends MessageLite, O extends MessageLite> MethodDescriptor<I, O> method(
      String name, MethodType type, I request, O response) {
    return MethodDescriptor.newBuilder(
            ProtoLiteUtils.marshaller(request), ProtoLiteUtils.marshaller(response))
        .setFullMethodName(MethodDescriptor.generateFullMethodName(SERVICE, name))
        .setType(type)
        .build();
  }

  private void describe(StreamObserver<DescribeResponse> response) {
    workers.execute(
        () -> {
          response.onNext(description());
          response.onCompleted();
        });
  }

  private StreamObserver<ExecuteRequest> execute(StreamObserver<ExecuteResponse> responses) {
    Outbox outbox = new Outbox((ServerCallStreamObserver<ExecuteResponse>) responses);
    return new TryStream(outbox, workers, this::run);
  }

  private DescribeResponse description() {
    DescribeResponse.Builder description =
        DescribeResponse.newBuilder()
            .setProtocolVersion(PROTOCOL_VERSION)
            .setLanguage("java")
            .setSdk(SDK);
    try {
      registry.join().describe(description);
    } catch (CompletionException e) {
      description.addLoadErrors(
          LoadError.newBuilder()
              .setMessage("cannot load the handlers: " + Outcomes.describe(e.getCause())));
    }
    return description.build();
  }

  private Outcome run(Start start, TryStream stream) {
    return registry.join().run(start, new StreamContext(start, stream));
  }
}
