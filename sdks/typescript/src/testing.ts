// Gives a handler its context in a unit test, with no coordinator.
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { Channel } from "./channel.js";
import type { Connection, Context } from "./context.js";
import { decodeJson, encodeJson } from "./json.js";
import {
  ContextSchema,
  type Context as Facts,
  type GetXCom,
  ReplySchema,
  type Request,
  RequestSchema,
} from "./protocol/host_pb.js";
import { createContext } from "./try-context.js";
import { TryFiles } from "./try-files.js";

type Values = Readonly<Record<string, unknown>>;
type Answer = NonNullable<MessageInitShape<typeof ReplySchema>["kind"]>;

/** What a handler finds in its context. */
export interface TestOptions {
  /** The three ids are "test" by default. */
  readonly dagId?: string;
  readonly taskId?: string;
  readonly runId?: string;
  readonly mapIndex?: number;
  /** 1 by default. The try is the task's last. */
  readonly tryNumber?: number;
  /** The present by default. */
  readonly logicalDate?: Date;
  /** By default it starts and ends at the logical date. */
  readonly dataInterval?: readonly [start: Date, end: Date];
  readonly params?: Values;
  readonly conf?: Values;
  readonly traceparent?: string;
  /** A variable that is not a string is stored as JSON. */
  readonly variables?: Values;
  readonly connections?: readonly (Pick<Connection, "connId"> & Partial<Connection>)[];
  /** Other tasks' values, by task id and key. For a mapped task, give an array. */
  readonly xcoms?: Readonly<Record<string, Values>>;
}

export interface TestContext extends Context {
  /** The XComs that the handler wrote, by key, after a trip through JSON. */
  readonly written: Record<string, unknown>;
  /** What it passed to `log`, one entry for each call. */
  readonly logs: string[];
  /** Aborts `signal`, as a timeout does. */
  cancel(reason?: string): void;
}

const NOTHING: Answer = { case: undefined };
const FILES = path.join(tmpdir(), `task-files-${randomUUID()}`);
process.once("exit", () => rmSync(FILES, { recursive: true, force: true }));

/** A context to call a handler with. Its files are removed when the process exits. */
export function testContext(options: TestOptions = {}): TestContext {
  const facts = factsOf(options);
  const written: Record<string, unknown> = {};
  const logs: string[] = [];

  function xcom({ taskId, key, mapIndex = -1 }: GetXCom): unknown {
    const given = own(own(options.xcoms, taskId), key);
    if (taskId === facts.taskId) return Object.hasOwn(written, key) ? written[key] : given;
    if (mapIndex < 0) return given;
    return Array.isArray(given) ? given[mapIndex] : undefined;
  }

  function answer({ kind }: Request): Answer {
    switch (kind.case) {
      case "getVariable":
        return variableAnswer(own(options.variables, kind.value));
      case "getConnection":
        return connectionAnswer(options.connections?.find(({ connId }) => connId === kind.value));
      case "getXcom": {
        const value = xcom(kind.value);
        return value === undefined ? NOTHING : { case: "value", value: encodeJson(value, "an XCom") };
      }
      case "setXcom":
        written[kind.value.key] = decodeJson(kind.value.value);
        return NOTHING;
      default:
        return NOTHING;
    }
  }

  const channel = new Channel((message) => {
    if (message.case === "log") logs.push(message.value.slice(0, -"\n".length));
    if (message.case !== "request") return;
    const request = create(RequestSchema, message.value);
    channel.receive(create(ReplySchema, { id: request.id, kind: answer(request) }));
  });
  const context = createContext(facts, channel, { maxBytes: 0, files: new TryFiles(path.join(FILES, randomUUID())) });
  return { ...context, written, logs, cancel: (reason = "") => channel.cancel(reason) };
}

function factsOf(options: TestOptions): Facts {
  const { dagId = "test", taskId = "test", runId = "test", mapIndex = -1, tryNumber = 1, traceparent = "" } = options;
  const { logicalDate = new Date(), dataInterval = [logicalDate, logicalDate], params, conf = {} } = options;
  return create(ContextSchema, {
    dagId,
    taskId,
    runId,
    mapIndex,
    tryNumber,
    retries: tryNumber - 1,
    logicalDate: logicalDate.toISOString(),
    dataIntervalStart: dataInterval[0].toISOString(),
    dataIntervalEnd: dataInterval[1].toISOString(),
    params: encodeJson({ ...params, ...conf }, "`params` or `conf`"),
    conf: encodeJson(conf, "`conf`"),
    traceparent,
  });
}

function variableAnswer(value: unknown): Answer {
  if (value === undefined || value === null) return NOTHING;
  return { case: "variable", value: typeof value === "string" ? value : String(encodeJson(value, "a variable")) };
}

function connectionAnswer(connection: Partial<Connection> | undefined): Answer {
  if (!connection) return NOTHING;
  return { case: "connection", value: { ...connection, extra: encodeJson(connection.extra ?? {}, "`extra`") } };
}

function own<T>(record: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}
