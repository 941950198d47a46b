// Mends the two places where zod drops a key that the schema lists.
import { z } from "zod";
import { after, copyWith, type Node } from "./rewrite.js";
import { definitionOf } from "./schema.js";

/** How far below a union's option to look for a record. A lazy schema may never end. */
const MAX_WRAPPERS = 8;

export function keepingKeys(copy: Node, original: Node): Node {
  const definition = definitionOf(original);
  if (definition.type === "record") return after(refuseProtoKey, copy);
  if (definition.type !== "union" || "discriminator" in definition || definition.inclusive === false) return copy;
  const records = definition.options.map((option) => holdsRecord(option, MAX_WRAPPERS));
  if (records.filter(Boolean).length < 2) return copy;
  const { options } = (copy as z.core.$ZodUnion)._zod.def;
  const closest = after((value, payload) => parseWithClosest(options, records, value, payload), z.unknown());
  // The options that admit an absent value are what makes the union optional in a record.
  const optional = options.filter((option) => option._zod.optin !== undefined || option._zod.optout !== undefined);
  return copyWith(copy, { options: [closest, ...optional] });
}

function refuseProtoKey(value: unknown, payload: z.core.ParsePayload): unknown {
  if (isObject(value) && Object.hasOwn(value, "__proto__")) {
    payload.issues.push({ code: "custom", input: value, message: "zod would drop the key `__proto__`" });
  }
  return value;
}

function holdsRecord(schema: Node, depth: number): boolean {
  const definition = definitionOf(schema);
  if (definition.type === "object") return !definition.catchall;
  if (depth === 0) return false;
  if (definition.type === "union") return definition.options.some((option) => holdsRecord(option, depth - 1));
  if (definition.type === "array") return holdsRecord(definition.element, depth - 1);
  if (definition.type === "lazy") return holdsRecord((schema as z.core.$ZodLazy)._zod.innerType, depth - 1);
  return "innerType" in definition && holdsRecord(definition.innerType, depth - 1);
}

/** Zod takes the first option that fits, even if it strips fields that a later record lists. */
function parseWithClosest(
  options: readonly Node[],
  records: boolean[],
  value: unknown,
  payload: z.core.ParsePayload,
): unknown {
  let best: { data: unknown; dropped: number } | undefined;
  let fewestIssues: z.core.$ZodIssue[] | undefined;
  for (const [index, option] of options.entries()) {
    if (best && !records[index]) continue;
    const result = z.safeParse(option, value);
    if (!result.success) {
      const { issues } = result.error;
      if (records[index] && (!fewestIssues || issues.length < fewestIssues.length)) fewestIssues = issues;
      continue;
    }
    const dropped = records[index] ? countDropped(value, result.data) : 0;
    if (dropped === 0) return result.data;
    if (!best || dropped < best.dropped) best = { data: result.data, dropped };
  }
  if (best) return best.data;
  for (const { path, message } of fewestIssues ?? []) {
    payload.issues.push({ code: "custom", input: value, path, message });
  }
  return value;
}

function countDropped(given: unknown, kept: unknown): number {
  if (given === kept || !isObject(given) || !isObject(kept)) return 0;
  // A value that was converted, such as a file, has dropped nothing.
  if (!Array.isArray(kept) && Object.getPrototypeOf(kept) !== Object.prototype) return 0;
  let count = 0;
  for (const [key, member] of Object.entries(given)) count += key in kept ? countDropped(member, kept[key]) : 1;
  return count;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}
