import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import type { Readable } from "node:stream";

/** When standard input closes, removes the socket and its folder, and ends the host with all it started. */
export function exitWhenOrphaned(socket: string): void {
  const exit = (): void => {
    attempt(() => fs.unlinkSync(socket));
    attempt(() => fs.rmdirSync(path.dirname(socket)));
    // A negative id is the group that this process leads. If it leads none, the group is not ours to end.
    for (const target of [...descendants(), -process.pid, process.pid]) {
      attempt(() => process.kill(target, "SIGKILL"));
    }
  };
  standardInput().on("end", exit).on("error", exit).resume();
}

/** On a worker thread, `process.stdin` is not the process's. */
function standardInput(): Readable {
  const stats = fs.fstatSync(0);
  return stats.isFIFO() || stats.isSocket()
    ? new net.Socket({ fd: 0, writable: false })
    : fs.createReadStream("", { fd: 0 });
}

/** Finds, on Linux, the children that the group misses: detached ones, or all if a launcher leads it. */
function descendants(): number[] {
  const parents = new Map<number, number>();
  for (const pid of attempt(() => fs.readdirSync("/proc").map(Number).filter(Number.isInteger)) ?? []) {
    const stat = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "latin1"));
    // The fields are "pid (name) state parent ...", and the name may hold spaces and brackets.
    if (stat) parents.set(pid, Number(stat.slice(stat.lastIndexOf(")")).split(" ")[2]));
  }
  const family = [process.pid];
  for (const member of family) {
    for (const [pid, parent] of parents) if (parent === member) family.push(pid);
  }
  return family.slice(1);
}

/** What is already gone must not stop the rest from going. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
