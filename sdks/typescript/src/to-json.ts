import { z } from "zod";
import { keepingKeys } from "./dropped-keys.js";
import { isFileSchema, withDeclaredType } from "./file.js";
import { fromJson, transformOf, transformsIncoming } from "./from-json.js";
import { decodeJson, encodeJson } from "./json.js";
import { after, copyWith, type Node, rewriter } from "./rewrite.js";
import { definitionOf } from "./schema.js";

const TRANSFORMED_TWICE =
  "a handler that takes this type would transform it again, and get another value " +
  "(`returns` parses forwards: declare the form that is sent, or use z.invertCodec)";

/** A copy of a result's schema whose output loses nothing on its way through `encodeJson`. */
export const toJson = rewriter((copy, original) => {
  if (isFileSchema(original)) return after((value) => withDeclaredType(value, original), copy);
  if (!transformOf(original)) return keepingKeys(copy, original);
  const readBack = z.refine((output) => !transformsIncoming(original) || !changesAgain(original, output), {
    error: TRANSFORMED_TWICE,
  });
  return copyWith(copy, { checks: [...(definitionOf(copy).checks ?? []), readBack] });
});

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
