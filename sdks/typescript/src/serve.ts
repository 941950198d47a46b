import { Worker } from "node:worker_threads";
import { Catalogue } from "./catalogue.js";
import { Channel } from "./channel.js";
import { execute } from "./execute.js";
import type { FromFront, FrontSettings, ToFront } from "./front.js";
import { registrations } from "./registry.js";

const SOCKET_VARIABLE = "TASK_COORDINATOR_SOCKET";
const LAST_LOGS_TIMEOUT_MS = 500;

/** Serves every handler registered so far, until the coordinator stops the host. Call it once, last. */
export function serve(): void {
  const socket = process.env[SOCKET_VARIABLE];
  if (!socket) {
    console.error(
      `This is a Task Coordinator host. The coordinator starts it from a handler-host.yaml, with ${SOCKET_VARIABLE} set.`,
    );
    process.exit(2);
  }
  const catalogue = new Catalogue(registrations);
  const settings: FrontSettings = { socket, description: catalogue.description };
  // A thread that inherits --inspect-brk waits for a debugger of its own.
  const execArgv = process.execArgv.some((option) => option.startsWith("--inspect")) ? [] : undefined;
  const front = new Worker(new URL("./front.js", import.meta.url), { workerData: settings, execArgv });
  const post = (message: ToFront): void => front.postMessage(message);
  const channels = new Map<number, Channel>();

  front.on("message", ({ stream, kind }: FromFront) => {
    if (kind.case === "start" && !channels.has(stream)) {
      const channel = new Channel((outgoing) => post({ stream, kind: outgoing }));
      channels.set(stream, channel);
      void execute(catalogue, kind.value, channel).then(() => channels.delete(stream));
    } else if (kind.case === "reply") {
      channels.get(stream)?.receive(kind.value);
    } else if (kind.case === "cancel") {
      channels.get(stream)?.cancel(kind.value.reason);
    }
  });

  front.on("error", (error) => {
    console.error(`The host cannot serve on ${socket}: ${error.message}`);
    process.exit(1);
  });

  // The lines logged just before a crash are the ones that explain it.
  process.on("exit", () => {
    if (channels.size === 0) return;
    const flushed = new Int32Array(new SharedArrayBuffer(4));
    post({ flushed });
    Atomics.wait(flushed, 0, 0, LAST_LOGS_TIMEOUT_MS);
  });
}
