import { z } from "zod";
import type { Node } from "./rewrite.js";
import { definitionOf } from "./schema.js";

const UNKNOWN_TYPE = "application/octet-stream";

/**
 * A file that passes between tasks, alone or anywhere in a value. Its bytes never become JSON.
 * A handler must not change one that it is given.
 */
export class TaskFile {
  readonly path: string;
  /** If it is left out of a result, the type that `file()` declares is sent. */
  readonly mediaType: string;

  constructor(path: string, mediaType: string = UNKNOWN_TYPE) {
    if (typeof path !== "string" || typeof mediaType !== "string") {
      throw new TypeError("a file's path and media type must be strings");
    }
    this.path = path;
    this.mediaType = mediaType || UNKNOWN_TYPE;
  }
}

/** By the function that checks a file, which every copy of its schema shares. */
const declaredTypes = new WeakMap<object, string | undefined>();

/** The schema of a `TaskFile`. With a media type, such as "text/csv", the coordinator checks that too. */
export function taskFile(mediaType?: string): z.ZodCustom<TaskFile, TaskFile> {
  const fits = (value: unknown) => value instanceof TaskFile && mediaTypeFits(value.mediaType, mediaType ?? "*/*");
  declaredTypes.set(fits, mediaType);
  return z.custom<TaskFile>(fits, {
    error: ({ input }) =>
      input instanceof TaskFile ? `expected a file of type ${mediaType}, got ${input.mediaType}` : "expected a file",
  });
}

export function isFileSchema(schema: Node): boolean {
  return declaredTypes.has(Reflect.get(definitionOf(schema), "fn"));
}

export function declaredTypeOf(schema: Node): string | undefined {
  return declaredTypes.get(Reflect.get(definitionOf(schema), "fn"));
}

/** Leaves anything but a reference as it is, for the schema to refuse. */
export function fileOfReference(value: unknown): unknown {
  const { $file: path, media_type: mediaType } = Object(value);
  return typeof path === "string" && typeof mediaType === "string" ? new TaskFile(path, mediaType) : value;
}

export function withDeclaredType(value: unknown, schema: Node): unknown {
  const declared = declaredTypeOf(schema);
  if (!(value instanceof TaskFile) || value.mediaType !== UNKNOWN_TYPE || declared?.includes("*")) return value;
  return new TaskFile(value.path, declared);
}

function mediaTypeFits(actualType: string, declaredType: string): boolean {
  const [actual, declared] = [essenceOf(actualType), essenceOf(declaredType)];
  if (declared === "*/*" || declared === UNKNOWN_TYPE || actual === UNKNOWN_TYPE) return true;
  return declared.endsWith("/*") ? actual.startsWith(declared.slice(0, -1)) : actual === declared;
}

function essenceOf(mediaType: string): string {
  return mediaType.replace(/;.*/s, "").trim().toLowerCase();
}
