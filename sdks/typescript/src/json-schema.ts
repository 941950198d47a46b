import { type core, toJSONSchema } from "zod";
import { Refusal } from "./errors.js";
import { declaredColumnsOf, declaredTypeOf, isFileSchema } from "./file.js";
import { definitionOf } from "./schema.js";

type JsonSchema = core.JSONSchema.BaseSchema;
/** An argument is a schema's input, and what is sent of a result is its output. */
export type Side = "input" | "output";

const NOT_JSON = new Set(["file", "function", "map", "nan", "promise", "set", "symbol"]);
const TEXT_KEYWORDS = ["allOf", "format", "maxLength", "minLength", "pattern"];

/** Describes what really crosses the wire for `schema`. Refuses a type that JSON cannot hold. */
export function jsonSchemaOf(schema: core.$ZodType, side: Side, subject: string): JsonSchema {
  const options: NonNullable<Parameters<typeof toJSONSchema>[1]> = {
    io: side,
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      correct(zodSchema, jsonSchema, side, subject);
      if (side === "output" && zodSchema === schema && schema._zod.optout === "optional") {
        // A result of undefined reaches the consumer as null.
        replace(jsonSchema, { anyOf: [{ ...jsonSchema }, { type: "null" }] });
      }
    },
  };
  // From zod 4.2 a schema has this method, and its own copy of zod knows it best.
  const own = (schema as { toJSONSchema?: (options: object) => JsonSchema }).toJSONSchema;
  return own ? own.call(schema, options) : toJSONSchema(schema, options);
}

function correct(schema: core.$ZodType, json: JsonSchema, side: Side, subject: string): void {
  const definition = definitionOf(schema);
  if (NOT_JSON.has(definition.type)) {
    throw new Refusal(`${subject} uses z.${definition.type}(), which JSON cannot hold`);
  }
  if (side === "input" && (definition.type === "catch" || Reflect.get(definition, "coerce"))) {
    replace(json, {});
    return;
  }
  if (isFileSchema(schema)) {
    Object.assign(json, { type: "object", format: "file", contentMediaType: declaredTypeOf(schema) });
    if (declaredColumnsOf(schema)) json["x-columns"] = declaredColumnsOf(schema);
  }
  switch (definition.type) {
    case "pipe":
      // Zod describes a preprocess by the schema after it, but the function may take more.
      if (side === "input" && definitionOf(definition.in).type === "transform") {
        replace(json, { anyOf: [{ ...json }, { "x-validator": true }] });
      }
      break;
    case "bigint":
      json.type = "integer";
      break;
    case "date":
      Object.assign(json, { type: "string", format: "date-time" });
      break;
    case "undefined":
    case "void":
      replace(json, side === "output" ? { type: "null" } : { not: {} });
      break;
    case "literal":
      if (definition.values.some((value) => typeof value === "bigint")) {
        throw new Refusal(`${subject} uses a bigint literal: use z.bigint() with a check instead`);
      }
      break;
    case "object":
      // Zod closes every record that it strips. Only z.strictObject is closed by its author.
      if (!definition.catchall) delete json.additionalProperties;
      break;
    case "string":
      // A JSON Schema pattern has no flags, so it would refuse text that the handler takes.
      if ([schema, ...(definition.checks ?? [])].some(hasRegexFlags)) {
        delete json.pattern;
        delete json.allOf;
      }
      if (isCheckedWhileDifferent(definition.checks ?? [], side)) {
        for (const keyword of TEXT_KEYWORDS) delete json[keyword];
      }
      break;
  }
}

/** A check after a `.trim()` says nothing of the input, and one before it nothing of the output. */
function isCheckedWhileDifferent(checks: readonly core.$ZodCheck<never>[], side: Side): boolean {
  const changes = checks.map((check) => check._zod.def.check === "overwrite");
  if (side === "input") return changes.includes(true) && changes.indexOf(true) < changes.lastIndexOf(false);
  return changes.includes(false) && changes.indexOf(false) < changes.lastIndexOf(true);
}

function hasRegexFlags(check: { _zod: { def: object } }): boolean {
  return Boolean((check._zod.def as { pattern?: RegExp }).pattern?.flags);
}

function replace(json: JsonSchema, content: JsonSchema): void {
  for (const key of Object.keys(json)) delete json[key];
  Object.assign(json, content);
}
