import type { MessageInitShape } from "@bufbuild/protobuf";
import type { core } from "zod";
import { documentationAt } from "./documentation.js";
import { messageOf, Refusal } from "./errors.js";
import { fromJson } from "./from-json.js";
import { type HandlerId, handlerIdOf } from "./handler-id.js";
import { type Destination, decodeJson, encodeJson } from "./json.js";
import { jsonSchemaOf, type Side } from "./json-schema.js";
import type { HandlerSchema } from "./protocol/host_pb.js";
import type { HandlerFunction, Registration } from "./registry.js";
import { check, definitionOf, isSchema } from "./schema.js";
import type { SourceLocation } from "./stack.js";
import { toJson } from "./to-json.js";

interface Parameter {
  readonly declared: core.$ZodType;
  readonly decoder: core.$ZodType;
  readonly required: boolean;
}

const OPTIONS = ["dagId", "taskId", "name", "args", "returns"];

/** A registration that has been checked. The constructor throws if it is a bad one. */
export class Handler {
  readonly id: HandlerId;
  readonly run: HandlerFunction;
  readonly #location: SourceLocation;
  readonly #parameters = new Map<string, Parameter>();
  readonly #returns: core.$ZodType | undefined;

  constructor({ options, run, location }: Registration) {
    const { args = {}, returns } = options;
    const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
    if (unknown) throw new Refusal(`\`${unknown}\` is not an option; the options are ${OPTIONS.join(", ")}`);
    if (typeof run !== "function") throw new Refusal("the second argument of taskHandler must be a function");
    if (typeof args !== "object" || args === null || isSchema(args)) {
      throw new Refusal("`args` must be a plain object of schemas, such as the `.shape` of a z.object()");
    }
    this.id = handlerIdOf(options);
    this.run = run as HandlerFunction;
    this.#location = location;
    this.#returns = returns === undefined ? undefined : requireSchema(returns, "`returns`");
    for (const [name, schema] of Object.entries(args)) {
      const declared = requireSchema(schema, `parameter \`${name}\``);
      const required = declared._zod.optin === undefined;
      this.#parameters.set(name, { declared, decoder: fromJson(declared), required });
    }
  }

  /** Throws if a type cannot be JSON. One that is merely hard to describe is left open, with a notice. */
  describe(notify: (notice: string) => void): MessageInitShape<typeof HandlerSchema> {
    const { dagId, taskId, handlerName } = this.id;
    const label = handlerName || `${dagId}.${taskId}`;
    const schemaText = (schema: core.$ZodType, side: Side, subject: string): Uint8Array | undefined => {
      try {
        return encodeJson(jsonSchemaOf(schema, side, subject), subject);
      } catch (error) {
        if (error instanceof Refusal) throw error;
        notify(`${subject} of ${label} is checked only at run time: ${messageOf(error)}`);
        return undefined;
      }
    };
    return {
      ...this.id,
      name: this.run.name || handlerName || taskId,
      documentation: documentationAt(this.#location),
      location: this.#location,
      parameters: Array.from(this.#parameters, ([name, { declared, required }]) => ({
        name,
        required,
        schema: schemaText(declared, "input", `parameter \`${name}\``),
        defaultValue: defaultText(declared),
      })),
      returns: this.#returns && schemaText(this.#returns, "output", "the result"),
    };
  }

  /** Decodes the arguments, or refuses all the bad ones together. */
  bind(texts: Record<string, Uint8Array>): Record<string, unknown> {
    const given = new Map(Object.entries(texts));
    const bound = new Map<string, unknown>();
    const faults = new Map<string, string>();
    for (const [name, parameter] of this.#parameters) {
      try {
        bound.set(name, bindArgument(name, parameter, given.get(name)));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        faults.set(name, error.message);
      }
    }
    const label = this.id.handlerName || this.id.taskId;
    for (const name of given.keys()) {
      if (!this.#parameters.has(name)) faults.set(name, `\`${label}\` has no parameter \`${name}\``);
    }
    if (faults.size > 0) throw new Refusal([...faults.values()].join("\n"), [...faults.keys()]);
    return Object.fromEntries(bound);
  }

  encodeResult(result: unknown, destination: Destination): Uint8Array {
    const value = this.#returns ? check(toJson(this.#returns), result, "the result") : result;
    return encodeJson(value, "the result", destination);
  }
}

function requireSchema(value: unknown, subject: string): core.$ZodType {
  if (isSchema(value)) return value;
  throw new Refusal(`${subject} must be a zod 4 schema`);
}

function bindArgument(name: string, { decoder, required }: Parameter, text: Uint8Array | undefined): unknown {
  const subject = `argument \`${name}\``;
  if (text === undefined && required) throw new Refusal(`${subject} is missing`);
  let value: unknown;
  try {
    value = text && decodeJson(text);
  } catch {
    // The parser's own message quotes the text, which may be secret.
    throw new Refusal(`${subject} is not valid JSON`);
  }
  return check(decoder, value, subject);
}

function defaultText(schema: core.$ZodType): Uint8Array | undefined {
  const definition = definitionOf(schema);
  if (definition.type !== "default" && definition.type !== "prefault") {
    return "innerType" in definition ? defaultText(definition.innerType) : undefined;
  }
  try {
    return encodeJson(definition.defaultValue, "the default");
  } catch {
    // The default of a transformed type need not be JSON. The protocol lets it go unreported.
    return undefined;
  }
}
