package dev.taskcoordinator.sdk;

/** The coordinator could not serve a request made through {@link TaskContext}. */
public final class RequestException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public RequestException(String message) {
    super(message);
  }
}
