package dev.taskcoordinator.sdk;

import dev.taskcoordinator.protocol.v1.DescribeResponse;
import dev.taskcoordinator.protocol.v1.Handler;
import dev.taskcoordinator.protocol.v1.LoadError;
import dev.taskcoordinator.protocol.v1.Location;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Start;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Every handler that the host was given, and the reason for each that it refused. */
final class Registry {
  /** Either a Dag id and a task id, or a name. The rest is empty, as in the protocol. */
  private record HandlerId(String dagId, String taskId, String name) {
    static HandlerId of(TaskHandler annotation, Method method) {
      String own = Json.wireName(method.getName());
      if (annotation.dagId().isEmpty() && annotation.taskId().isEmpty()) {
        return new HandlerId("", "", annotation.name().isEmpty() ? own : annotation.name());
      }
      return new HandlerId(
          annotation.dagId(),
          annotation.taskId().isEmpty() ? own : annotation.taskId(),
          annotation.name());
    }

    void check() {
      if (!name.isEmpty() && !taskId.isEmpty()) {
        throw new IllegalArgumentException("it has either a name, or a dagId and a taskId");
      }
      if (name.isEmpty() && dagId.isBlank()) {
        throw new IllegalArgumentException(
            "its dagId is empty; for a handler of every Dag, give a name");
      }
    }
  }

  private final Map<HandlerId, Registration> registrations = new HashMap<>();
  private final List<Handler> handlers = new ArrayList<>();
  private final List<LoadError> errors = new ArrayList<>();
  private final SourceLocator locator = new SourceLocator();

  Registry(List<Object> owners) {
    for (Object owner : owners) {
      if (owner instanceof Class<?> type) {
        load(type, null);
      } else {
        load(owner.getClass(), owner);
      }
    }
  }

  void describe(DescribeResponse.Builder description) {
    description.addAllHandlers(handlers).addAllLoadErrors(errors);
  }

  Outcome run(Start start, StreamContext context) {
    String name = start.getHandlerName();
    HandlerId id =
        name.isEmpty()
            ? new HandlerId(context.dagId(), context.taskId(), "")
            : new HandlerId("", "", name);
    Registration registration = registrations.get(id);
    if (registration == null) {
      String wanted =
          name.isEmpty()
              ? "for task `%s` of Dag `%s`".formatted(id.taskId(), id.dagId())
              : "named `" + name + "`";
      return Outcomes.refusal("this host has no handler " + wanted);
    }
    return registration.run(start, context);
  }

  private void load(Class<?> type, @Nullable Object instance) {
    List<Method> methods;
    try {
      // Runs the static initializer now, so that its failure shows before any task runs.
      Class.forName(type.getName(), true, type.getClassLoader());
      methods = handlerMethods(type);
    } catch (ClassNotFoundException | LinkageError e) {
      refuse(type, "cannot load " + type.getName() + ": " + Outcomes.describe(e));
      return;
    }
    if (methods.isEmpty()) {
      refuse(type, type.getName() + " has no @TaskHandler method");
    }
    for (Method method : methods) {
      for (TaskHandler annotation : method.getAnnotationsByType(TaskHandler.class)) {
        register(HandlerId.of(annotation, method), method, instance);
      }
    }
  }

  private List<Method> handlerMethods(Class<?> type) {
    return Stream.of(type.getDeclaredMethods(), type.getMethods())
        .flatMap(Arrays::stream)
        .filter(method -> method.getAnnotationsByType(TaskHandler.class).length > 0)
        .filter(method -> !method.isBridge())
        .distinct()
        .sorted(Comparator.comparingInt(method -> locator.locate(method).getLine()))
        .toList();
  }

  private void register(HandlerId id, Method method, @Nullable Object instance) {
    String name = method.getDeclaringClass().getSimpleName() + "." + method.getName();
    Location location = locator.locate(method);
    try {
      id.check();
      Registration registration = new Registration(method, instance);
      registrations.putIfAbsent(id, registration);
      handlers.add(
          registration
              .signature()
              .setDagId(id.dagId())
              .setTaskId(id.taskId())
              .setHandlerName(id.name())
              .setName(name)
              .setDocumentation(locator.documentation(method))
              .setLocation(location)
              .build());
    } catch (RuntimeException | LinkageError e) {
      String cause = e instanceof IllegalArgumentException ? e.getMessage() : Outcomes.describe(e);
      errors.add(
          LoadError.newBuilder()
              .setDagId(id.dagId())
              .setTaskId(id.taskId())
              .setHandlerName(id.name())
              .setLocation(location)
              .setMessage("`" + name + "` cannot be a handler: " + cause)
              .build());
    }
  }

  private void refuse(Class<?> type, String message) {
    errors.add(
        LoadError.newBuilder().setLocation(locator.locate(type)).setMessage(message).build());
  }
}
