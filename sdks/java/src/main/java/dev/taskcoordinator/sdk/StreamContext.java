package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.Context;
import dev.taskcoordinator.protocol.v1.GetXCom;
import dev.taskcoordinator.protocol.v1.Reply;
import dev.taskcoordinator.protocol.v1.Request;
import dev.taskcoordinator.protocol.v1.SetXCom;
import dev.taskcoordinator.protocol.v1.Start;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The context of a try, in the terms of the protocol. */
class StreamContext implements TaskContext {
  private final Context facts;
  private final long maxValueBytes;
  private final TryFiles files;
  private final Coordinator coordinator;

  StreamContext(Start start, Coordinator coordinator) {
    this.facts = start.getContext();
    this.maxValueBytes = start.getMaxValueBytes();
    this.files = new TryFiles(start.getFileFolder());
    this.coordinator = coordinator;
  }

  TryFiles files() {
    return files;
  }

  @Override
  public String dagId() {
    return facts.getDagId();
  }

  @Override
  public String taskId() {
    return facts.getTaskId();
  }

  @Override
  public String runId() {
    return facts.getRunId();
  }

  @Override
  public int mapIndex() {
    return facts.getMapIndex();
  }

  @Override
  public int tryNumber() {
    return facts.getTryNumber();
  }

  @Override
  public int retries() {
    return facts.getRetries();
  }

  @Override
  public Optional<Instant> logicalDate() {
    return instant(facts.getLogicalDate());
  }

  @Override
  public Optional<Instant> dataIntervalStart() {
    return instant(facts.getDataIntervalStart());
  }

  @Override
  public Optional<Instant> dataIntervalEnd() {
    return instant(facts.getDataIntervalEnd());
  }

  @Override
  public Map<String, @Nullable Object> params() {
    return Json.readObject(facts.getParams());
  }

  @Override
  public Map<String, @Nullable Object> conf() {
    return Json.readObject(facts.getConf());
  }

  @Override
  public Optional<String> traceparent() {
    return Optional.of(facts.getTraceparent()).filter(text -> !text.isEmpty());
  }

  @Override
  public Path fileFolder() throws IOException {
    return files.folder();
  }

  @Override
  public Optional<String> variable(String key) throws InterruptedException {
    Reply reply = coordinator.ask(Request.newBuilder().setGetVariable(key));
    return reply.hasVariable() ? Optional.of(reply.getVariable()) : Optional.empty();
  }

  @Override
  public Optional<Connection> connection(String connId) throws InterruptedException {
    Reply reply = coordinator.ask(Request.newBuilder().setGetConnection(connId));
    if (!reply.hasConnection()) {
      return Optional.empty();
    }
    var parts = reply.getConnection();
    return Optional.of(
        new Connection(
            parts.getConnId(),
            parts.hasConnType() ? parts.getConnType() : null,
            parts.hasHost() ? parts.getHost() : null,
            parts.hasSchema() ? parts.getSchema() : null,
            parts.hasLogin() ? parts.getLogin() : null,
            parts.hasPassword() ? parts.getPassword() : null,
            parts.hasPort() ? parts.getPort() : null,
            Json.readObject(parts.getExtra())));
  }

  @Override
  public <T> Optional<T> xcom(String taskId, String key, Class<T> type)
      throws InterruptedException {
    return read(GetXCom.newBuilder().setTaskId(taskId).setKey(key), type);
  }

  @Override
  public <T> Optional<T> xcom(String taskId, String key, int mapIndex, Class<T> type)
      throws InterruptedException {
    return read(GetXCom.newBuilder().setTaskId(taskId).setKey(key).setMapIndex(mapIndex), type);
  }

  @Override
  public void setXcom(String key, @Nullable Object value) throws InterruptedException {
    ByteString json;
    try {
      json = Codec.of(Object.class).encode(value, maxValueBytes, files);
    } catch (ValueException e) {
      throw new NonRetryableException(e.about("the XCom `" + key + "`"));
    }
    coordinator.ask(
        Request.newBuilder().setSetXcom(SetXCom.newBuilder().setKey(key).setValue(json)));
  }

  @Override
  public void maskSecret(String secret) throws InterruptedException {
    coordinator.ask(Request.newBuilder().setMaskSecret(secret));
  }

  @Override
  public void log(String line) {
    coordinator.log(line);
  }

  @Override
  public boolean isCancelled() {
    return coordinator.isCancelled();
  }

  @SuppressWarnings("unchecked") // Class.cast would refuse the boxed value of `long.class`.
  private <T> Optional<T> read(GetXCom.Builder xcom, Class<T> type) throws InterruptedException {
    ByteString json = coordinator.ask(Request.newBuilder().setGetXcom(xcom)).getValue();
    if (json.isEmpty() || json.equals(Json.NULL)) {
      return Optional.empty();
    }
    try {
      return Optional.ofNullable((T) Codec.of(type).decode(json, files));
    } catch (ValueException e) {
      throw new NonRetryableException(
          e.about("the XCom `" + xcom.getKey() + "` of `" + xcom.getTaskId() + "`"));
    }
  }

  private static Optional<Instant> instant(String text) {
    return text.isEmpty() ? Optional.empty() : Optional.of(OffsetDateTime.parse(text).toInstant());
  }
}
