package dev.taskcoordinator.sdk;

import java.nio.file.Path;
import java.util.Objects;

/**
 * A file that passes between tasks, alone or anywhere in a value. Its bytes never become JSON.
 *
 * <p>A handler must not change a file that it is given. One that it sends is copied, unless it lies
 * in {@link TaskContext#fileFolder} or was given to it.
 */
public record TaskFile(Path path, String mediaType) {
  static final String UNKNOWN_TYPE = "application/octet-stream";

  public TaskFile {
    Objects.requireNonNull(path, "path");
    Objects.requireNonNull(mediaType, "mediaType");
  }

  /** A file that is sent with the type that {@link MediaType} declares, if any. */
  public TaskFile(Path path) {
    this(path, UNKNOWN_TYPE);
  }
}
