import { inspect } from "node:util";
import type { Catalogue } from "./catalogue.js";
import type { Channel, Outcome } from "./channel.js";
import { FailTask, Refusal, SkipTask } from "./errors.js";
import type { Start } from "./protocol/host_pb.js";
import { tracebackOf } from "./stack.js";
import { createContext } from "./try-context.js";
import { TryFiles } from "./try-files.js";

/** Runs one try, from its arguments to its outcome. Never rejects. */
export async function execute(catalogue: Catalogue, start: Start, channel: Channel): Promise<void> {
  let outcome: Outcome;
  try {
    if (!start.context) throw new Refusal("the try was started without a context");
    const handler = catalogue.find(start.context.dagId, start.context.taskId, start.handlerName);
    const files = new TryFiles(start.fileFolder);
    for (const text of Object.values(start.arguments)) files.noteGiven(text);
    const destination = { maxBytes: Number(start.maxValueBytes), files };
    const { run } = handler;
    const result = await run(handler.bind(start.arguments), createContext(start.context, channel, destination));
    outcome = { kind: { case: "success", value: { value: handler.encodeResult(result, destination) } } };
  } catch (error) {
    outcome = outcomeOf(error);
  }
  await Promise.all([process.stdout, process.stderr].map(drain));
  await channel.close(outcome);
}

function outcomeOf(error: unknown): Outcome {
  if (error instanceof SkipTask) return { kind: { case: "skip", value: { reason: error.message } } };
  const failure =
    error instanceof Refusal
      ? { message: error.message, arguments: error.parameters }
      : { message: summaryOf(error), traceback: tracebackOf(error) };
  return { kind: { case: "failure", value: { ...failure, retryable: !(error instanceof FailTask) } } };
}

function summaryOf(error: unknown): string {
  if (error instanceof FailTask) return error.message;
  return error instanceof Error ? String(error) : `the handler threw ${inspect(error, { depth: 0 })}`;
}

/** Node queues what a full pipe will not take. Left there, it would land in the next try's log. */
async function drain(stream: NodeJS.WriteStream): Promise<void> {
  if (stream.writableLength > 0) await new Promise((resolve) => stream.write("", resolve));
}
