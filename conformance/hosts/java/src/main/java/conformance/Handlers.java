package conformance;

import dev.taskcoordinator.sdk.Default;
import dev.taskcoordinator.sdk.Host;
import dev.taskcoordinator.sdk.NonRetryableException;
import dev.taskcoordinator.sdk.SkipException;
import dev.taskcoordinator.sdk.TaskContext;
import dev.taskcoordinator.sdk.TaskHandler;
import java.io.IOException;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/** The handlers that conformance/README.md asks for. */
public final class Handlers {
  static final String DAG = "conformance";

  record Scalars(String text, long count, double ratio, boolean flag) {}

  record Item(String name, double price) {}

  record Order(long id, @Nullable String note, List<Item> items) {}

  record Tree(String name, List<Tree> children) {}

  record Facts(
      String dagId,
      String taskId,
      String runId,
      int mapIndex,
      int tryNumber,
      int retries,
      Optional<Long> logicalDate,
      Optional<LocalDate> ds,
      Optional<Long> dataIntervalStart,
      Optional<Long> dataIntervalEnd,
      Map<String, @Nullable Object> params,
      Map<String, @Nullable Object> conf) {}

  @TaskHandler(dagId = DAG)
  void noop() {}

  @TaskHandler(dagId = DAG)
  Scalars scalars(String text, long count, double ratio, boolean flag) {
    return new Scalars(text, count, ratio, flag);
  }

  @TaskHandler(dagId = DAG)
  List<Long> echoList(List<Long> values) {
    return values;
  }

  @TaskHandler(dagId = DAG)
  Order echoOrder(Order order) {
    return order;
  }

  @TaskHandler(dagId = DAG)
  Tree echoTree(Tree tree) {
    return tree;
  }

  @TaskHandler(dagId = DAG)
  @Nullable Object echoAny(@Nullable Object value) {
    return value;
  }

  @TaskHandler(dagId = DAG)
  @Nullable String echoOptional(@Default("\"absent\"") @Nullable String value) {
    return value;
  }

  @TaskHandler(dagId = DAG)
  String repeat(String text, long times) {
    return text.repeat(Math.toIntExact(times));
  }

  @TaskHandler(dagId = DAG, taskId = "not_a_number")
  Item priceless() {
    return new Item("tea", Double.NaN);
  }

  @TaskHandler(dagId = DAG)
  void fail(String message) {
    throw new IllegalStateException(message);
  }

  @TaskHandler(dagId = DAG)
  void failForGood(String message) {
    throw new NonRetryableException(message);
  }

  @TaskHandler(dagId = DAG)
  void skip(String message) {
    throw new SkipException(message);
  }

  @TaskHandler(dagId = DAG)
  void crash() {
    Runtime.getRuntime().halt(3);
  }

  @TaskHandler(dagId = DAG)
  void log(TaskContext context, String text, long times) {
    for (long i = 0; i < times; i++) {
      context.log(text);
    }
  }

  @TaskHandler(dagId = DAG, taskId = "wait")
  void waitForCancel(TaskContext context) throws InterruptedException {
    context.log("waiting");
    Thread.sleep(Long.MAX_VALUE);
  }

  @TaskHandler(dagId = DAG)
  void startChild(TaskContext context) throws IOException, InterruptedException {
    context.setXcom("pid", new ProcessBuilder("sleep", "600").start().pid());
    new Semaphore(0).acquireUninterruptibly();
  }

  @TaskHandler(dagId = DAG)
  List<Optional<String>> getVariables(TaskContext context, List<String> keys)
      throws ExecutionException, InterruptedException {
    var reads = keys.stream().map(key -> new FutureTask<>(() -> context.variable(key))).toList();
    reads.forEach(read -> new Thread(read).start());
    List<Optional<String>> values = new ArrayList<>();
    for (var read : reads) {
      values.add(read.get());
    }
    return values;
  }

  @TaskHandler(dagId = DAG)
  @Nullable Object getConnection(TaskContext context, String connId) throws InterruptedException {
    return context.connection(connId).orElse(null);
  }

  @TaskHandler(dagId = DAG)
  Optional<Object> getXcom(TaskContext context, String producer, String key, @Nullable Long index)
      throws InterruptedException {
    return index == null
        ? context.xcom(producer, key, Object.class)
        : context.xcom(producer, key, Math.toIntExact(index), Object.class);
  }

  @TaskHandler(dagId = DAG)
  void setXcom(TaskContext context, String key, @Nullable Object value)
      throws InterruptedException {
    context.setXcom(key, value);
  }

  @TaskHandler(dagId = DAG)
  void mask(TaskContext context, String secret) throws InterruptedException {
    context.maskSecret(secret);
    context.log(secret);
  }

  @TaskHandler(dagId = DAG)
  Object context(TaskContext context) {
    return new Facts(
        context.dagId(),
        context.taskId(),
        context.runId(),
        context.mapIndex(),
        context.tryNumber(),
        context.retries(),
        context.logicalDate().map(Instant::getEpochSecond),
        context.ds(),
        context.dataIntervalStart().map(Instant::getEpochSecond),
        context.dataIntervalEnd().map(Instant::getEpochSecond),
        context.params(),
        context.conf());
  }

  @TaskHandler(dagId = DAG)
  Optional<String> traceparent(TaskContext context) {
    return context.traceparent();
  }

  /** Greets someone in any Dag. */
  @TaskHandler
  String greet(TaskContext context, String who) {
    return context.dagId() + "." + context.taskId() + ": " + who;
  }

  @TaskHandler(dagId = DAG, taskId = "greet")
  String greetExactly() {
    return "exact";
  }

  @TaskHandler(dagId = DAG)
  @TaskHandler(dagId = DAG)
  void twice() {}

  @TaskHandler(dagId = DAG)
  void refused(Thread thread) {}

  @TaskHandler
  void refusedByName(Thread thread) {}

  public static void main(String[] args) {
    Host.serve(new Handlers(), new FaithfulHandlers(), new FileHandlers());
  }
}
