package dev.taskcoordinator.sdk;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Repeatable;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Makes a method the handler of a task. Repeat it to handle several.
 *
 * <p>With no {@link #dagId} it is a named handler, which serves every stub of its {@link #name} in
 * any Dag. A handler for the exact Dag and task wins over it.
 *
 * <p>The stub's arguments bind to the parameters by their names in snake case, and the result
 * becomes the task's {@code return_value} XCom. A parameter of type {@link TaskContext} receives
 * the running try instead of an argument.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
@Repeatable(TaskHandler.List.class)
public @interface TaskHandler {
  /** The id of the Dag that declares the stub. */
  String dagId() default "";

  /** The id of the stub. By default, the method's name in snake case. */
  String taskId() default "";

  /** The name of a named handler. By default, the method's name in snake case. */
  String name() default "";

  /** Holds repeated annotations. The compiler writes it. */
  @Documented
  @Retention(RetentionPolicy.RUNTIME)
  @Target(ElementType.METHOD)
  @interface List {
    TaskHandler[] value();
  }
}
