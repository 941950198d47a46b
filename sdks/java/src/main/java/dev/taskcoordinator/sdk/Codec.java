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
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;

/**
 * Carries the values of one type to and from JSON. Each is checked against the very schema that the
 * host publishes, because Jackson alone knows nothing of what may be null or absent.
 */
final class Codec {
  private static final Map<Class<?>, Codec> BY_CLASS = new ConcurrentHashMap<>();

  private final JavaType type;
  private final JsonNode schema;
  private volatile @Nullable Schema validator;

  private Codec(Type type, JsonNode schema) {
    this.type = Json.MAPPER.constructType(type);
    this.schema = schema;
  }

  /** Throws {@link IllegalArgumentException} if JSON cannot hold the type. */
  static Codec of(AnnotatedType type, Schemas schemas) {
    return new Codec(type.getType(), schemas.describe(type.getType(), type));
  }

  static Codec of(Class<?> type) {
    return BY_CLASS.computeIfAbsent(
        type, key -> new Codec(key, Schemas.ACCEPTED.describe(key, null)));
  }

  ByteString schema() {
    return ByteString.copyFrom(Json.MAPPER.writeValueAsBytes(schema));
  }

  @Nullable Object decode(ByteString json) throws ValueException {
    check(json);
    try {
      // From the text, not the checked tree, whose doubles would cut a BigDecimal short.
      return Json.MAPPER.readValue(json.newInput(), type);
    } catch (JacksonException e) {
      throw Faults.of(e);
    }
  }

  /** A limit of zero allows any size. */
  ByteString encode(@Nullable Object value, long maxBytes) throws ValueException {
    ByteString json;
    try {
      json = UnsafeByteOperations.unsafeWrap(Json.MAPPER.writerFor(type).writeValueAsBytes(value));
    } catch (JacksonException e) {
      throw Faults.of(e);
    }
    if (maxBytes > 0 && json.size() > maxBytes) {
      throw new ValueException(
          "", json.size() + " bytes exceed the limit of " + maxBytes + " (max_value_bytes)");
    }
    check(json);
    return json;
  }

  private void check(ByteString json) throws ValueException {
    JsonNode tree;
    try {
      tree = Json.MAPPER.readValue(json.newInput(), JsonNode.class);
    } catch (JacksonException e) {
      throw new ValueException("", "not JSON: " + e.getOriginalMessage());
    }
    String path = findNonFinite(tree);
    if (path != null) {
      throw new ValueException(path, "NaN and infinities are not JSON");
    }
    List<Error> errors = schema.isEmpty() ? List.of() : validator().validate(tree);
    if (!errors.isEmpty()) {
      throw Faults.of(errors);
    }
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

  private static @Nullable String findNonFinite(JsonNode node) {
    if (node.isDouble()) {
      return Double.isFinite(node.doubleValue()) ? null : "";
    }
    for (int index = 0; node.isArray() && index < node.size(); index++) {
      String rest = findNonFinite(node.get(index));
      if (rest != null) {
        return Faults.step(index) + rest;
      }
    }
    for (Map.Entry<String, JsonNode> property : node.properties()) {
      String rest = findNonFinite(property.getValue());
      if (rest != null) {
        return Faults.step(property.getKey()) + rest;
      }
    }
    return null;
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
