package dev.taskcoordinator.sdk;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Gives a handler's parameter the value to use when the stub passes no argument for it. */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.PARAMETER)
public @interface Default {
  /** The value as JSON text, such as {@code "3"}, {@code "[]"} or {@code "\"eu\""}. */
  String value();
}
