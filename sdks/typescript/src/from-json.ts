// JSON has one kind of number and no dates, so only the schema can tell whether 7 is 7 or 7n.
import { z } from "zod";
import { definitionOf, isSchema } from "./schema.js";

type Node = z.core.$ZodType;
type Conversion = (value: unknown, payload: z.core.ParsePayload) => unknown;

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

const instant = z.iso.datetime({ offset: true });

const CONVERSIONS: Partial<Record<string, Conversion>> = {
  bigint: (value) => (Number.isSafeInteger(value) ? BigInt(value as number) : value),
  date: (value) => (instant.safeParse(value).success ? new Date(value as string) : value),
  number(value, payload) {
    if (typeof value !== "bigint") return value;
    const number = Number(value);
    // Go writes a large float as its shortest digits followed by zeros, just as String does.
    if (Number.isFinite(number) && (BigInt(number) === value || String(number) === String(value))) {
      return number;
    }
    const message = `${value} would be rounded as a number (declare it with z.int64() or z.bigint())`;
    payload.issues.push({ code: "custom", input: value, message });
    return value;
  },
};

const adapted = new WeakMap<Node, Node>();

/** A copy of `schema` that takes what `decodeJson` gives, and is otherwise just as strict. */
export function fromJson(schema: Node): Node {
  const known = adapted.get(schema);
  if (known) return known;
  // A schema that contains itself meets this stand-in on the way down.
  adapted.set(
    schema,
    z.lazy(() => fromJson(schema)),
  );
  try {
    const copy = adapt(schema);
    adapted.set(schema, copy);
    return copy;
  } catch (error) {
    adapted.delete(schema);
    throw error;
  }
}

function adapt(schema: Node): Node {
  const definition = definitionOf(schema);
  const decode = CONVERSIONS[definition.type];
  if (decode) return z.codec(z.unknown(), schema, { decode, encode: (value) => value });

  const changes: Record<string, unknown> = {};
  for (const key of CHILD_KEYS) {
    const child: unknown = Reflect.get(definition, key);
    if (isSchema(child)) changes[key] = fromJson(child);
    else if (Array.isArray(child)) changes[key] = child.map(fromJson);
  }
  if (definition.type === "object") {
    const fields = Object.entries(definition.shape);
    changes.shape = Object.fromEntries(fields.map(([name, field]) => [name, fromJson(field)]));
  } else if (definition.type === "lazy") {
    changes.getter = () => fromJson((schema as z.core.$ZodLazy)._zod.innerType);
    // Zod keeps the getter's result here, and would prefer it to the new getter.
    changes._cachedInner = undefined;
  }
  if (Object.keys(changes).length === 0) return schema;
  // Unlike a spread, mergeDefs keeps getters, which give each try a fresh default.
  return z.core.clone(schema, z.core.util.mergeDefs(definition, changes));
}
