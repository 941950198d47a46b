package dev.taskcoordinator.sdk;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.lang.invoke.MethodType;
import java.lang.reflect.RecordComponent;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import tools.jackson.databind.node.ArrayNode;

/** Describes a table's columns by the record that stands for one of its rows. */
final class ColumnSchemas {
  private static final Map<String, Set<Class<?>>> TYPES =
      Map.of(
          "boolean", Set.of(Boolean.class),
          "integer", Set.of(Byte.class, Short.class, Integer.class, Long.class, BigInteger.class),
          "float", Set.of(Float.class, Double.class),
          "decimal", Set.of(BigDecimal.class),
          "string", Set.of(String.class),
          "binary", Set.of(byte[].class),
          "date", Set.of(LocalDate.class),
          "timestamp",
              Set.of(Instant.class, LocalDateTime.class, OffsetDateTime.class, ZonedDateTime.class),
          "time", Set.of(LocalTime.class),
          "duration", Set.of(Duration.class));

  private ColumnSchemas() {}

  /** The value of the keyword {@code x-columns}. */
  static ArrayNode of(Class<? extends Record> row) {
    ArrayNode columns = Json.MAPPER.createArrayNode();
    for (RecordComponent component : row.getRecordComponents()) {
      JsonProperty renamed = component.getAccessor().getAnnotation(JsonProperty.class);
      boolean isRenamed = renamed != null && !renamed.value().isEmpty();
      columns
          .addObject()
          .put("name", isRenamed ? renamed.value() : Json.wireName(component.getName()))
          .put("type", typeOf(component))
          .put("nullable", Schemas.isNullable(component.getAnnotatedType()));
    }
    return columns;
  }

  private static String typeOf(RecordComponent component) {
    Class<?> type = MethodType.methodType(component.getType()).wrap().returnType();
    for (var known : TYPES.entrySet()) {
      if (known.getValue().contains(type)) {
        return known.getKey();
      }
    }
    if (type.isArray() || Collection.class.isAssignableFrom(type)) {
      return "list";
    }
    if (type.isEnum()) {
      return "string";
    }
    if (type.isRecord()) {
      return "struct";
    }
    if (type == Object.class) {
      return "any";
    }
    throw new IllegalArgumentException(
        "the column `"
            + component.getName()
            + "` cannot be a "
            + type.getName()
            + "; use Object for any type, and @Nullable to allow nulls");
  }
}
