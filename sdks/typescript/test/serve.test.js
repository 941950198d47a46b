import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import grpc from "@grpc/grpc-js";
import { Host } from "../dist/protocol/host_pb.js";

const HOST = path.join(import.meta.dirname, "host.js");
const options = { timeout: 30_000 };

function startHost(t, name = "host.sock", nodeOptions = []) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "host-"));
  const socket = path.join(folder, name);
  const host = spawn(process.execPath, [...nodeOptions, HOST], {
    detached: true,
    env: { TASK_COORDINATOR_SOCKET: socket },
  });
  t.after(() => {
    host.kill("SIGKILL");
    fs.rmSync(folder, { recursive: true, force: true });
  });
  return { host, folder, socket };
}

function call(t, socket, method, ...rest) {
  const client = new grpc.Client(`unix:${socket}`, grpc.credentials.createInsecure(), {
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 20,
  });
  t.after(() => client.close());
  const route = [
    `/${Host.typeName}/${method.name}`,
    (message) => Buffer.from(toBinary(method.input, create(method.input, message))),
    (bytes) => fromBinary(method.output, bytes),
  ];
  const patient = new grpc.Metadata({ waitForReady: true });
  return method.methodKind === "unary"
    ? client.makeUnaryRequest(...route, {}, patient, ...rest)
    : client.makeBidiStreamRequest(...route, patient);
}

function firstLog(t, socket, taskId) {
  const stream = call(t, socket, Host.method.execute);
  stream.write({ kind: { case: "start", value: { context: { dagId: "dag", taskId } } } });
  return new Promise((resolve, reject) => {
    stream.on("data", ({ kind }) => resolve(Buffer.from(kind.value).toString())).on("error", reject);
  });
}

test("a handler is located at its call to taskHandler, and has the comment above it", options, async (t) => {
  const { socket } = startHost(t);
  const { handlers } = await new Promise((resolve, reject) =>
    call(t, socket, Host.method.describe, (error, answer) => (error ? reject(error) : resolve(answer))),
  );
  assert.deepEqual([handlers[0].location.file, handlers[0].location.line], [HOST, 10]);
  assert.deepEqual([handlers[0].documentation, handlers[1].documentation], ["Blocks its thread.\n\nFor ever.", ""]);
});

test("a handler that blocks its thread still logs, and still ends with the coordinator", options, async (t) => {
  const { host, folder, socket } = startHost(t);
  assert.match(await firstLog(t, socket, "block"), /^\d+\n$/);
  host.stdin.end();
  // The child holds the host's standard output, so this waits for both of them.
  await text(host.stdout);
  assert.equal(fs.existsSync(folder), false);
});

test("the line logged just before a crash arrives", options, async (t) => {
  const { host, socket } = startHost(t);
  const exit = once(host, "exit");
  assert.equal(await firstLog(t, socket, "crash"), "last words\n");
  assert.deepEqual(await exit, [3, null]);
});

test("a socket that cannot be made is explained", options, async (t) => {
  const { host } = startHost(t, "missing/host.sock");
  const exit = once(host, "exit");
  assert.match(await text(host.stderr), /The host cannot serve on .*missing\/host\.sock: /);
  assert.deepEqual(await exit, [1, null]);
});

test("a host that waits for a debugger serves once the debugger lets it go on", options, async (t) => {
  const { host, socket } = startHost(t, "host.sock", ["--inspect-brk=127.0.0.1:0"]);
  const [, address] = /ws:\/\/([\d.:]+)/.exec(await once(host.stderr, "data"));
  const client = spawn(process.execPath, ["inspect", address]);
  t.after(() => client.kill("SIGKILL"));
  client.stdout.on("data", (chunk) => String(chunk).includes("Break on start") && client.stdin.write("cont\n"));
  assert.equal(await firstLog(t, socket, "crash"), "last words\n");
});
