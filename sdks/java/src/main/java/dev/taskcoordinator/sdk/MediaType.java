package dev.taskcoordinator.sdk;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Declares what a {@link TaskFile} holds, so that the coordinator can check its edges. */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.TYPE_USE)
public @interface MediaType {
  /** A table in Arrow's IPC file format, which is how Python sends and takes a data frame. */
  String ARROW = "application/vnd.apache.arrow.file";

  /** Such as {@code "text/csv"}, or {@code "image/*"} for any image. */
  String value();
}
