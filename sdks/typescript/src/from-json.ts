// JSON has one kind of number and no dates, so only the schema can tell whether 7 is 7 or 7n.
import { z } from "zod";
import { keepingKeys } from "./dropped-keys.js";
import { fileOfReference, isFileSchema } from "./file.js";
import { after, rewriter } from "./rewrite.js";
import { definitionOf } from "./schema.js";

type Conversion = (value: unknown, payload: z.core.ParsePayload) => unknown;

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

/** A copy of a schema that takes what `decodeJson` gives, and is otherwise just as strict. */
export const fromJson = rewriter((copy, original) => {
  const decode = isFileSchema(original) ? fileOfReference : CONVERSIONS[definitionOf(original).type];
  return decode ? after(decode, copy) : keepingKeys(copy, original);
});
