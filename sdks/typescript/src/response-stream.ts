import type { Readable, Writable } from "node:stream";
import type { Outgoing } from "./channel.js";

const CHUNK_CHARACTERS = 64 * 1024;
const CHUNK_DELAY_MS = 20;
const HALF_CLOSE_WAIT_MS = 20;
const MAX_VAIN_WAITS = 3;

let vainWaitsInARow = 0;

/** The sending half of one `Execute` stream. It joins logs into chunks, and keeps everything in order. */
export class ResponseStream {
  readonly #call: Readable & Writable;
  #log = "";
  #timer: NodeJS.Timeout | undefined;
  #written: Promise<unknown> = Promise.resolve();

  constructor(call: Readable & Writable) {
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
    if (message.case === "outcome") this.#end();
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

  /**
   * A client resets a stream that ends while its own half is open, and Node takes a thousand quick
   * resets for an attack and drops the connection. So let the client close first, if it is one that does.
   */
  #end(): void {
    const call = this.#call;
    if (call.readableEnded || vainWaitsInARow >= MAX_VAIN_WAITS) {
      call.end();
      return;
    }
    const timer = setTimeout(() => {
      vainWaitsInARow++;
      call.end();
    }, HALF_CLOSE_WAIT_MS);
    call.once("end", () => {
      if (call.writableEnded) return;
      clearTimeout(timer);
      vainWaitsInARow = 0;
      call.end();
    });
  }
}
