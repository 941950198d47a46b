// The user's schemas often come from another copy of zod, of another version, than the one imported
// here. So the SDK knows them by structure, in its types and at run time, and never by class.
import { core, safeParse } from "zod";
import { Refusal } from "./errors.js";

/** A schema from any copy of zod 4. */
export interface Schema {
  readonly _zod: { readonly input: unknown; readonly output: unknown };
}

export type Input<S extends Schema> = S["_zod"]["input"];
export type Output<S extends Schema> = S["_zod"]["output"];

const MAX_ISSUES = 5;

export function isSchema(value: unknown): value is core.$ZodType {
  return typeof (value as Partial<core.$ZodType> | null)?._zod?.def?.type === "string";
}

export function definitionOf(schema: core.$ZodType): core.$ZodTypes["_zod"]["def"] {
  return (schema as core.$ZodTypes)._zod.def;
}

/** Parses `value`, or refuses it with a message that names `subject` and the fields at fault. */
export function check(schema: core.$ZodType, value: unknown, subject: string): unknown {
  const result = safeParse(schema, value);
  if (result.success) return result.data;
  const { issues } = result.error;
  const lines = issues
    .slice(0, MAX_ISSUES)
    .map(({ path, message }) => (path.length > 0 ? `${core.toDotPath(path)}: ${message}` : message));
  if (issues.length > MAX_ISSUES) lines.push(`and ${issues.length - MAX_ISSUES} more`);
  throw new Refusal(`${subject} does not fit its type: ${lines.join("; ")}`);
}
