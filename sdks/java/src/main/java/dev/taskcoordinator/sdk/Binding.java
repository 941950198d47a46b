package dev.taskcoordinator.sdk;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.Parameter;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * How an argument reaches one parameter. The default stays JSON, so that a try which changes it
 * does not affect the next.
 */
record Binding(String name, int position, Codec codec, @Nullable ByteString defaultJson) {

  static Binding of(java.lang.reflect.Parameter parameter, int position) {
    String name = nameOf(parameter);
    try {
      Codec codec = Codec.of(parameter.getAnnotatedType(), Schemas.ACCEPTED);
      return new Binding(name, position, codec, defaultOf(parameter, codec));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("parameter `" + name + "`: " + e.getMessage(), e);
    }
  }

  Parameter describe() {
    Parameter.Builder parameter =
        Parameter.newBuilder()
            .setName(name)
            .setSchema(codec.schema())
            .setRequired(defaultJson == null);
    if (defaultJson != null) {
      parameter.setDefaultValue(defaultJson);
    }
    return parameter.build();
  }

  @Nullable Object decode(@Nullable ByteString argument, TryFiles files) throws ValueException {
    ByteString json = argument == null ? defaultJson : argument;
    if (json == null) {
      throw new ValueException("", "required, but missing");
    }
    return codec.decode(json, files);
  }

  private static String nameOf(java.lang.reflect.Parameter parameter) {
    JsonProperty property = parameter.getAnnotation(JsonProperty.class);
    if (property != null && !property.value().isEmpty()) {
      return property.value();
    }
    if (!parameter.isNamePresent()) {
      throw new IllegalArgumentException(
          "its parameters have no names in the class file; compile with `javac -parameters`");
    }
    return Json.wireName(parameter.getName());
  }

  private static @Nullable ByteString defaultOf(
      java.lang.reflect.Parameter parameter, Codec codec) {
    Default annotation = parameter.getAnnotation(Default.class);
    if (annotation == null) {
      return parameter.getType() == Optional.class ? Json.NULL : null;
    }
    ByteString json = ByteString.copyFromUtf8(annotation.value());
    try {
      codec.decode(json, null);
    } catch (ValueException e) {
      throw new IllegalArgumentException(e.about("its @Default"), e);
    }
    return json;
  }
}
