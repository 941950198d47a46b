import { readFileSync } from "node:fs";
import type { SourceLocation } from "./stack.js";

/** The JSDoc comment that ends just above a line. Empty if there is none, or the source was not shipped. */
export function documentationAt({ file, line }: SourceLocation): string {
  let above: string;
  try {
    above = readFileSync(file, "utf8")
      .split(/\r?\n/, Math.max(line - 1, 0))
      .join("\n")
      .trimEnd();
  } catch {
    return "";
  }
  const start = above.lastIndexOf("/**");
  if (start === -1 || !above.endsWith("*/") || above.indexOf("*/", start) !== above.length - 2) return "";
  return above
    .slice(start + "/**".length, -"*/".length)
    .replace(/^[ \t]*\* ?/gm, "")
    .trim();
}
