package dev.taskcoordinator.sdk;

/** Thrown by a handler to mark its task as skipped. */
public class SkipException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public SkipException(String reason) {
    super(reason);
  }
}
