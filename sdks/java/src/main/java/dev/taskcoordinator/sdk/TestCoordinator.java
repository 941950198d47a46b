package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.Connection;
import dev.taskcoordinator.protocol.v1.GetXCom;
import dev.taskcoordinator.protocol.v1.Reply;
import dev.taskcoordinator.protocol.v1.Request;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import tools.jackson.databind.JsonNode;

/** Answers a handler's requests from what a unit test gave. Its lock guards all its fields. */
final class TestCoordinator implements Coordinator {
  record XcomId(String taskId, String key) {}

  final Map<String, ByteString> written = new LinkedHashMap<>();
  final List<String> logs = new ArrayList<>();
  private final String taskId;
  private final Map<String, String> variables;
  private final Map<String, Connection> connections;
  private final Map<XcomId, ByteString> xcoms;
  private boolean cancelled;

  TestCoordinator(
      String taskId,
      Map<String, String> variables,
      Map<String, Connection> connections,
      Map<XcomId, ByteString> xcoms) {
    this.taskId = taskId;
    this.variables = Map.copyOf(variables);
    this.connections = Map.copyOf(connections);
    this.xcoms = new HashMap<>(xcoms);
  }

  @Override
  public synchronized Reply ask(Request.Builder request) throws InterruptedException {
    if (cancelled) {
      throw new InterruptedException("the try was cancelled");
    }
    Reply.Builder reply = Reply.newBuilder();
    if (request.hasGetVariable() && variables.containsKey(request.getGetVariable())) {
      reply.setVariable(variables.get(request.getGetVariable()));
    } else if (request.hasGetConnection() && connections.containsKey(request.getGetConnection())) {
      reply.setConnection(connections.get(request.getGetConnection()));
    } else if (request.hasGetXcom()) {
      reply.setValue(xcom(request.getGetXcom()));
    } else if (request.hasSetXcom()) {
      String key = request.getSetXcom().getKey();
      written.put(key, request.getSetXcom().getValue());
      xcoms.put(new XcomId(taskId, key), written.get(key));
    }
    return reply.build();
  }

  @Override
  public synchronized void log(String line) {
    logs.add(line);
  }

  @Override
  public synchronized boolean isCancelled() {
    return cancelled;
  }

  synchronized void cancel() {
    cancelled = true;
  }

  private ByteString xcom(GetXCom wanted) {
    ByteString json =
        xcoms.getOrDefault(new XcomId(wanted.getTaskId(), wanted.getKey()), Json.NULL);
    if (!wanted.hasMapIndex() || wanted.getMapIndex() < 0 || wanted.getTaskId().equals(taskId)) {
      return json;
    }
    JsonNode instance = Json.MAPPER.readTree(json.newInput()).get(wanted.getMapIndex());
    return instance == null ? Json.NULL : ByteString.copyFromUtf8(instance.toString());
  }
}
