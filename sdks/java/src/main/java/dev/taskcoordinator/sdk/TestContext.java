package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.Context;
import dev.taskcoordinator.protocol.v1.Start;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A context to call a handler with in a unit test, with no coordinator. Closing it removes its
 * files.
 *
 * <pre>{@code
 * try (TestContext context = TestContext.builder().variable("region", "eu").build()) {
 *   new Sales().publish(context);
 *   assertEquals(Map.of("published", 12), context.written());
 * }
 * }</pre>
 */
public final class TestContext extends StreamContext implements AutoCloseable {
  private final TestCoordinator coordinator;
  private final Path folder;

  private TestContext(Start start, TestCoordinator coordinator) {
    super(start, coordinator);
    this.coordinator = coordinator;
    this.folder = Path.of(start.getFileFolder());
  }

  /**
   * Starts from the first try of an unmapped task, at the present time. Its three ids are "test".
   */
  public static Builder builder() {
    return new Builder();
  }

  /**
   * The XComs that the handler wrote, by key, after a trip through JSON. A record is then a map.
   */
  public Map<String, @Nullable Object> written() {
    Map<String, @Nullable Object> values = new LinkedHashMap<>();
    synchronized (coordinator) {
      coordinator.written.forEach(
          (key, json) -> values.put(key, Json.MAPPER.readValue(json.newInput(), Object.class)));
    }
    return values;
  }

  /** What the handler passed to {@link #log}. */
  public List<String> logs() {
    synchronized (coordinator) {
      return List.copyOf(coordinator.logs);
    }
  }

  /** Cancels the try as a timeout does, but interrupts no thread. */
  public void cancel() {
    coordinator.cancel();
  }

  @Override
  public void close() throws IOException {
    if (Files.exists(folder)) {
      try (Stream<Path> paths = Files.walk(folder)) {
        for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
          Files.delete(path);
        }
      }
    }
  }

  /** What a handler finds in its context. */
  public static final class Builder {
    private final Context.Builder facts =
        Context.newBuilder()
            .setDagId("test")
            .setTaskId("test")
            .setRunId("test")
            .setMapIndex(-1)
            .setTryNumber(1)
            .setLogicalDate(Instant.now().toString());
    private final Map<String, @Nullable Object> params = new LinkedHashMap<>();
    private final Map<String, @Nullable Object> conf = new LinkedHashMap<>();
    private final Map<String, String> variables = new HashMap<>();
    private final Map<String, dev.taskcoordinator.protocol.v1.Connection> connections =
        new HashMap<>();
    private final Map<TestCoordinator.XcomId, ByteString> xcoms = new HashMap<>();

    private Builder() {}

    public Builder dagId(String dagId) {
      facts.setDagId(dagId);
      return this;
    }

    public Builder taskId(String taskId) {
      facts.setTaskId(taskId);
      return this;
    }

    public Builder runId(String runId) {
      facts.setRunId(runId);
      return this;
    }

    public Builder mapIndex(int mapIndex) {
      facts.setMapIndex(mapIndex);
      return this;
    }

    /** The try is always the task's last. */
    public Builder tryNumber(int tryNumber) {
      facts.setTryNumber(tryNumber).setRetries(tryNumber - 1);
      return this;
    }

    public Builder logicalDate(Instant logicalDate) {
      facts.setLogicalDate(logicalDate.toString());
      return this;
    }

    /** By default it starts and ends at the logical date. */
    public Builder dataInterval(Instant start, Instant end) {
      facts.setDataIntervalStart(start.toString()).setDataIntervalEnd(end.toString());
      return this;
    }

    public Builder traceparent(String traceparent) {
      facts.setTraceparent(traceparent);
      return this;
    }

    public Builder param(String key, @Nullable Object value) {
      params.put(key, value);
      return this;
    }

    /** It also overrides the param of that key. */
    public Builder conf(String key, @Nullable Object value) {
      conf.put(key, value);
      return this;
    }

    /** A value that is not a string is stored as JSON. */
    public Builder variable(String key, Object value) {
      variables.put(key, value instanceof String text ? text : json(value).toStringUtf8());
      return this;
    }

    public Builder connection(Connection connection) {
      var parts = dev.taskcoordinator.protocol.v1.Connection.newBuilder();
      Optional.ofNullable(connection.connType()).ifPresent(parts::setConnType);
      Optional.ofNullable(connection.host()).ifPresent(parts::setHost);
      Optional.ofNullable(connection.schema()).ifPresent(parts::setSchema);
      Optional.ofNullable(connection.login()).ifPresent(parts::setLogin);
      Optional.ofNullable(connection.password()).ifPresent(parts::setPassword);
      Optional.ofNullable(connection.port()).ifPresent(parts::setPort);
      parts.setConnId(connection.connId()).setExtra(json(connection.extra()));
      connections.put(connection.connId(), parts.build());
      return this;
    }

    /** Another task's XCom. For a mapped task, give a list. */
    public Builder xcom(String taskId, String key, @Nullable Object value) {
      xcoms.put(new TestCoordinator.XcomId(taskId, key), json(value));
      return this;
    }

    public TestContext build() {
      Map<String, @Nullable Object> merged = new LinkedHashMap<>(params);
      merged.putAll(conf);
      Context.Builder context = facts.clone().setParams(json(merged)).setConf(json(conf));
      if (context.getDataIntervalStart().isEmpty()) {
        context
            .setDataIntervalStart(context.getLogicalDate())
            .setDataIntervalEnd(context.getLogicalDate());
      }
      Path folder =
          Path.of(System.getProperty("java.io.tmpdir"), "task-files-" + UUID.randomUUID());
      Start start = Start.newBuilder().setContext(context).setFileFolder(folder.toString()).build();
      return new TestContext(
          start, new TestCoordinator(context.getTaskId(), variables, connections, xcoms));
    }

    private static ByteString json(@Nullable Object value) {
      try {
        return Codec.of(Object.class).encode(value, 0, null);
      } catch (ValueException e) {
        throw new IllegalArgumentException(e.about("the value"), e);
      }
    }
  }
}
