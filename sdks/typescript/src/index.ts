export type { Connection, Context, XComOptions } from "./context.js";
export { FailTask, SkipTask } from "./errors.js";
export { type HandlerFunction, type HandlerOptions, taskHandler } from "./registry.js";
export { serve } from "./serve.js";
