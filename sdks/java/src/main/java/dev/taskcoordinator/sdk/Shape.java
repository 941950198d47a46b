package dev.taskcoordinator.sdk;

import com.fasterxml.jackson.annotation.JacksonAnnotation;
import com.fasterxml.jackson.annotation.JacksonAnnotationsInside;
import com.fasterxml.jackson.annotation.JsonClassDescription;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.JsonTypeName;
import java.lang.annotation.Annotation;
import java.lang.reflect.AnnotatedElement;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.Period;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import tools.jackson.databind.annotation.JsonNaming;

/** What is known of the JSON that Jackson makes of a class. */
enum Shape {
  OPTIONAL,
  LIST,
  MAP,
  TEXT,
  FILE,
  /** A record, an enum, a number, a boolean or a tagged union. */
  DESCRIBED,
  /** Anything. A schema that guessed wrong would refuse good values. */
  OPEN;

  private static final Set<Class<?>> TEXTS =
      Set.of(
          String.class,
          char[].class,
          byte[].class,
          UUID.class,
          URI.class,
          Duration.class,
          Period.class,
          Instant.class,
          LocalDate.class,
          LocalTime.class,
          LocalDateTime.class,
          OffsetDateTime.class,
          ZonedDateTime.class,
          YearMonth.class,
          ZoneId.class);

  private static final Set<Class<?>> SCALARS =
      Set.of(
          Boolean.class,
          Character.class,
          Byte.class,
          Short.class,
          Integer.class,
          Long.class,
          Float.class,
          Double.class,
          BigInteger.class,
          BigDecimal.class);

  /** The annotations whose effect on the JSON is also in the schema, or is none. */
  private static final Set<Class<?>> UNDERSTOOD =
      Set.of(
          JsonNaming.class,
          JsonPropertyOrder.class,
          JsonClassDescription.class,
          JsonPropertyDescription.class,
          JsonTypeInfo.class,
          JsonSubTypes.class,
          JsonTypeName.class);

  /** Throws {@link IllegalArgumentException} for a JDK class that is not data. */
  static Shape of(Class<?> type) {
    if (TEXTS.contains(type)) {
      return TEXT;
    }
    if (type == TaskFile.class) {
      return FILE;
    }
    if (type == Object.class) {
      return OPEN;
    }
    if (type.isPrimitive() || SCALARS.contains(type)) {
      return DESCRIBED;
    }
    if (type.isArray()) {
      return LIST;
    }
    if (type.getName().startsWith("java.") && !type.isEnum()) {
      return ofJdkClass(type);
    }
    boolean regular = type.isRecord() || type.isEnum() || isTaggedUnion(type);
    return regular && !isCustomized(type) ? DESCRIBED : OPEN;
  }

  private static Shape ofJdkClass(Class<?> type) {
    if (type == Optional.class) {
      return OPTIONAL;
    }
    if (Collection.class.isAssignableFrom(type)) {
      return LIST;
    }
    if (Map.class.isAssignableFrom(type)) {
      return MAP;
    }
    throw new IllegalArgumentException(type.getName() + " is not a type that can cross as JSON");
  }

  private static boolean isTaggedUnion(Class<?> type) {
    JsonTypeInfo tag = type.getAnnotation(JsonTypeInfo.class);
    return type.isInterface()
        && type.isAnnotationPresent(JsonSubTypes.class)
        && tag != null
        && tag.use() == JsonTypeInfo.Id.NAME;
  }

  private static boolean isCustomized(Class<?> type) {
    return Stream.<AnnotatedElement[]>of(
            new AnnotatedElement[] {type},
            type.getDeclaredFields(),
            type.getDeclaredMethods(),
            type.getDeclaredConstructors())
        .flatMap(Arrays::stream)
        .flatMap(element -> Arrays.stream(element.getAnnotations()))
        .anyMatch(Shape::reshapes);
  }

  private static boolean reshapes(Annotation annotation) {
    if (annotation instanceof JsonProperty property) {
      return property.access() == JsonProperty.Access.READ_ONLY
          || property.access() == JsonProperty.Access.WRITE_ONLY;
    }
    if (annotation instanceof JsonIgnoreProperties ignored) {
      return ignored.value().length > 0;
    }
    Class<?> kind = annotation.annotationType();
    return !UNDERSTOOD.contains(kind)
        && (kind.isAnnotationPresent(JacksonAnnotation.class)
            || kind.isAnnotationPresent(JacksonAnnotationsInside.class));
  }
}
