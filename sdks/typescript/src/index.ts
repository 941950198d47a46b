export type { Connection, Context, XComOptions } from "./context.js";
export { FailTask, SkipTask } from "./errors.js";
export { type ColumnType, TaskFile, taskFile, taskTable } from "./file.js";
export { type HandlerFunction, type HandlerOptions, type NamedHandlerOptions, taskHandler } from "./registry.js";
export { serve } from "./serve.js";
