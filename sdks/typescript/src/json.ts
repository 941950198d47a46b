// JSON that keeps integers whole. One beyond the safe range of a number is a bigint.
import { randomUUID } from "node:crypto";
import { core } from "zod";
import { messageOf, Refusal } from "./errors.js";
import { TaskFile } from "./file.js";

/** The fewest digits with which an integer can be unsafe. */
const LONG_DIGITS = /\d{16}/;
/** Starts a string that stands in for an integer. It is random so that no real string does. */
const MARK = randomUUID();
const MAX_DEPTH = 1000;

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function decodeJson(bytes: Uint8Array): unknown {
  const text = utf8.decode(bytes);
  // The native parser is many times faster than one in JavaScript, so it still does the parsing.
  const marked = LONG_DIGITS.test(text) ? markUnsafeIntegers(text) : undefined;
  return marked === undefined ? JSON.parse(text) : restoreIntegers(JSON.parse(marked));
}

function markUnsafeIntegers(text: string): string | undefined {
  // A quote, or a long integer that is neither part of a float nor (wrongly) an object's key.
  const token = /"|(?<![\d.eE+-])-?[1-9]\d{15,}(?![\d.eE]|\s*:)/g;
  let marked = "";
  let copied = 0;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    if (match[0] === '"') {
      token.lastIndex = endOfString(text, match.index);
    } else if (!Number.isSafeInteger(Number(match[0]))) {
      marked += `${text.slice(copied, match.index)}"${MARK}${match[0]}"`;
      copied = token.lastIndex;
    }
  }
  return copied === 0 ? undefined : marked + text.slice(copied);
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

function restoreIntegers(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value;
  if (Array.isArray(value)) return value.map(restoreIntegers);
  if (typeof value === "object" && value !== null) {
    const record = value as Record<string, unknown>;
    for (const key of Object.keys(record)) record[key] = restoreIntegers(record[key]);
  }
  return value;
}

/** What a try's results and XComs must meet. */
export interface Destination {
  /** Zero sets no limit. */
  readonly maxBytes: number;
  readonly files?: { keep(path: string): string };
}

/**
 * Refuses what `JSON.stringify` would silently change: NaN, a Map, a hole in an array.
 * `subject` names the value in errors.
 */
export function encodeJson(
  root: unknown,
  subject: string,
  { maxBytes, files }: Destination = { maxBytes: 0 },
): Uint8Array {
  const path: PropertyKey[] = [];

  function place(): string {
    return path.length > 0 ? ` at ${core.toDotPath(path)}` : "";
  }

  function refuse(what: string): never {
    throw new Refusal(`${subject} is not JSON: it has ${what}${place()}`);
  }

  function write(value: unknown): string {
    switch (typeof value) {
      case "string":
        return JSON.stringify(value);
      case "boolean":
      case "bigint":
        return String(value);
      case "number":
        if (!Number.isFinite(value)) refuse(String(value));
        // Plain digits would pass, in other languages, for an exact integer.
        return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
      case "object":
        return value === null ? "null" : writeObject(value);
      default:
        return refuse(value === undefined ? "undefined" : `a ${typeof value}`);
    }
  }

  function writeAt(key: PropertyKey, value: unknown): string {
    if (path.push(key) > MAX_DEPTH) {
      throw new Refusal(`${subject} is not JSON: it contains itself, or is nested over ${MAX_DEPTH} deep`);
    }
    const text = write(value);
    path.pop();
    return text;
  }

  function writeFile(file: TaskFile): string {
    try {
      return JSON.stringify({ $file: files?.keep(file.path) ?? file.path, media_type: file.mediaType });
    } catch (error) {
      throw new Refusal(`${subject} has a file${place()} that cannot be sent: ${messageOf(error)}`);
    }
  }

  function writeObject(value: object): string {
    const parts: string[] = [];
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) parts.push(writeAt(index, value[index]));
      return `[${parts.join(",")}]`;
    }
    if (value instanceof TaskFile) return writeFile(value);
    if (value instanceof Date && Number.isNaN(value.getTime())) refuse("an invalid Date");
    if (ArrayBuffer.isView(value)) refuse("binary data");
    const record = value as Record<string, unknown>;
    if (typeof record.toJSON === "function") return write(record.toJSON());
    const tag = Object.prototype.toString.call(value);
    if (tag !== "[object Object]") refuse(`an instance of ${tag.slice("[object ".length, -1)}`);
    for (const key of Object.keys(record)) {
      const field = record[key];
      if (field !== undefined) parts.push(`${JSON.stringify(key)}:${writeAt(key, field)}`);
    }
    return `{${parts.join(",")}}`;
  }

  const bytes = Buffer.from(write(root ?? null));
  if (maxBytes > 0 && bytes.length > maxBytes) {
    throw new Refusal(`${subject} is ${bytes.length} bytes, over the limit of ${maxBytes} (max_value_bytes)`);
  }
  return bytes;
}
