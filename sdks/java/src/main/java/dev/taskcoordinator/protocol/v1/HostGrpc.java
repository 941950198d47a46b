package dev.taskcoordinator.protocol.v1;

import static io.grpc.MethodDescriptor.generateFullMethodName;

/**
 * <pre>
 * Served by a host on a Unix socket. The coordinator is the only client.
 * </pre>
 */
@io.grpc.stub.annotations.GrpcGenerated
public final class HostGrpc {

  private HostGrpc() {}

  public static final java.lang.String SERVICE_NAME = "taskcoordinator.v1.Host";

  // Static method descriptors that strictly reflect the proto.
  private static volatile io.grpc.MethodDescriptor<dev.taskcoordinator.protocol.v1.DescribeRequest,
      dev.taskcoordinator.protocol.v1.DescribeResponse> getDescribeMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Describe",
      requestType = dev.taskcoordinator.protocol.v1.DescribeRequest.class,
      responseType = dev.taskcoordinator.protocol.v1.DescribeResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.taskcoordinator.protocol.v1.DescribeRequest,
      dev.taskcoordinator.protocol.v1.DescribeResponse> getDescribeMethod() {
    io.grpc.MethodDescriptor<dev.taskcoordinator.protocol.v1.DescribeRequest, dev.taskcoordinator.protocol.v1.DescribeResponse> getDescribeMethod;
    if ((getDescribeMethod = HostGrpc.getDescribeMethod) == null) {
      synchronized (HostGrpc.class) {
        if ((getDescribeMethod = HostGrpc.getDescribeMethod) == null) {
          HostGrpc.getDescribeMethod = getDescribeMethod =
              io.grpc.MethodDescriptor.<dev.taskcoordinator.protocol.v1.DescribeRequest, dev.taskcoordinator.protocol.v1.DescribeResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Describe"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.lite.ProtoLiteUtils.marshaller(
                  dev.taskcoordinator.protocol.v1.DescribeRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.lite.ProtoLiteUtils.marshaller(
                  dev.taskcoordinator.protocol.v1.DescribeResponse.getDefaultInstance()))
              .build();
        }
      }
    }
    return getDescribeMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.taskcoordinator.protocol.v1.ExecuteRequest,
      dev.taskcoordinator.protocol.v1.ExecuteResponse> getExecuteMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Execute",
      requestType = dev.taskcoordinator.protocol.v1.ExecuteRequest.class,
      responseType = dev.taskcoordinator.protocol.v1.ExecuteResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.BIDI_STREAMING)
  public static io.grpc.MethodDescriptor<dev.taskcoordinator.protocol.v1.ExecuteRequest,
      dev.taskcoordinator.protocol.v1.ExecuteResponse> getExecuteMethod() {
    io.grpc.MethodDescriptor<dev.taskcoordinator.protocol.v1.ExecuteRequest, dev.taskcoordinator.protocol.v1.ExecuteResponse> getExecuteMethod;
    if ((getExecuteMethod = HostGrpc.getExecuteMethod) == null) {
      synchronized (HostGrpc.class) {
        if ((getExecuteMethod = HostGrpc.getExecuteMethod) == null) {
          HostGrpc.getExecuteMethod = getExecuteMethod =
              io.grpc.MethodDescriptor.<dev.taskcoordinator.protocol.v1.ExecuteRequest, dev.taskcoordinator.protocol.v1.ExecuteResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.BIDI_STREAMING)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Execute"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.lite.ProtoLiteUtils.marshaller(
                  dev.taskcoordinator.protocol.v1.ExecuteRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.lite.ProtoLiteUtils.marshaller(
                  dev.taskcoordinator.protocol.v1.ExecuteResponse.getDefaultInstance()))
              .build();
        }
      }
    }
    return getExecuteMethod;
  }

  /**
   * Creates a new async stub that supports all call types for the service
   */
  public static HostStub newStub(io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<HostStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<HostStub>() {
        @java.lang.Override
        public HostStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new HostStub(channel, callOptions);
        }
      };
    return HostStub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports all types of calls on the service
   */
  public static HostBlockingV2Stub newBlockingV2Stub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<HostBlockingV2Stub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<HostBlockingV2Stub>() {
        @java.lang.Override
        public HostBlockingV2Stub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new HostBlockingV2Stub(channel, callOptions);
        }
      };
    return HostBlockingV2Stub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports unary and streaming output calls on the service
   */
  public static HostBlockingStub newBlockingStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<HostBlockingStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<HostBlockingStub>() {
        @java.lang.Override
        public HostBlockingStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new HostBlockingStub(channel, callOptions);
        }
      };
    return HostBlockingStub.newStub(factory, channel);
  }

  /**
   * Creates a new ListenableFuture-style stub that supports unary calls on the service
   */
  public static HostFutureStub newFutureStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<HostFutureStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<HostFutureStub>() {
        @java.lang.Override
        public HostFutureStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new HostFutureStub(channel, callOptions);
        }
      };
    return HostFutureStub.newStub(factory, channel);
  }

  /**
   * <pre>
   * Served by a host on a Unix socket. The coordinator is the only client.
   * </pre>
   */
  public interface AsyncService {

    /**
     * <pre>
     * Called once for each host process, before anything else, to learn its handlers.
     * The answer also tells the coordinator that the host is ready.
     * </pre>
     */
    default void describe(dev.taskcoordinator.protocol.v1.DescribeRequest request,
        io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.DescribeResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getDescribeMethod(), responseObserver);
    }

    /**
     * <pre>
     * Called once for each try of a task. The coordinator opens with `start`. The host
     * closes with exactly one `outcome`; a stream that ends without one is a crash.
     * </pre>
     */
    default io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.ExecuteRequest> execute(
        io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.ExecuteResponse> responseObserver) {
      return io.grpc.stub.ServerCalls.asyncUnimplementedStreamingCall(getExecuteMethod(), responseObserver);
    }
  }

  /**
   * Base class for the server implementation of the service Host.
   * <pre>
   * Served by a host on a Unix socket. The coordinator is the only client.
   * </pre>
   */
  public static abstract class HostImplBase
      implements io.grpc.BindableService, AsyncService {

    @java.lang.Override public final io.grpc.ServerServiceDefinition bindService() {
      return HostGrpc.bindService(this);
    }
  }

  /**
   * A stub to allow clients to do asynchronous rpc calls to service Host.
   * <pre>
   * Served by a host on a Unix socket. The coordinator is the only client.
   * </pre>
   */
  public static final class HostStub
      extends io.grpc.stub.AbstractAsyncStub<HostStub> {
    private HostStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected HostStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new HostStub(channel, callOptions);
    }

    /**
     * <pre>
     * Called once for each host process, before anything else, to learn its handlers.
     * The answer also tells the coordinator that the host is ready.
     * </pre>
     */
    public void describe(dev.taskcoordinator.protocol.v1.DescribeRequest request,
        io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.DescribeResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getDescribeMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Called once for each try of a task. The coordinator opens with `start`. The host
     * closes with exactly one `outcome`; a stream that ends without one is a crash.
     * </pre>
     */
    public io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.ExecuteRequest> execute(
        io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.ExecuteResponse> responseObserver) {
      return io.grpc.stub.ClientCalls.asyncBidiStreamingCall(
          getChannel().newCall(getExecuteMethod(), getCallOptions()), responseObserver);
    }
  }

  /**
   * A stub to allow clients to do synchronous rpc calls to service Host.
   * <pre>
   * Served by a host on a Unix socket. The coordinator is the only client.
   * </pre>
   */
  public static final class HostBlockingV2Stub
      extends io.grpc.stub.AbstractBlockingStub<HostBlockingV2Stub> {
    private HostBlockingV2Stub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected HostBlockingV2Stub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new HostBlockingV2Stub(channel, callOptions);
    }

    /**
     * <pre>
     * Called once for each host process, before anything else, to learn its handlers.
     * The answer also tells the coordinator that the host is ready.
     * </pre>
     */
    public dev.taskcoordinator.protocol.v1.DescribeResponse describe(dev.taskcoordinator.protocol.v1.DescribeRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getDescribeMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Called once for each try of a task. The coordinator opens with `start`. The host
     * closes with exactly one `outcome`; a stream that ends without one is a crash.
     * </pre>
     */
    @io.grpc.ExperimentalApi("https://github.com/grpc/grpc-java/issues/10918")
    public io.grpc.stub.BlockingClientCall<dev.taskcoordinator.protocol.v1.ExecuteRequest, dev.taskcoordinator.protocol.v1.ExecuteResponse>
        execute() {
      return io.grpc.stub.ClientCalls.blockingBidiStreamingCall(
          getChannel(), getExecuteMethod(), getCallOptions());
    }
  }

  /**
   * A stub to allow clients to do limited synchronous rpc calls to service Host.
   * <pre>
   * Served by a host on a Unix socket. The coordinator is the only client.
   * </pre>
   */
  public static final class HostBlockingStub
      extends io.grpc.stub.AbstractBlockingStub<HostBlockingStub> {
    private HostBlockingStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected HostBlockingStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new HostBlockingStub(channel, callOptions);
    }

    /**
     * <pre>
     * Called once for each host process, before anything else, to learn its handlers.
     * The answer also tells the coordinator that the host is ready.
     * </pre>
     */
    public dev.taskcoordinator.protocol.v1.DescribeResponse describe(dev.taskcoordinator.protocol.v1.DescribeRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getDescribeMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do ListenableFuture-style rpc calls to service Host.
   * <pre>
   * Served by a host on a Unix socket. The coordinator is the only client.
   * </pre>
   */
  public static final class HostFutureStub
      extends io.grpc.stub.AbstractFutureStub<HostFutureStub> {
    private HostFutureStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected HostFutureStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new HostFutureStub(channel, callOptions);
    }

    /**
     * <pre>
     * Called once for each host process, before anything else, to learn its handlers.
     * The answer also tells the coordinator that the host is ready.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.taskcoordinator.protocol.v1.DescribeResponse> describe(
        dev.taskcoordinator.protocol.v1.DescribeRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getDescribeMethod(), getCallOptions()), request);
    }
  }

  private static final int METHODID_DESCRIBE = 0;
  private static final int METHODID_EXECUTE = 1;

  private static final class MethodHandlers<Req, Resp> implements
      io.grpc.stub.ServerCalls.UnaryMethod<Req, Resp>,
      io.grpc.stub.ServerCalls.ServerStreamingMethod<Req, Resp>,
      io.grpc.stub.ServerCalls.ClientStreamingMethod<Req, Resp>,
      io.grpc.stub.ServerCalls.BidiStreamingMethod<Req, Resp> {
    private final AsyncService serviceImpl;
    private final int methodId;

    MethodHandlers(AsyncService serviceImpl, int methodId) {
      this.serviceImpl = serviceImpl;
      this.methodId = methodId;
    }

    @java.lang.Override
    @java.lang.SuppressWarnings("unchecked")
    public void invoke(Req request, io.grpc.stub.StreamObserver<Resp> responseObserver) {
      switch (methodId) {
        case METHODID_DESCRIBE:
          serviceImpl.describe((dev.taskcoordinator.protocol.v1.DescribeRequest) request,
              (io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.DescribeResponse>) responseObserver);
          break;
        default:
          throw new AssertionError();
      }
    }

    @java.lang.Override
    @java.lang.SuppressWarnings("unchecked")
    public io.grpc.stub.StreamObserver<Req> invoke(
        io.grpc.stub.StreamObserver<Resp> responseObserver) {
      switch (methodId) {
        case METHODID_EXECUTE:
          return (io.grpc.stub.StreamObserver<Req>) serviceImpl.execute(
              (io.grpc.stub.StreamObserver<dev.taskcoordinator.protocol.v1.ExecuteResponse>) responseObserver);
        default:
          throw new AssertionError();
      }
    }
  }

  public static final io.grpc.ServerServiceDefinition bindService(AsyncService service) {
    return io.grpc.ServerServiceDefinition.builder(getServiceDescriptor())
        .addMethod(
          getDescribeMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.taskcoordinator.protocol.v1.DescribeRequest,
              dev.taskcoordinator.protocol.v1.DescribeResponse>(
                service, METHODID_DESCRIBE)))
        .addMethod(
          getExecuteMethod(),
          io.grpc.stub.ServerCalls.asyncBidiStreamingCall(
            new MethodHandlers<
              dev.taskcoordinator.protocol.v1.ExecuteRequest,
              dev.taskcoordinator.protocol.v1.ExecuteResponse>(
                service, METHODID_EXECUTE)))
        .build();
  }

  private static volatile io.grpc.ServiceDescriptor serviceDescriptor;

  public static io.grpc.ServiceDescriptor getServiceDescriptor() {
    io.grpc.ServiceDescriptor result = serviceDescriptor;
    if (result == null) {
      synchronized (HostGrpc.class) {
        result = serviceDescriptor;
        if (result == null) {
          serviceDescriptor = result = io.grpc.ServiceDescriptor.newBuilder(SERVICE_NAME)
              .addMethod(getDescribeMethod())
              .addMethod(getExecuteMethod())
              .build();
        }
      }
    }
    return result;
  }
}
