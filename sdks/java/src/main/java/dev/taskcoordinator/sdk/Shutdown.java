package dev.taskcoordinator.sdk;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Ends the host and everything that it started. */
final class Shutdown {
  private static final long HOOK_SECONDS = 1;

  private Shutdown() {}

  static void exit(Path socket) {
    try {
      Files.deleteIfExists(socket);
      Files.deleteIfExists(socket.toAbsolutePath().getParent());
    } catch (IOException e) {
      // A folder that holds anything else is not this host's to remove.
    }
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    killGroupAfterExit();
    CompletableFuture.delayedExecutor(HOOK_SECONDS, TimeUnit.SECONDS, Runnable::run)
        .execute(() -> Runtime.getRuntime().halt(0));
    System.exit(0);
  }

  /**
   * Reaches the processes whose parents have gone, which are no longer descendants. Java cannot
   * signal a group, so a shell does, once this process's exit closes its input. The group is named
   * by this process's id, so a host that does not lead its group signals nobody.
   */
  private static void killGroupAfterExit() {
    String script = "read -r line; kill -s KILL -- -" + ProcessHandle.current().pid();
    try {
      new ProcessBuilder("/bin/sh", "-c", script)
          .redirectOutput(Redirect.DISCARD)
          .redirectError(Redirect.DISCARD)
          .start();
    } catch (IOException e) {
      System.err.println("Cannot end the host's process group: " + e.getMessage());
    }
  }
}
