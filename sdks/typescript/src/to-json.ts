import { z } from "zod";
import { keepingKeys } from "./dropped-keys.js";
import { isFileSchema, withDeclaredType } from "./file.js";
import { fromJson } from "./from-json.js";
import { decodeJson, encodeJson } from "./json.js";
import { after, copyWith, type Node, rewriter } from "./rewrite.js";
import { definitionOf } from "./schema.js";

const TRANSFORMED_TWICE =
  "a handler that takes this type would transform it again, and get another value " +
  "(`returns` parses forwards: declare the form that is sent, or use z.invertCodec " +
  "on a codec whose `encode` is written in place)";

/** A copy of a result's schema whose output loses nothing on its way through `encodeJson`. */
export const toJson = rewriter((copy, original) => {
  if (isFileSchema(original)) return after((value) => withDeclaredType(value, original), copy);
  if (!mayRunAgain(original)) return keepingKeys(copy, original);
  const readBack = z.refine((output) => !changesAgain(original, output), { error: TRANSFORMED_TWICE });
  return copyWith(copy, { checks: [...(definitionOf(copy).checks ?? []), readBack] });
});

/** Whether it is a transform, a preprocess or a codec, unless that is inverted: its consumer takes the inverse. */
function mayRunAgain(schema: Node): boolean {
  const definition = definitionOf(schema);
  if (definition.type !== "pipe") return false;
  const { transform, reverseTransform } = definition;
  // z.invertCodec swaps the two functions, and leaves no other mark.
  if (transform) return transform.name !== "encode" && reverseTransform?.name !== "decode";
  return [definition.in, definition.out].some((step) => definitionOf(step).type === "transform");
}

/** An output that the schema refuses is left alone: it may be meant for a consumer of another type. */
function changesAgain(schema: Node, output: unknown): boolean {
  try {
    const sent = encodeJson(output, "");
    const read = z.parse(fromJson(schema), decodeJson(sent));
    return Buffer.compare(encodeJson(read, ""), sent) !== 0;
  } catch {
    return false;
  }
}
