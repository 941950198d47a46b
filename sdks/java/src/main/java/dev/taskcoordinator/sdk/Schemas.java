package dev.taskcoordinator.sdk;

import com.fasterxml.classmate.ResolvedType;
import com.fasterxml.classmate.TypeResolver;
import com.github.victools.jsonschema.generator.CustomDefinition;
import com.github.victools.jsonschema.generator.CustomPropertyDefinition;
import com.github.victools.jsonschema.generator.FieldScope;
import com.github.victools.jsonschema.generator.Option;
import com.github.victools.jsonschema.generator.OptionPreset;
import com.github.victools.jsonschema.generator.SchemaBuilder;
import com.github.victools.jsonschema.generator.SchemaGenerationContext;
import com.github.victools.jsonschema.generator.SchemaGenerator;
import com.github.victools.jsonschema.generator.SchemaGeneratorConfigBuilder;
import com.github.victools.jsonschema.generator.SchemaVersion;
import com.github.victools.jsonschema.generator.TypeContext;
import com.github.victools.jsonschema.generator.impl.TypeContextFactory;
import com.github.victools.jsonschema.module.jackson.JacksonSchemaModule;
import java.lang.reflect.AnnotatedArrayType;
import java.lang.reflect.AnnotatedParameterizedType;
import java.lang.reflect.AnnotatedType;
import java.lang.reflect.Type;
import java.math.BigInteger;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * Derives JSON Schemas from Java types. Victools describes records, unions and scalars. Containers
 * are described here, because it does not see a {@code @Nullable} on a nested type argument.
 */
final class Schemas {
  /** For what a handler accepts, where an {@code Optional} field may be left out. */
  static final Schemas ACCEPTED =
      new Schemas(field -> !field.getDeclaredType().isInstanceOf(Optional.class));

  /** For what a handler sends, which always has every field. */
  static final Schemas SENT = new Schemas(field -> true);

  private static final Map<Class<?>, String> FORMATS =
      Map.of(
          LocalDate.class,
          "date",
          Instant.class,
          "date-time",
          OffsetDateTime.class,
          "date-time",
          ZonedDateTime.class,
          "date-time",
          UUID.class,
          "uuid");
  private static final Set<Class<?>> INTEGERS =
      Set.of(Byte.class, Short.class, Integer.class, Long.class, BigInteger.class);

  /**
   * A type's schema.
   *
   * @param customClasses the user's classes in it that decide for themselves how they cross
   */
  record Description(JsonNode schema, Set<Class<?>> customClasses) {}

  /** Those met so far in the running call of {@link #describe}. */
  private final Set<Class<?>> customClasses = new HashSet<>();

  private final TypeContext types;
  private final SchemaGenerator generator;

  private Schemas(Predicate<FieldScope> required) {
    SchemaGeneratorConfigBuilder builder =
        new SchemaGeneratorConfigBuilder(
                Json.MAPPER, SchemaVersion.DRAFT_2020_12, OptionPreset.PLAIN_JSON)
            .without(Option.FLATTENED_OPTIONALS, Option.FLATTENED_SUPPLIERS);
    builder
        .forTypesInGeneral()
        // Keeps the order of declaration.
        .withPropertySorter((unusedFirst, unusedSecond) -> 0)
        .withCustomDefinitionProvider(this::override);
    builder.forFields().withRequiredCheck(required).withCustomDefinitionProvider(this::field);
    builder.with(new JacksonSchemaModule());
    // After the module, whose names from @JsonProperty and @JsonNaming come first.
    builder.forFields().withPropertyNameOverrideResolver(field -> Json.wireName(field.getName()));
    var config = builder.build();
    types = TypeContextFactory.createDefaultTypeContext(config);
    generator = new SchemaGenerator(config, types);
  }

  /** Throws {@link IllegalArgumentException} if JSON cannot hold the type or a part of it. */
  synchronized Description describe(Type type, @Nullable AnnotatedType annotated) {
    if (type == void.class || type == Void.class) {
      return new Description(ofType("null"), Set.of());
    }
    customClasses.clear();
    SchemaBuilder builder = generator.buildMultipleSchemaDefinitions();
    ObjectNode schema = use(types.resolve(type), annotated, builder::createSchemaReference);
    ObjectNode definitions = builder.collectDefinitions("$defs");
    if (!definitions.isEmpty()) {
      schema.set("$defs", definitions);
    }
    return new Description(schema, Set.copyOf(customClasses));
  }

  private CustomPropertyDefinition field(FieldScope field, SchemaGenerationContext context) {
    AnnotatedType annotated = field.getRawMember().getAnnotatedType();
    return new CustomPropertyDefinition(
        use(field.getType(), annotated, context::createDefinitionReference));
  }

  /** Describes one use of a type, leaving to {@code element} whatever is not a container. */
  private ObjectNode use(
      ResolvedType type,
      @Nullable AnnotatedType annotated,
      Function<ResolvedType, ObjectNode> element) {
    if (annotated != null
        && annotated.isAnnotationPresent(Columns.class)
        && type.getErasedType() != TaskFile.class) {
      throw new IllegalArgumentException("@Columns stands on a TaskFile itself");
    }
    ObjectNode schema;
    switch (Shape.of(type.getErasedType())) {
      case OPEN -> {
        noteCustom(type.getErasedType());
        return Json.MAPPER.createObjectNode();
      }
      case OPTIONAL -> {
        return orNull(use(argument(type, Optional.class, 0), inner(annotated), element));
      }
      case LIST -> {
        ResolvedType item =
            type.isArray() ? type.getArrayElementType() : argument(type, Iterable.class, 0);
        schema = ofType("array").set("items", use(item, inner(annotated), element));
      }
      case MAP -> {
        ObjectNode value = use(argument(type, Map.class, 1), inner(annotated), element);
        schema = ofType("object").set("additionalProperties", value);
        Class<?> key = argument(type, Map.class, 0).getErasedType();
        if (INTEGERS.contains(key)) {
          schema.putObject("propertyNames").put("pattern", "^-?(0|[1-9][0-9]*)$");
        } else if (!key.isEnum()) {
          noteCustom(key);
        }
      }
      case TEXT -> schema = text(type.getErasedType());
      case FILE -> schema = file(annotated);
      default -> schema = element.apply(type);
    }
    return isNullable(annotated) ? orNull(schema) : schema;
  }

  private void noteCustom(Class<?> type) {
    if (!type.getName().startsWith("java.") && !JsonNode.class.isAssignableFrom(type)) {
      customClasses.add(type);
    }
  }

  private static ObjectNode text(Class<?> type) {
    ObjectNode schema = ofType("string");
    if (type == byte[].class) {
      schema.put("contentEncoding", "base64");
    } else if (FORMATS.containsKey(type)) {
      schema.put("format", FORMATS.get(type));
    }
    return schema;
  }

  private static ObjectNode file(@Nullable AnnotatedType annotated) {
    ObjectNode schema = ofType("object").put("format", "file");
    String mediaType = FileJson.declaredOn(annotated);
    Columns columns = annotated == null ? null : annotated.getAnnotation(Columns.class);
    if (columns != null) {
      schema.set("x-columns", ColumnSchemas.of(columns.value()));
    }
    return mediaType == null ? schema : schema.put("contentMediaType", mediaType);
  }

  /** Corrects victools where Jackson does something else. */
  private @Nullable CustomDefinition override(ResolvedType type, SchemaGenerationContext context) {
    Class<?> raw = type.getErasedType();
    ObjectNode schema;
    // Jackson would wrap 200 into a negative byte, and turn 1e300 into an infinite float.
    if (raw == byte.class || raw == Byte.class) {
      schema = ofType("integer").put("minimum", Byte.MIN_VALUE).put("maximum", Byte.MAX_VALUE);
    } else if (raw == float.class || raw == Float.class) {
      schema = ofType("number").put("minimum", -3.4028235e38).put("maximum", 3.4028235e38);
    } else if (Shape.of(raw) == Shape.OPEN) {
      noteCustom(raw);
      schema = Json.MAPPER.createObjectNode();
    } else if (raw.isEnum()) {
      JsonNode constants = Json.MAPPER.valueToTree(raw.getEnumConstants());
      boolean named = constants.valueStream().allMatch(JsonNode::isString);
      schema = (named ? ofType("string") : Json.MAPPER.createObjectNode()).set("enum", constants);
    } else {
      return null;
    }
    return new CustomDefinition(schema, true);
  }

  private static ResolvedType argument(ResolvedType type, Class<?> generic, int index) {
    var arguments = type.typeParametersFor(generic);
    return arguments.isEmpty() ? new TypeResolver().resolve(Object.class) : arguments.get(index);
  }

  /** The annotated element of an array, a collection or an optional, or the value of a map. */
  static @Nullable AnnotatedType inner(@Nullable AnnotatedType container) {
    if (container instanceof AnnotatedArrayType array) {
      return array.getAnnotatedGenericComponentType();
    }
    if (container instanceof AnnotatedParameterizedType generic) {
      AnnotatedType[] arguments = generic.getAnnotatedActualTypeArguments();
      return arguments.length == 0 ? null : arguments[arguments.length - 1];
    }
    return null;
  }

  static boolean isNullable(@Nullable AnnotatedType type) {
    return type != null
        && !(type.getType() instanceof Class<?> raw && raw.isPrimitive())
        && Arrays.stream(type.getAnnotations())
            .anyMatch(annotation -> annotation.annotationType().getSimpleName().equals("Nullable"));
  }

  private static ObjectNode orNull(ObjectNode schema) {
    ObjectNode union = Json.MAPPER.createObjectNode();
    union.putArray("anyOf").add(schema).add(ofType("null"));
    return union;
  }

  private static ObjectNode ofType(String name) {
    return Json.MAPPER.createObjectNode().put("type", name);
  }
}
