package dev.taskcoordinator.sdk;

/** A value that cannot cross to or from JSON as its type demands. */
final class ValueException extends Exception {
  private static final long serialVersionUID = 1L;
  private static final int LONGEST_PATH = 200;

  private final String path;

  /** Takes the place of the fault, such as {@code .items[0].price}, or "" for the whole value. */
  ValueException(String path, String fault) {
    super(fault);
    // The path through a value that contains itself is as long as the nesting limit.
    this.path = path.length() > LONGEST_PATH ? path.substring(0, LONGEST_PATH) + "…" : path;
  }

  /** The message, for a value that the user knows as {@code subject}. */
  String about(String subject) {
    String place = path.isEmpty() ? "" : " at `" + path.replaceFirst("^\\.", "") + "`";
    return subject + place + ": " + getMessage();
  }
}
