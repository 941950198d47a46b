package dev.taskcoordinator.sdk;

import static java.util.stream.Collectors.joining;

import com.networknt.schema.Error;
import com.networknt.schema.path.NodePath;
import java.util.List;
import java.util.stream.IntStream;
import tools.jackson.core.JacksonException;

/** Turns what Jackson or the schema validator found into one fault and its place. */
final class Faults {
  private static final int ERRORS_CONSIDERED = 500;

  private Faults() {}

  static ValueException of(JacksonException error) {
    String path =
        error.getPath().stream()
            .map(at -> step(at.getPropertyName() == null ? at.getIndex() : at.getPropertyName()))
            .collect(joining());
    // Jackson's advice on features to enable is of no use to someone who cannot set them.
    String fault =
        String.valueOf(error.getOriginalMessage()).replaceFirst(" \\((but|to avoid) .*", "");
    return new ValueException(path, fault);
  }

  /** The validator complains of every alternative of a union; only the intended one matters. */
  static ValueException of(List<Error> all) {
    List<Error> errors = all.subList(0, Math.min(all.size(), ERRORS_CONSIDERED));
    List<Error> wrongTags = errors.stream().filter(it -> it.getKeyword().equals("const")).toList();
    for (Error error : errors) {
      boolean wantedNull = error.getSchemaNode().toString().equals("\"null\"");
      if (wrongTags.isEmpty()
          || (!wantedNull && wrongTags.stream().noneMatch(tag -> rulesOut(tag, error)))) {
        return new ValueException(pathOf(error), error.getMessage());
      }
    }
    return new ValueException(pathOf(wrongTags.get(0)), "matches none of its alternatives");
  }

  static String step(Object indexOrName) {
    return indexOrName instanceof Integer ? "[" + indexOrName + "]" : "." + indexOrName;
  }

  /** Whether the error is about the same object, in the same alternative, as the wrong tag. */
  private static boolean rulesOut(Error wrongTag, Error error) {
    NodePath alternative = wrongTag.getEvaluationPath();
    while (alternative.getNameCount() > 1 && !alternative.getParent().getName(-1).equals("anyOf")) {
      alternative = alternative.getParent();
    }
    return error.getEvaluationPath().startsWith(alternative)
        && error.getInstanceLocation().startsWith(wrongTag.getInstanceLocation().getParent());
  }

  private static String pathOf(Error error) {
    NodePath location = error.getInstanceLocation();
    return IntStream.range(0, location.getNameCount())
        .mapToObj(index -> step(location.getElement(index)))
        .collect(joining());
  }
}
