package dev.taskcoordinator.sdk;

import dev.taskcoordinator.protocol.v1.Reply;
import dev.taskcoordinator.protocol.v1.Request;

/** The other side of a try: the coordinator's stream, or a unit test's answers. */
interface Coordinator {
  Reply ask(Request.Builder request) throws InterruptedException;

  void log(String line);

  boolean isCancelled();
}
