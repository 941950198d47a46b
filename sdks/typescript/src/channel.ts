import type { MessageInitShape } from "@bufbuild/protobuf";
import type { OutcomeSchema, Reply, RequestSchema } from "./protocol/host_pb.js";

export type Outcome = MessageInitShape<typeof OutcomeSchema>;
type Request = MessageInitShape<typeof RequestSchema>;
type Answer = Reply["kind"];

/** What a try sends. A log is still text here: the front joins many into one chunk. */
export type Outgoing =
  { case: "log"; value: string } | { case: "request"; value: Request } | { case: "outcome"; value: Outcome };

/** One try's line to the coordinator: logs, requests matched with their replies, and cancellation. */
export class Channel {
  readonly #send: (message: Outgoing) => void;
  readonly #abort = new AbortController();
  readonly #waiting = new Map<bigint, (answer: Answer | undefined) => void>();
  readonly #answers = new Set<Promise<unknown>>();
  #lastId = 0n;
  #closed = false;

  constructor(send: (message: Outgoing) => void) {
    this.#send = send;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  log(text: string): void {
    if (!this.#closed) this.#send({ case: "log", value: text });
  }

  async request(kind: Request["kind"]): Promise<Answer> {
    if (this.#closed) throw new Error("the try has ended, so its context can no longer be used");
    this.signal.throwIfAborted();
    const id = ++this.#lastId;
    const pending = new Promise<Answer | undefined>((resolve) => this.#waiting.set(id, resolve));
    this.#answers.add(pending);
    this.#send({ case: "request", value: { id, kind } });
    const answer = await pending;
    this.#answers.delete(pending);
    if (answer === undefined) throw this.signal.reason;
    // Made here, after the await, so that its stack leads back to the handler.
    if (answer.case === "error") throw new Error(answer.value);
    return answer;
  }

  receive({ id, kind }: Reply): void {
    this.#waiting.get(id)?.(kind);
    this.#waiting.delete(id);
  }

  cancel(reason: string): void {
    this.#abort.abort(new DOMException(reason || "the try was cancelled", "AbortError"));
    for (const resolve of this.#waiting.values()) resolve(undefined);
    this.#waiting.clear();
  }

  /** Sends the outcome, once any request that the handler did not wait for has been served. */
  async close(outcome: Outcome): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#answers);
    this.#send({ case: "outcome", value: outcome });
  }
}
