import type { Writable } from "node:stream";
import type { Outgoing } from "./channel.js";

const CHUNK_CHARACTERS = 64 * 1024;
const CHUNK_DELAY_MS = 20;

/** The sending half of one `Execute` stream. It joins logs into chunks, and keeps everything in order. */
export class ResponseStream {
  readonly #call: Writable;
  #log = "";
  #timer: NodeJS.Timeout | undefined;
  #written: Promise<unknown> = Promise.resolve();

  constructor(call: Writable) {
    this.#call = call;
  }

  send(message: Outgoing): void {
    if (message.case === "log") {
      this.#log += message.value;
      if (this.#log.length >= CHUNK_CHARACTERS) void this.flush();
      else this.#timer ??= setTimeout(() => this.flush(), CHUNK_DELAY_MS);
      return;
    }
    void this.flush();
    this.#call.write({ kind: message });
    if (message.case === "outcome") this.#call.end();
  }

  /** Resolves when every log so far has been written. */
  flush(): Promise<unknown> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#log !== "") {
      const kind = { case: "log", value: Buffer.from(this.#log) };
      this.#log = "";
      this.#written = new Promise((resolve) => this.#call.write({ kind }, resolve));
    }
    return this.#written;
  }
}
