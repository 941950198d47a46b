package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import com.networknt.schema.Error;
import com.networknt.schema.Schema;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SchemaRegistryConfig;
import com.networknt.schema.SpecificationVersion;
import java.lang.reflect.AnnotatedType;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectWriter;

/**
 * Carries the values of one type to and from JSON. Each is checked against the very schema that the
 * host publishes, because Jackson alone knows nothing of what may be null or absent.
 */
final class Codec {
  private static final Map<Class<?>, Codec> BY_CLASS = new ConcurrentHashMap<>();

  private final JavaType type;
  private final @Nullable String mediaType;
  private final JsonNode schema;
  private final Set<Class<?>> customClasses;
  private volatile @Nullable Schema validator;

  private Codec(Type type, @Nullable AnnotatedType annotated, Schemas schemas) {
    Schemas.Description description = schemas.describe(type, annotated);
    this.type = Json.MAPPER.constructType(type);
    this.mediaType = FileJson.declaredOn(annotated);
    this.schema = description.schema();
    this.customClasses = description.customClasses();
  }

  /** Throws {@link IllegalArgumentException} if JSON cannot hold the type. */
  static Codec of(AnnotatedType type, Schemas schemas) {
    return new Codec(type.getType(), type, schemas);
  }

  static Codec of(Class<?> type) {
    return BY_CLASS.computeIfAbsent(type, key -> new Codec(key, null, Schemas.ACCEPTED));
  }

  ByteString schema() {
    return ByteString.copyFrom(Json.MAPPER.writeValueAsBytes(schema));
  }

  @Nullable Object decode(ByteString json, @Nullable TryFiles files) throws ValueException {
    check(json);
    // From the text, not the checked tree, whose doubles would cut a BigDecimal short.
    return read(json, files);
  }

  /** A limit of zero allows any size. */
  ByteString encode(@Nullable Object value, long maxBytes, @Nullable TryFiles files)
      throws ValueException {
    ByteString json = write(value, files);
    if (maxBytes > 0 && json.size() > maxBytes) {
      throw new ValueException(
          "", json.size() + " bytes exceed the limit of " + maxBytes + " (max_value_bytes)");
    }
    JsonNode tree = check(json);
    if (!customClasses.isEmpty()) {
      checkReadBack(json, tree);
    }
    return json;
  }

  private @Nullable Object read(ByteString json, @Nullable TryFiles files) throws ValueException {
    try {
      return Json.MAPPER
          .readerFor(type)
          .withAttribute(FileJson.Setting.class, new FileJson.Setting(files, mediaType))
          .readValue(json.newInput());
    } catch (JacksonException e) {
      throw Faults.of(e);
    }
  }

  private ByteString write(@Nullable Object value, @Nullable TryFiles files) throws ValueException {
    // Told the declared class, Jackson would leave out the fields that a subclass adds.
    boolean isSubclass =
        value != null
            && value.getClass() != type.getRawClass()
            && customClasses.contains(type.getRawClass());
    ObjectWriter writer = isSubclass ? Json.MAPPER.writer() : Json.MAPPER.writerFor(type);
    try {
      return UnsafeByteOperations.unsafeWrap(
          writer
              .withAttribute(FileJson.Setting.class, new FileJson.Setting(files, mediaType))
              .writeValueAsBytes(value));
    } catch (JacksonException e) {
      throw Faults.of(e);
    }
  }

  /**
   * Refuses a value that a handler of this type would take for a different one. A form that the
   * type cannot read at all is left alone: it may be meant for another language.
   */
  private void checkReadBack(ByteString json, JsonNode sent) throws ValueException {
    JsonNode received;
    try {
      received = Json.MAPPER.readTree(write(read(json, null), null).newInput());
    } catch (ValueException e) {
      return;
    }
    String path = Trees.findDifference(sent, received);
    if (path != null) {
      throw new ValueException(
          path,
          "a handler that takes this type would get another value, because Jackson does not read it"
              + " as it writes it");
    }
  }

  private JsonNode check(ByteString json) throws ValueException {
    JsonNode tree;
    try {
      tree = Json.MAPPER.readValue(json.newInput(), JsonNode.class);
    } catch (JacksonException e) {
      throw new ValueException("", "not JSON: " + e.getOriginalMessage());
    }
    String path = Trees.findNonFinite(tree);
    if (path != null) {
      throw new ValueException(path, "NaN and infinities are not JSON");
    }
    List<Error> errors = schema.isEmpty() ? List.of() : validator().validate(tree);
    if (!errors.isEmpty()) {
      throw Faults.of(errors);
    }
    return tree;
  }

  /** Built on first use: a host that is only asked to describe itself never needs it. */
  private Schema validator() {
    Schema built = validator;
    if (built == null) {
      built = Validators.REGISTRY.getSchema(schema);
      validator = built;
    }
    return built;
  }

  private static final class Validators {
    static final SchemaRegistry REGISTRY =
        SchemaRegistry.withDefaultDialect(
            SpecificationVersion.DRAFT_2020_12,
            registry ->
                registry.schemaRegistryConfig(
                    SchemaRegistryConfig.builder().locale(Locale.ENGLISH).build()));
  }
}
