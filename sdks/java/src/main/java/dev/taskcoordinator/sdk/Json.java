package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import java.util.Collections;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.json.JsonReadFeature;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.MapperFeature;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.cfg.DateTimeFeature;
import tools.jackson.databind.cfg.EnumFeature;
import tools.jackson.databind.json.JsonMapper;

/** Jackson, set up for the protocol's rules for values. */
final class Json {
  static final ByteString NULL = ByteString.copyFromUtf8("null");

  static final JsonMapper MAPPER =
      JsonMapper.builder(factory())
          .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
          .enable(MapperFeature.INFER_RECORD_GETTERS_FROM_COMPONENTS_ONLY)
          .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
          .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT)
          .disable(DateTimeFeature.ADJUST_DATES_TO_CONTEXT_TIME_ZONE)
          .disable(EnumFeature.READ_ENUMS_USING_TO_STRING, EnumFeature.WRITE_ENUMS_USING_TO_STRING)
          .build();

  private Json() {}

  /** The name on the wire of a Java method, parameter or record component. */
  static String wireName(String javaName) {
    return PropertyNamingStrategies.SNAKE_CASE.nameForField(null, null, javaName);
  }

  static Map<String, @Nullable Object> readObject(ByteString json) {
    if (json.isEmpty() || json.equals(NULL)) {
      return Map.of();
    }
    return Collections.unmodifiableMap(
        MAPPER.readValue(json.newInput(), new TypeReference<Map<String, @Nullable Object>>() {}));
  }

  private static JsonFactory factory() {
    return JsonFactory.builder()
        // The coordinator limits a value's size.
        .streamReadConstraints(
            StreamReadConstraints.builder()
                .maxStringLength(Integer.MAX_VALUE)
                .maxNameLength(Integer.MAX_VALUE)
                .build())
        // NaN stays a number, instead of becoming "NaN", so that Codec can find and refuse it.
        .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
        .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
        .build();
  }
}
