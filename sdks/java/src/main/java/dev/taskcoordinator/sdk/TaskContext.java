package dev.taskcoordinator.sdk;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The running try. A handler gets it by declaring a parameter of this type, and may share it among
 * threads until it returns.
 *
 * <p>The methods that ask the coordinator block until it replies. They throw {@link
 * InterruptedException} if the try is cancelled meanwhile, and {@link RequestException} if the
 * coordinator cannot serve them.
 */
public interface TaskContext {
  String dagId();

  String taskId();

  String runId();

  /** The instance of a mapped task, or -1. */
  int mapIndex();

  /** Counted from 1. */
  int tryNumber();

  /** How many more tries than the first the task is allowed. */
  int retries();

  Optional<Instant> logicalDate();

  /** The day of the logical date in UTC. It prints as Airflow's {@code ds} does. */
  default Optional<LocalDate> ds() {
    return logicalDate().map(instant -> LocalDate.ofInstant(instant, ZoneOffset.UTC));
  }

  Optional<Instant> dataIntervalStart();

  Optional<Instant> dataIntervalEnd();

  /** The Dag's and the task's params, overridden by {@link #conf}. */
  Map<String, @Nullable Object> params();

  /** What the run was started with. */
  Map<String, @Nullable Object> conf();

  /** The W3C trace context of the task's span, which is empty if it is not traced. */
  default Optional<String> traceparent() {
    return Optional.empty();
  }

  /** The try's own folder. A file that is written there can be sent without a copy. */
  default Path fileFolder() throws IOException {
    throw new IOException("this context has no folder for files");
  }

  /** Reads a variable, which is empty if it does not exist. */
  Optional<String> variable(String key) throws InterruptedException;

  /** Reads a connection, which is empty if it does not exist. */
  Optional<Connection> connection(String connId) throws InterruptedException;

  /**
   * Reads an XCom of a task in this run, which is empty if it is missing or null. A task's result
   * has the key {@code return_value}, and a mapped task's values come as an array.
   *
   * @throws NonRetryableException if the value does not fit the type
   */
  <T> Optional<T> xcom(String taskId, String key, Class<T> type) throws InterruptedException;

  /** Like {@link #xcom(String, String, Class)}, for one instance of a mapped task. */
  <T> Optional<T> xcom(String taskId, String key, int mapIndex, Class<T> type)
      throws InterruptedException;

  /**
   * Writes an XCom of this task.
   *
   * @throws NonRetryableException if the value is not JSON or is too large
   */
  void setXcom(String key, @Nullable Object value) throws InterruptedException;

  /** Hides this text in all later logs and errors. */
  void maskSecret(String secret) throws InterruptedException;

  /** Adds a line to the try's log. */
  void log(String line);

  /** Whether the try was cancelled. Unlike an interrupt, every thread sees it, and it stays set. */
  boolean isCancelled();
}
