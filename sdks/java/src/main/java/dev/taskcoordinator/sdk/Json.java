package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.format.ResolverStyle;
import java.util.Collections;
import java.util.Locale;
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
import tools.jackson.databind.SerializationFeature;
import tools.jackson.databind.cfg.CoercionAction;
import tools.jackson.databind.cfg.CoercionInputShape;
import tools.jackson.databind.cfg.DateTimeFeature;
import tools.jackson.databind.cfg.EnumFeature;
import tools.jackson.databind.cfg.MutableCoercionConfig;
import tools.jackson.databind.ext.javatime.deser.LocalDateDeserializer;
import tools.jackson.databind.ext.javatime.deser.LocalDateTimeDeserializer;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.type.LogicalType;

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
          // Or a class with no getters would be sent as {}.
          .enable(SerializationFeature.FAIL_ON_EMPTY_BEANS)
          // Two keys of a map can have one text, as 1 and "1" do.
          .enable(DeserializationFeature.FAIL_ON_READING_DUP_TREE_KEY)
          .withCoercionConfigDefaults(
              all -> all.setCoercion(CoercionInputShape.EmptyString, CoercionAction.Fail))
          .withCoercionConfig(LogicalType.Textual, Json::refuseOtherScalars)
          .addModule(ownTypes())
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

  private static void refuseOtherScalars(MutableCoercionConfig text) {
    text.setCoercion(CoercionInputShape.Integer, CoercionAction.Fail);
    text.setCoercion(CoercionInputShape.Float, CoercionAction.Fail);
    text.setCoercion(CoercionInputShape.Boolean, CoercionAction.Fail);
  }

  private static SimpleModule ownTypes() {
    return new SimpleModule()
        .addSerializer(TaskFile.class, new FileJson.Writer(null))
        .addDeserializer(TaskFile.class, new FileJson.Reader(null))
        .addDeserializer(double.class, new ExactDoubles(double.class, 0.0))
        .addDeserializer(Double.class, new ExactDoubles(Double.class, null))
        .addDeserializer(double[].class, new ExactDoubles.InArray())
        .addDeserializer(
            LocalDate.class, new LocalDateDeserializer(exactly(DateTimeFormatter.ISO_LOCAL_DATE)))
        .addDeserializer(
            LocalDateTime.class,
            new LocalDateTimeDeserializer(exactly(DateTimeFormatter.ISO_LOCAL_DATE_TIME)));
  }

  /**
   * A copy of the format. With the original, Jackson also takes a timestamp and drops its time or
   * its offset.
   */
  private static DateTimeFormatter exactly(DateTimeFormatter format) {
    return new DateTimeFormatterBuilder()
        .append(format)
        .toFormatter(Locale.ROOT)
        .withResolverStyle(ResolverStyle.STRICT);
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
