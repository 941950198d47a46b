// The host that serve.test.js starts.
import { spawn } from "node:child_process";
import { serve, taskHandler } from "@task-coordinator/handler-sdk";

/**
 * Blocks its thread.
 *
 * For ever.
 */
taskHandler({ dagId: "dag", taskId: "block" }, (_, { log }) => {
  log(spawn("sleep", ["60"], { detached: true, stdio: "inherit" }).pid);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
});

taskHandler({ dagId: "dag", taskId: "crash" }, (_, { log }) => {
  log("last words");
  process.exit(3);
});

serve();
