import type { Context } from "./context.js";
import type { Input, Output, Schema } from "./schema.js";
import { callerOf, type SourceLocation } from "./stack.js";

type Shape = Readonly<Record<string, Schema>>;
type NoArguments = Record<never, Schema>;

export interface HandlerOptions<Args extends Shape = Shape, Returns extends Schema = Schema> {
  readonly dagId: string;
  readonly taskId: string;
  /** A zod schema for each parameter, by the name that the stub uses. */
  readonly args?: Args;
  /** A zod schema for the result. Without it, any JSON value is sent and no edge is checked. */
  readonly returns?: Returns;
}

/** For a handler of every stub of this name, in any Dag. A handler for the exact Dag and task wins over it. */
export interface NamedHandlerOptions<Args extends Shape = Shape, Returns extends Schema = Schema>
  extends Omit<HandlerOptions<Args, Returns>, "dagId" | "taskId"> {
  readonly name: string;
  readonly dagId?: never;
  readonly taskId?: never;
}

export type HandlerFunction<Args extends Shape = Shape, Returns extends Schema = Schema> = (
  args: { [Name in keyof Args]: Output<Args[Name]> },
  context: Context,
) => Input<Returns> | Promise<Input<Returns>>;

/** A call to `taskHandler`, unchecked: JavaScript callers can pass anything. */
export interface Registration {
  readonly options: Partial<Record<keyof NamedHandlerOptions, unknown>>;
  readonly run: unknown;
  readonly location: SourceLocation;
}

export const registrations: Registration[] = [];

/** Registers `run` as a handler, and returns it unchanged so that tests can call it. */
export function taskHandler<
  Args extends Shape = NoArguments,
  Returns extends Schema = Schema,
  Run extends HandlerFunction<Args, Returns> = HandlerFunction<Args, Returns>,
>(
  options: HandlerOptions<Args, Returns> | NamedHandlerOptions<Args, Returns>,
  run: Run & NoInfer<HandlerFunction<Args, Returns>>,
): Run {
  registrations.push({ options: { ...options }, run, location: callerOf(taskHandler) });
  return run;
}
