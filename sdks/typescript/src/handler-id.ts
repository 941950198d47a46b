import { Refusal } from "./errors.js";
import type { Registration } from "./registry.js";

/** Either a Dag id and a task id, or a name. The rest is empty, as in the protocol. */
export interface HandlerId {
  readonly dagId: string;
  readonly taskId: string;
  readonly handlerName: string;
}

export function handlerIdOf({ dagId, taskId, name }: Registration["options"]): HandlerId {
  if (name === undefined) {
    return { dagId: requireText(dagId, "dagId"), taskId: requireText(taskId, "taskId"), handlerName: "" };
  }
  if (dagId !== undefined || taskId !== undefined) {
    throw new Refusal("a handler has either a `name`, or a `dagId` and a `taskId`");
  }
  return { dagId: "", taskId: "", handlerName: requireText(name, "name") };
}

function requireText(value: unknown, option: string): string {
  if (typeof value === "string" && value !== "") return value;
  throw new Refusal(`\`${option}\` must be a string that is not empty`);
}
