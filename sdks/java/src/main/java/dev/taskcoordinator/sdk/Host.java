package dev.taskcoordinator.sdk;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.channel.ChannelOption;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.nio.NioIoHandler;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The process that serves handlers to the coordinator. */
public final class Host {
  private static final String SOCKET_VARIABLE = "TASK_COORDINATOR_SOCKET";
  private static final int FLOW_CONTROL_BYTES = 8 << 20;

  private Host() {}

  /**
   * Serves handlers until the coordinator goes away, then ends the process. Call it from {@code
   * main}.
   *
   * @param owners objects with {@link TaskHandler} methods, or classes with static ones
   */
  public static void serve(Object... owners) {
    String variable = System.getenv(SOCKET_VARIABLE);
    if (variable == null || variable.isEmpty()) {
      System.err.println(
          "This program is a Task Coordinator host. The coordinator starts it from a"
              + " handler-host.yaml, with "
              + SOCKET_VARIABLE
              + " set; it is not meant to be run by hand.");
      System.exit(2);
    }
    Path socket = Path.of(variable);
    InputStream lifeline = takeStandardStreams();
    // The schema libraries use SLF4J, which otherwise complains of having no provider.
    System.getProperties().putIfAbsent("slf4j.internal.verbosity", "ERROR");

    // Loading the handlers and starting gRPC each take a while, so they overlap.
    CompletableFuture<Registry> registry =
        CompletableFuture.supplyAsync(() -> new Registry(List.of(owners)), Host::startLoader);
    try {
      listen(socket, new HostService(registry));
      lifeline.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      System.err.println("Cannot serve on " + socket + ": " + Outcomes.describe(e));
      System.exit(1);
    }
    Shutdown.exit(socket);
  }

  private static void startLoader(Runnable load) {
    new Thread(load, "handler-loader").start();
  }

  /** Keeps standard input from handlers, and makes their output UTF-8 in every locale. */
  private static InputStream takeStandardStreams() {
    InputStream input = System.in;
    System.setIn(InputStream.nullInputStream());
    System.setOut(new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8));
    System.setErr(new PrintStream(new FileOutputStream(FileDescriptor.err), true, UTF_8));
    return input;
  }

  /** Uses the JDK's Unix sockets, which need no native transport on any system. */
  private static void listen(Path socket, HostService service) throws IOException {
    EventLoopGroup loop = new MultiThreadIoEventLoopGroup(1, NioIoHandler.newFactory());
    NettyServerBuilder.forAddress(UnixDomainSocketAddress.of(socket))
        .channelType(NioServerDomainSocketChannel.class)
        .bossEventLoopGroup(loop)
        .workerEventLoopGroup(loop)
        // gRPC sets this TCP option by default, and Netty would warn of it on each connection.
        .withChildOption(ChannelOption.SO_KEEPALIVE, null)
        .maxInboundMessageSize(Integer.MAX_VALUE)
        .flowControlWindow(FLOW_CONTROL_BYTES)
        .directExecutor()
        .addService(service)
        .build()
        .start();
  }
}
