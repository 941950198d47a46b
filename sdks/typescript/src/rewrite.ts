// Makes changed copies of the user's schemas, which stay as they were written.
import { z } from "zod";
import { definitionOf, isSchema } from "./schema.js";

export type Node = z.core.$ZodType;

/** The keys under which a zod definition holds the schemas of its values, apart from `shape`. */
const CHILD_KEYS = [
  "catchall",
  "element",
  "in",
  "innerType",
  "items",
  "left",
  "options",
  "out",
  "rest",
  "right",
  "valueType",
];

/** Gives a function that applies `change` to each part of a schema. In `copy`, the parts below are changed already. */
export function rewriter(change: (copy: Node, original: Node) => Node): (schema: Node) => Node {
  const rewritten = new WeakMap<Node, Node>();
  return function rewrite(schema) {
    const known = rewritten.get(schema);
    if (known) return known;
    // A schema that contains itself meets this stand-in on the way down.
    rewritten.set(
      schema,
      z.lazy(() => rewrite(schema)),
    );
    try {
      const result = change(withChildren(schema, rewrite), schema);
      rewritten.set(schema, result);
      return result;
    } catch (error) {
      rewritten.delete(schema);
      throw error;
    }
  };
}

export function copyWith(schema: Node, changes: Record<string, unknown>): Node {
  // Unlike a spread, mergeDefs keeps getters, which give each try a fresh default.
  return z.core.clone(schema, z.core.util.mergeDefs(definitionOf(schema), changes));
}

/** A schema that runs `convert`, which may add issues, and then `schema`. */
export function after(convert: (value: unknown, payload: z.core.ParsePayload) => unknown, schema: Node): Node {
  return z.codec(z.unknown(), schema, { decode: convert, encode: (value) => value });
}

function withChildren(schema: Node, rewrite: (schema: Node) => Node): Node {
  const definition = definitionOf(schema);
  const changes: Record<string, unknown> = {};
  for (const key of CHILD_KEYS) {
    const child: unknown = Reflect.get(definition, key);
    if (isSchema(child)) changes[key] = rewrite(child);
    else if (Array.isArray(child)) changes[key] = child.map((each) => rewrite(each));
  }
  if (definition.type === "object") {
    const fields = Object.entries(definition.shape);
    changes.shape = Object.fromEntries(fields.map(([name, field]) => [name, rewrite(field)]));
  } else if (definition.type === "lazy") {
    changes.getter = () => rewrite((schema as z.core.$ZodLazy)._zod.innerType);
    // Zod keeps the getter's result here, and would prefer it to the new getter.
    changes._cachedInner = undefined;
  }
  return Object.keys(changes).length === 0 ? schema : copyWith(schema, changes);
}
