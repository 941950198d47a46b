// Both functions read the text of a stack, because that is where Node applies source maps.
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";

export interface SourceLocation {
  readonly file: string;
  readonly line: number;
}

const FRAME = /^ {4}at (?:.*? \((?<named>.+):(?<namedLine>\d+):\d+\)|(?:async )?(?<bare>.+):(?<bareLine>\d+):\d+)$/;
const SDK_FOLDER = fileURLToPath(new URL(".", import.meta.url));
const MAX_CAUSES = 10;

function parseFrame(text: string): SourceLocation | undefined {
  const groups = FRAME.exec(text)?.groups;
  const place = groups?.named ?? groups?.bare;
  if (place === undefined) return undefined;
  const file = place.startsWith("file:///") ? fileURLToPath(place) : place;
  return { file, line: Number(groups?.namedLine ?? groups?.bareLine) };
}

/** Where the running call to `callee` is written. */
export function callerOf(callee: (...args: never[]) => unknown): SourceLocation {
  const holder: { stack?: string } = {};
  Error.captureStackTrace(holder, callee);
  const frames = String(holder.stack).split("\n").map(parseFrame);
  return frames.find((frame) => frame !== undefined) ?? { file: "", line: 0 };
}

/** The stacks of `error` and its causes, without the frames of the SDK and of Node. */
export function tracebackOf(error: unknown): string {
  const stacks: string[] = [];
  // An error's other properties are left out: those of HTTP clients hold credentials.
  for (let link = error; link !== undefined && stacks.length < MAX_CAUSES; link = (link as Error)?.cause) {
    stacks.push(link instanceof Error ? String(link.stack ?? link) : inspect(link, { depth: 0 }));
  }
  return stacks
    .join("\nCaused by: ")
    .split("\n")
    .filter((text) => {
      const file = parseFrame(text)?.file ?? "";
      return !file.startsWith(SDK_FOLDER) && !file.startsWith("node:");
    })
    .join("\n");
}
