package dev.taskcoordinator.sdk;

import java.io.IOException;
import java.lang.reflect.AnnotatedType;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.BeanProperty;
import tools.jackson.databind.DatabindContext;
import tools.jackson.databind.DatabindException;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.introspect.AnnotatedMember;
import tools.jackson.databind.introspect.AnnotatedParameter;

/** Carries a {@link TaskFile} to and from its reference in JSON. */
final class FileJson {
  /**
   * What {@link Codec} puts in Jackson's context. Without {@code files}, paths stay as they are.
   *
   * @param declared the media type on the parameter or result itself, which Jackson does not see
   */
  record Setting(@Nullable TryFiles files, @Nullable String declared) {}

  private FileJson() {}

  /** The media type on a file, or on the files of a container. */
  static @Nullable String declaredOn(@Nullable AnnotatedType type) {
    if (type == null) {
      return null;
    }
    if (type.isAnnotationPresent(Columns.class)) {
      return MediaType.ARROW;
    }
    MediaType annotation = type.getAnnotation(MediaType.class);
    return annotation == null ? declaredOn(Schemas.inner(type)) : annotation.value();
  }

  static final class Writer extends ValueSerializer<TaskFile> {
    private final @Nullable AnnotatedType member;

    Writer(@Nullable AnnotatedType member) {
      this.member = member;
    }

    @Override
    public ValueSerializer<?> createContextual(
        SerializationContext context, BeanProperty property) {
      return new Writer(typeOf(property));
    }

    @Override
    public void serialize(TaskFile file, JsonGenerator json, SerializationContext context) {
      String declared = declared(member, context);
      String mediaType = file.mediaType();
      if (!fits(mediaType, declared)) {
        throw DatabindException.from(json, mismatch(mediaType, declared));
      }
      if (mediaType.equals(TaskFile.UNKNOWN_TYPE) && !declared.contains("*")) {
        mediaType = declared;
      }
      TryFiles files = setting(context).files();
      Path path;
      try {
        path = files == null ? file.path() : files.keep(file.path());
      } catch (IOException e) {
        throw DatabindException.from(json, "the file cannot be sent: " + e);
      }
      json.writeStartObject();
      json.writeStringProperty("$file", path.toString());
      json.writeStringProperty("media_type", mediaType);
      json.writeEndObject();
    }
  }

  static final class Reader extends ValueDeserializer<TaskFile> {
    private final @Nullable AnnotatedType member;

    Reader(@Nullable AnnotatedType member) {
      this.member = member;
    }

    @Override
    public ValueDeserializer<?> createContextual(
        DeserializationContext context, BeanProperty property) {
      return new Reader(typeOf(property));
    }

    @Override
    public TaskFile deserialize(JsonParser json, DeserializationContext context) {
      JsonNode reference = context.readTree(json);
      JsonNode path = reference.path("$file");
      JsonNode mediaType = reference.path("media_type");
      if (!path.isString() || !mediaType.isString()) {
        throw DatabindException.from(json, "expected a file");
      }
      TaskFile file = new TaskFile(Path.of(path.asString()), mediaType.asString());
      String declared = declared(member, context);
      if (!fits(file.mediaType(), declared)) {
        throw DatabindException.from(json, mismatch(file.mediaType(), declared));
      }
      TryFiles files = setting(context).files();
      if (files != null) {
        files.noteGiven(file.path());
      }
      return file;
    }
  }

  private static Setting setting(DatabindContext context) {
    return context.getAttribute(Setting.class) instanceof Setting given
        ? given
        : new Setting(null, null);
  }

  private static String declared(@Nullable AnnotatedType member, DatabindContext context) {
    String declared = member == null ? setting(context).declared() : declaredOn(member);
    return declared == null ? "*/*" : declared;
  }

  private static @Nullable AnnotatedType typeOf(@Nullable BeanProperty property) {
    AnnotatedMember member = property == null ? null : property.getMember();
    if (member == null) {
      return null;
    }
    if (member instanceof AnnotatedParameter parameter
        && member.getMember() instanceof Executable creator) {
      // A record's own constructor need not repeat the annotations of its components.
      String name = creator.getParameters()[parameter.getIndex()].getName();
      for (Field field : creator.getDeclaringClass().getDeclaredFields()) {
        if (field.getName().equals(name)) {
          return field.getAnnotatedType();
        }
      }
      return creator.getParameters()[parameter.getIndex()].getAnnotatedType();
    }
    if (member.getMember() instanceof Method method) {
      return method.getParameterCount() == 0
          ? method.getAnnotatedReturnType()
          : method.getAnnotatedParameterTypes()[0];
    }
    return member.getMember() instanceof Field field ? field.getAnnotatedType() : null;
  }

  private static boolean fits(String actualType, String declaredType) {
    String actual = essence(actualType);
    String declared = essence(declaredType);
    if (declared.equals("*/*")
        || declared.equals(TaskFile.UNKNOWN_TYPE)
        || actual.equals(TaskFile.UNKNOWN_TYPE)) {
      return true;
    }
    return declared.endsWith("/*")
        ? actual.startsWith(declared.replace("*", ""))
        : actual.equals(declared);
  }

  private static String essence(String mediaType) {
    return mediaType.replaceFirst(";.*", "").strip().toLowerCase(Locale.ROOT);
  }

  private static String mismatch(String actual, String declared) {
    return "expected a file of type " + declared + ", got " + actual;
  }
}
