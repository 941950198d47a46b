package dev.taskcoordinator.sdk;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Declares that a {@link TaskFile} is a table in Arrow's IPC file format, and which columns it has.
 * The coordinator compares them on each edge, and with each file.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.TYPE_USE)
public @interface Columns {
  /** A record with a component for each column. One that is {@code @Nullable} allows nulls. */
  Class<? extends Record> value();
}
