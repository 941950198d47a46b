package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.Handler;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Start;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** A method that was accepted as a handler: binds its arguments, calls it, checks its result. */
final class Registration {
  private final Method method;
  private final @Nullable Object instance;
  private final Map<String, Binding> bindings = new LinkedHashMap<>();
  private final Codec result;

  /** Throws {@link IllegalArgumentException}, with a reason for the user, to refuse the method. */
  Registration(Method method, @Nullable Object instance) {
    if (instance == null && !Modifier.isStatic(method.getModifiers())) {
      throw new IllegalArgumentException(
          "it is not static, so pass Host.serve an instance instead of the class");
    }
    this.method = method;
    this.instance = instance;
    method.setAccessible(true);
    Parameter[] parameters = method.getParameters();
    for (int position = 0; position < parameters.length; position++) {
      if (parameters[position].getType() != TaskContext.class) {
        Binding binding = Binding.of(parameters[position], position);
        if (bindings.put(binding.name(), binding) != null) {
          throw new IllegalArgumentException("two parameters are named `" + binding.name() + "`");
        }
      }
    }
    try {
      result = Codec.of(method.getAnnotatedReturnType(), Schemas.SENT);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("its result: " + e.getMessage(), e);
    }
  }

  Handler.Builder signature() {
    Handler.Builder signature = Handler.newBuilder().setReturns(result.schema());
    bindings.values().forEach(binding -> signature.addParameters(binding.describe()));
    return signature;
  }

  Outcome run(Start start, StreamContext context) {
    @Nullable Object[] values = new Object[method.getParameterCount()];
    // The bindings overwrite every position but those that take the context.
    Arrays.fill(values, context);
    Map<String, String> faults = bind(start.getArgumentsMap(), values, context.files());
    if (!faults.isEmpty()) {
      return Outcomes.refusal(String.join("\n", faults.values()), faults.keySet());
    }
    try {
      Object value = method.invoke(instance, values);
      return Outcomes.success(
          method.getReturnType() == void.class
              ? ByteString.EMPTY
              : result.encode(value, start.getMaxValueBytes(), context.files()));
    } catch (InvocationTargetException e) {
      return Outcomes.thrown(e.getCause());
    } catch (IllegalAccessException e) {
      return Outcomes.thrown(e);
    } catch (ValueException e) {
      return Outcomes.refusal(e.about("the result"));
    }
  }

  /** Fills in the values, and returns a message for each argument that it refused. */
  private Map<String, String> bind(
      Map<String, ByteString> arguments, @Nullable Object[] values, TryFiles files) {
    Map<String, String> faults = new LinkedHashMap<>();
    for (Binding binding : bindings.values()) {
      try {
        values[binding.position()] = binding.decode(arguments.get(binding.name()), files);
      } catch (ValueException e) {
        faults.put(binding.name(), e.about("argument `" + binding.name() + "`"));
      }
    }
    for (String name : new TreeSet<>(arguments.keySet())) {
      if (!bindings.containsKey(name)) {
        faults.put(name, "`" + method.getName() + "` has no parameter `" + name + "`");
      }
    }
    return faults;
  }
}
