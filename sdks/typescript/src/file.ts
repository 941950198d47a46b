import { z } from "zod";
import type { Node } from "./rewrite.js";
import { definitionOf } from "./schema.js";

const UNKNOWN_TYPE = "application/octet-stream";
const TABLE_TYPE = "application/vnd.apache.arrow.file";
const COLUMN_TYPES = [
  "boolean",
  "integer",
  "float",
  "decimal",
  "string",
  "binary",
  "date",
  "timestamp",
  "time",
  "duration",
  "list",
  "struct",
  "any",
] as const;

/** The type of a table's column. With `| null`, it allows nulls. */
export type ColumnType = `${(typeof COLUMN_TYPES)[number]}${"" | " | null"}`;

interface Column {
  name: string;
  type: string;
  nullable: boolean;
}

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
const declaredColumns = new WeakMap<object, Column[]>();

/** The schema of a `TaskFile`. With a media type, such as "text/csv", the coordinator checks that too. */
export function taskFile(mediaType?: string): z.ZodCustom<TaskFile, TaskFile> {
  const fits = (value: unknown) => value instanceof TaskFile && mediaTypeFits(value.mediaType, mediaType ?? "*/*");
  declaredTypes.set(fits, mediaType);
  return z.custom<TaskFile>(fits, {
    error: ({ input }) =>
      input instanceof TaskFile ? `expected a file of type ${mediaType}, got ${input.mediaType}` : "expected a file",
  });
}

/**
 * The schema of a `TaskFile` that is a table in Arrow's IPC file format, with at least these columns.
 * The coordinator compares them on each edge, and with each file.
 */
export function taskTable(columns: Readonly<Record<string, ColumnType>>): z.ZodCustom<TaskFile, TaskFile> {
  const schema = taskFile(TABLE_TYPE);
  declaredColumns.set(schema._zod.def.fn, Object.entries(columns).map(columnOf));
  return schema;
}

function columnOf([name, declared]: [string, string]): Column {
  const type = String(declared).replace(/\s*\|\s*null$/, "");
  if (!COLUMN_TYPES.some((known) => known === type)) {
    throw new TypeError(`the column "${name}" has the type "${declared}": use one of ${COLUMN_TYPES.join(", ")}`);
  }
  return { name, type, nullable: type !== declared };
}

export function declaredColumnsOf(schema: Node): Column[] | undefined {
  return declaredColumns.get(Reflect.get(definitionOf(schema), "fn"));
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
