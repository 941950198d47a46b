package dev.taskcoordinator.sdk;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Knows which files a try may pass on: those in its folder, and those that it was given. */
final class TryFiles {
  private final String folder;
  private final Set<Path> given = ConcurrentHashMap.newKeySet();

  /** Takes the try's folder, which is empty if files cannot be passed on. */
  TryFiles(String folder) {
    this.folder = folder;
  }

  /** Makes the try's folder, and returns its path. */
  Path folder() throws IOException {
    if (folder.isEmpty()) {
      throw new IOException(
          "files cannot be passed on, because the coordinator has no place to keep them");
    }
    return Files.createDirectories(Path.of(folder));
  }

  /** Remembers a file that came in an argument or a reply. */
  void noteGiven(Path file) {
    given.add(file);
  }

  /** Returns a path by which the coordinator accepts the file, copying it if need be. */
  Path keep(Path file) throws IOException {
    if (!Files.isRegularFile(file)) {
      throw new IOException(
          file + (Files.exists(file) ? " is not a regular file" : " does not exist"));
    }
    if (given.contains(file)) {
      return file;
    }
    Path own = folder();
    Path real = file.toRealPath();
    if (real.startsWith(own.toRealPath()) && real.getFileName().equals(file.getFileName())) {
      return own.resolve(own.toRealPath().relativize(real));
    }
    // Each copy gets a folder of its own, since two files may have one name.
    return Files.copy(
        file, Files.createTempDirectory(own, "copy-").resolve(file.getFileName().toString()));
  }
}
