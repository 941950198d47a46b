import fs from "node:fs";
import path from "node:path";
import { decodeJson } from "./json.js";

/** Knows which files a try may pass on: those in its folder, and those that it was given. */
export class TryFiles {
  readonly #folder: string;
  readonly #given = new Set<unknown>();
  readonly #unread: Uint8Array[] = [];

  /** `folder` is empty if files cannot be passed on. */
  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Makes the try's folder, and returns its path. */
  folder(): string {
    if (!this.#folder) throw new Error("files cannot be passed on, because the coordinator has no place to keep them");
    fs.mkdirSync(this.#folder, { recursive: true });
    return this.#folder;
  }

  /** Remembers the files in an argument or a reply. The text is parsed only if a file is sent. */
  noteGiven(text: Uint8Array): void {
    if (Buffer.from(text.buffer, text.byteOffset, text.length).includes('"$file"')) this.#unread.push(text);
  }

  /** Returns a path by which the coordinator accepts the file, copying it if need be. */
  keep(file: string): string {
    if (!fs.statSync(file).isFile()) throw new Error(`${file} is not a regular file`);
    for (const text of this.#unread.splice(0)) this.#collect(decodeJson(text));
    if (this.#given.has(file)) return file;
    const folder = this.folder();
    const name = path.basename(file);
    const relative = path.relative(fs.realpathSync(folder), fs.realpathSync(file));
    if (!relative.startsWith(`..${path.sep}`) && path.basename(relative) === name) return path.join(folder, relative);
    // Each copy gets a folder of its own, since two files may have one name.
    const copy = path.join(fs.mkdtempSync(path.join(folder, "copy-")), name);
    fs.copyFileSync(file, copy, fs.constants.COPYFILE_FICLONE);
    return copy;
  }

  #collect(value: unknown): void {
    if (typeof value !== "object" || value === null) return;
    if ("$file" in value) this.#given.add(value.$file);
    for (const member of Object.values(value)) this.#collect(member);
  }
}
