package dev.taskcoordinator.sdk;

/** Thrown by a handler to fail its task for good, whatever tries remain. */
public class NonRetryableException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public NonRetryableException(String message) {
    super(message);
  }

  public NonRetryableException(String message, Throwable cause) {
    super(message, cause);
  }
}
