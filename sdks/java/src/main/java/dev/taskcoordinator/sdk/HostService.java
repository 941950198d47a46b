package dev.taskcoordinator.sdk;

import dev.taskcoordinator.protocol.v1.DescribeRequest;
import dev.taskcoordinator.protocol.v1.DescribeResponse;
import dev.taskcoordinator.protocol.v1.ExecuteRequest;
import dev.taskcoordinator.protocol.v1.ExecuteResponse;
import dev.taskcoordinator.protocol.v1.HostGrpc;
import dev.taskcoordinator.protocol.v1.LoadError;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Start;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** The protocol's two calls. They arrive on gRPC's only I/O thread, which must never block. */
final class HostService extends HostGrpc.HostImplBase {
  private static final int PROTOCOL_VERSION = 1;
  private static final String SDK = "task-coordinator-java 0.1.0";

  private final CompletableFuture<Registry> registry;
  private final Executor workers = Executors.newCachedThreadPool();

  HostService(CompletableFuture<Registry> registry) {
    this.registry = registry;
  }

  @Override
  public void describe(DescribeRequest request, StreamObserver<DescribeResponse> response) {
    workers.execute(
        () -> {
          response.onNext(description());
          response.onCompleted();
        });
  }

  @Override
  public StreamObserver<ExecuteRequest> execute(StreamObserver<ExecuteResponse> responses) {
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
