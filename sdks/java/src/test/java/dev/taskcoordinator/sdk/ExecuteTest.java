package dev.taskcoordinator.sdk;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.Cancel;
import dev.taskcoordinator.protocol.v1.Context;
import dev.taskcoordinator.protocol.v1.ExecuteRequest;
import dev.taskcoordinator.protocol.v1.ExecuteResponse;
import dev.taskcoordinator.protocol.v1.Failure;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Reply;
import dev.taskcoordinator.protocol.v1.Start;
import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.inprocess.InProcessChannelBuilder;
import io.grpc.inprocess.InProcessServerBuilder;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import shop.Till;

/** What the conformance suite cannot ask of every language. */
@Timeout(60)
class ExecuteTest {
  private final CompletableFuture<TaskContext> leaked = new CompletableFuture<>();
  private final CountDownLatch interrupted = new CountDownLatch(1);
  private Server server;
  private ManagedChannel channel;
  private BlockingClientCall<ExecuteRequest, ExecuteResponse> call;

  @BeforeEach
  void serve() throws Exception {
    Registry registry = new Registry(List.of(this, new Till()));
    String name = InProcessServerBuilder.generateName();
    HostService service = new HostService(CompletableFuture.completedFuture(registry));
    server = InProcessServerBuilder.forName(name).addService(service).build().start();
    channel = InProcessChannelBuilder.forName(name).build();
  }

  @AfterEach
  void stop() {
    channel.shutdownNow();
    server.shutdownNow();
  }

  @TaskHandler(dagId = "shop")
  boolean doze(TaskContext context) {
    context.log("dozing");
    try {
      Thread.sleep(Long.MAX_VALUE);
    } catch (InterruptedException e) {
      interrupted.countDown();
      Thread.currentThread().interrupt();
    }
    return context.isCancelled();
  }

  @TaskHandler(dagId = "shop")
  boolean startsInterrupted(TaskContext context) {
    leaked.complete(context);
    return Thread.currentThread().isInterrupted();
  }

  @TaskHandler(dagId = "shop")
  int append(@Default("[]") List<Integer> values) {
    values.add(1);
    return values.size();
  }

  @TaskHandler(dagId = "shop")
  long readCount(TaskContext context) throws InterruptedException {
    return context.xcom("count", "return_value", long.class).orElseThrow();
  }

  @TaskHandler(dagId = "shop")
  void skipElsewhere() {
    CompletableFuture.failedFuture(new SkipException("closed")).join();
  }

  @TaskHandler(dagId = "shop")
  int recurse() {
    return recurse() + 1;
  }

  @Test
  void cancelInterruptsTheHandlerAndNotTheNextTry() throws Exception {
    start("doze");
    assertThat(call.read().getLog().toStringUtf8()).isEqualTo("dozing\n");
    call.write(ExecuteRequest.newBuilder().setCancel(Cancel.getDefaultInstance()).build());

    assertThat(result(call.read().getOutcome())).isEqualTo("true");
    assertThat(result(run("starts_interrupted"))).isEqualTo("false");
  }

  @Test
  void aDroppedStreamInterruptsTheHandler() throws Exception {
    start("doze");
    call.read();
    call.cancel("gone", null);

    assertThat(interrupted.await(30, SECONDS)).isTrue();
  }

  @Test
  void aRequestFailsWhenNoReplyCanCome() throws Exception {
    start("read_count");
    call.read();
    call.halfClose();

    assertThat(call.read().getOutcome().getFailure().getMessage()).contains("no longer reply");
  }

  @Test
  void aContextRefusesRequestsAfterItsTry() throws Exception {
    run("starts_interrupted");

    assertThatIllegalStateException().isThrownBy(() -> leaked.get().variable("late"));
  }

  @Test
  void aChangedDefaultDoesNotReachTheNextTry() throws Exception {
    run("append");

    assertThat(result(run("append"))).isEqualTo("1");
  }

  @Test
  void anXcomIsDecodedStrictly() throws Exception {
    assertThat(result(readCountOf("9007199254740993"))).isEqualTo("9007199254740993");

    Failure failure = readCountOf("\"12\"").getFailure();
    assertThat(failure.getMessage()).contains("`return_value` of `count`", "integer expected");
    assertThat(failure.getRetryable()).isFalse();
  }

  @Test
  void aSkipRethrownByAFutureIsASkip() throws Exception {
    assertThat(run("skip_elsewhere").getSkip().getReason()).isEqualTo("closed");
  }

  @Test
  void aStackOverflowIsAFailureAndNotACrash() throws Exception {
    assertThat(run("recurse").getFailure().getMessage()).contains("StackOverflowError");
  }

  @Test
  void aTracebackHasTheCauseAndOnlyTheHandlersFrames() throws Exception {
    String traceback = run("jam").getFailure().getTraceback();

    assertThat(traceback).contains("Caused by: java.lang.ArithmeticException: no change");
    assertThat(traceback.lines().filter(line -> line.startsWith("\tat ")))
        .singleElement()
        .asString()
        .contains("shop.Till.jam(Till.java:");
  }

  @Test
  void aConnectionPrintsNoSecret() {
    var connection = new Connection("db", null, null, null, "me", "pw", null, Map.of("key", "k"));

    assertThat(connection).hasToString("Connection[db]");
  }

  private Outcome readCountOf(String json) throws Exception {
    start("read_count");
    long id = call.read().getRequest().getId();
    Reply reply = Reply.newBuilder().setId(id).setValue(ByteString.copyFromUtf8(json)).build();
    call.write(ExecuteRequest.newBuilder().setReply(reply).build());
    return call.read().getOutcome();
  }

  private void start(String taskId) throws Exception {
    call = ClientCalls.blockingBidiStreamingCall(channel, HostService.EXECUTE, CallOptions.DEFAULT);
    Context context = Context.newBuilder().setDagId("shop").setTaskId(taskId).build();
    Start start = Start.newBuilder().setContext(context).build();
    call.write(ExecuteRequest.newBuilder().setStart(start).build());
  }

  private Outcome run(String taskId) throws Exception {
    start(taskId);
    return call.read().getOutcome();
  }

  private static String result(Outcome outcome) {
    assertThat(outcome.hasSuccess()).as("%s", outcome).isTrue();
    return outcome.getSuccess().getValue().toStringUtf8();
  }
}
