package dev.taskcoordinator.sdk;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** An Airflow connection. The parts that it lacks are null. */
public record Connection(
    String connId,
    @Nullable String connType,
    @Nullable String host,
    @Nullable String schema,
    @Nullable String login,
    @Nullable String password,
    @Nullable Integer port,
    Map<String, @Nullable Object> extra) {

  /** Gives only the id, so that logging a connection reveals no secret. */
  @Override
  public String toString() {
    return "Connection[" + connId + "]";
  }
}
