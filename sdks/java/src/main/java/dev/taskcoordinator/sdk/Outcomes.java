package dev.taskcoordinator.sdk;

import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.Failure;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Skip;
import dev.taskcoordinator.protocol.v1.Success;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/** The ways in which a try ends. */
final class Outcomes {
  private static final String SDK_PREFIX = Outcomes.class.getPackageName() + ".";

  private Outcomes() {}

  static Outcome success(ByteString value) {
    return Outcome.newBuilder().setSuccess(Success.newBuilder().setValue(value)).build();
  }

  /** A failure that the SDK found, and that another try would meet again. */
  static Outcome refusal(String message) {
    return refusal(message, List.of());
  }

  static Outcome refusal(String message, Collection<String> arguments) {
    return Outcome.newBuilder()
        .setFailure(Failure.newBuilder().setMessage(message).addAllArguments(arguments))
        .build();
  }

  static Outcome thrown(Throwable thrown) {
    Throwable error = thrown;
    // A skip on one of the handler's own threads is still a skip when a future rethrows it.
    while ((error instanceof CompletionException || error instanceof ExecutionException)
        && error.getCause() != null) {
      error = error.getCause();
    }
    String message = Objects.requireNonNullElse(error.getMessage(), "");
    if (error instanceof SkipException) {
      return Outcome.newBuilder().setSkip(Skip.newBuilder().setReason(message)).build();
    }
    boolean retryable = !(error instanceof NonRetryableException);
    return Outcome.newBuilder()
        .setFailure(
            Failure.newBuilder()
                .setMessage(retryable || message.isEmpty() ? error.toString() : message)
                .setTraceback(traceback(thrown))
                .setRetryable(retryable))
        .build();
  }

  /** One line for an error whose stack trace is not shown, so it includes the cause. */
  static String describe(Throwable error) {
    return error.getCause() == null ? error.toString() : error + ": " + error.getCause();
  }

  private static String traceback(Throwable error) {
    trim(error, Collections.newSetFromMap(new IdentityHashMap<>()));
    StringWriter text = new StringWriter();
    error.printStackTrace(new PrintWriter(text));
    return text.toString();
  }

  private static void trim(@Nullable Throwable error, Set<Throwable> seen) {
    if (error == null || !seen.add(error)) {
      return;
    }
    error.setStackTrace(
        Arrays.stream(error.getStackTrace())
            .takeWhile(frame -> !frame.getClassName().equals(Registration.class.getName()))
            .filter(frame -> !isPlumbing(frame.getClassName()))
            .toArray(StackTraceElement[]::new));
    trim(error.getCause(), seen);
    for (Throwable suppressed : error.getSuppressed()) {
      trim(suppressed, seen);
    }
  }

  private static boolean isPlumbing(String className) {
    return className.startsWith(SDK_PREFIX)
        || className.startsWith("jdk.internal.reflect.")
        || className.startsWith("java.lang.reflect.");
  }
}
