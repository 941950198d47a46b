import { format } from "node:util";
import type { Channel } from "./channel.js";
import type { Context, XComOptions } from "./context.js";
import { fromJson } from "./from-json.js";
import { type Destination, decodeJson, encodeJson } from "./json.js";
import type { Context as Facts } from "./protocol/host_pb.js";
import { check, isSchema, type Schema } from "./schema.js";
import type { TryFiles } from "./try-files.js";

export function createContext(facts: Facts, channel: Channel, destination: Destination & { files: TryFiles }): Context {
  const { dagId, taskId, runId, mapIndex, tryNumber, retries } = facts;
  const logicalDate = instantOf(facts.logicalDate);
  return {
    dagId,
    taskId,
    runId,
    mapIndex,
    tryNumber,
    retries,
    logicalDate,
    ds: logicalDate?.toISOString().slice(0, 10),
    dataIntervalStart: instantOf(facts.dataIntervalStart),
    dataIntervalEnd: instantOf(facts.dataIntervalEnd),
    params: objectOf(facts.params),
    conf: objectOf(facts.conf),
    traceparent: facts.traceparent || undefined,
    signal: channel.signal,

    fileFolder() {
      return destination.files.folder();
    },

    log(...values) {
      channel.log(`${format(...values)}\n`);
    },

    async getVariable(key) {
      const answer = await channel.request({ case: "getVariable", value: requireText(key, "a variable's key") });
      return answer.case === "variable" ? answer.value : undefined;
    },

    async getConnection(id) {
      const answer = await channel.request({ case: "getConnection", value: requireText(id, "a connection's id") });
      if (answer.case !== "connection") return undefined;
      const { connId, connType, host, schema, login, password, port, extra } = answer.value;
      return { connId, connType, host, schema, login, password, port, extra: objectOf(extra) };
    },

    async getXCom<S extends Schema>(producer: string, options: XComOptions<S> = {}) {
      const { key = "return_value", mapIndex, schema } = options;
      if (mapIndex !== undefined && (typeof mapIndex !== "number" || mapIndex !== (mapIndex | 0))) {
        throw new TypeError("`mapIndex` must be a 32-bit integer");
      }
      if (schema !== undefined && !isSchema(schema)) throw new TypeError("`schema` must be a zod 4 schema");
      const wanted = { taskId: requireText(producer, "a task's id"), key: requireText(key, "an XCom's key"), mapIndex };
      const answer = await channel.request({ case: "getXcom", value: wanted });
      if (answer.case !== "value") return undefined;
      destination.files.noteGiven(answer.value);
      const value = decodeJson(answer.value);
      return schema ? check(fromJson(schema), value, `XCom \`${key}\` of \`${producer}\``) : value;
    },

    async setXCom(key, value) {
      const text = encodeJson(value, `XCom \`${requireText(key, "an XCom's key")}\``, destination);
      await channel.request({ case: "setXcom", value: { key, value: text } });
    },

    async maskSecret(secret) {
      await channel.request({ case: "maskSecret", value: requireText(secret, "a secret") });
    },
  };
}

/** Caught here, the mistake is thrown at the handler's line and not on the thread that encodes it. */
function requireText(value: unknown, subject: string): string {
  if (typeof value === "string") return value;
  throw new TypeError(`${subject} must be a string, not ${value === null ? "null" : typeof value}`);
}

function instantOf(text: string): Date | undefined {
  return text === "" ? undefined : new Date(text);
}

function objectOf(text: Uint8Array): Record<string, unknown> {
  return text.length === 0 ? {} : (decodeJson(text) as Record<string, unknown>);
}
