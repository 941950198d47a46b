/**
 * Task handlers in Java: mark methods with {@link dev.taskcoordinator.sdk.TaskHandler} and pass
 * their class to {@link dev.taskcoordinator.sdk.Host#serve}.
 */
@NullMarked
package dev.taskcoordinator.sdk;

import org.jspecify.annotations.NullMarked;
