import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import { z } from "zod";
import { Catalogue } from "../dist/catalogue.js";
import { Channel } from "../dist/channel.js";
import { execute } from "../dist/execute.js";
import { StartSchema } from "../dist/protocol/host_pb.js";

/** Runs `run` as a try. `answer` gives the reply to each request. */
async function runTry(run, answer = () => ({})) {
  const ids = { dagId: "dag", taskId: "task" };
  const sent = [];
  const channel = new Channel(async (message) => {
    sent.push(message);
    if (message.case !== "request") return;
    await setImmediate();
    channel.receive({ id: message.value.id, kind: answer(channel) });
  });
  const catalogue = new Catalogue([{ options: ids, run, location: { file: "", line: 0 } }]);
  await execute(catalogue, create(StartSchema, { context: ids }), channel);
  return { sent, outcome: sent.at(-1).value.kind.value };
}

test("an XCom keeps its large integers, with or without a schema", async () => {
  const read = [];
  await runTry(
    async (_, { getXCom }) => void read.push(await getXCom("a"), await getXCom("a", { schema: z.array(z.int64()) })),
    () => ({ case: "value", value: Buffer.from("[1, 9007199254740993]") }),
  );
  assert.deepEqual(read, [
    [1, 9007199254740993n],
    [1n, 9007199254740993n],
  ]);
});

test("the outcome waits for a request that the handler did not await", async () => {
  let served = false;
  await runTry(
    (_, { setXCom }) => void setXCom("key", 1),
    () => {
      served = true;
      return {};
    },
  );
  assert.ok(served);
});

test("a context kept after its try sends nothing", async () => {
  let kept;
  const { sent } = await runTry((_, context) => {
    kept = context;
  });
  kept.log("late");
  await assert.rejects(kept.getVariable("late"), /the try has ended/);
  assert.equal(sent.length, 1);
});

test("a cancel rejects an open request with its reason", async () => {
  const { outcome } = await runTry(
    (_, { getVariable }) => getVariable("slow"),
    (channel) => channel.cancel("timed out"),
  );
  assert.equal(outcome.message, "AbortError: timed out");
});

test("a request with a key that is not text fails in the handler", async () => {
  const { outcome } = await runTry((_, { maskSecret }) => maskSecret(undefined));
  assert.equal(outcome.message, "TypeError: a secret must be a string, not undefined");
});

test("a traceback has the handler's frames and causes, but no SDK frames or error properties", async () => {
  const { outcome } = await runTry(
    async (_, { getVariable }) => {
      try {
        await getVariable("token");
      } catch (cause) {
        throw Object.assign(new Error("no token", { cause }), { password: "hunter2" });
      }
    },
    () => ({ case: "error", value: "sealed" }),
  );
  assert.match(outcome.traceback, /^Error: no token\n.*execute\.test\.js.*Caused by: Error: sealed\n.*execute\.test/s);
  assert.doesNotMatch(outcome.traceback, /dist\/|node:internal|hunter2/);
});

test("throwing something other than an error is a retryable failure", async () => {
  for (const thrown of [null, undefined, "text", Object.create(null)]) {
    const { outcome } = await runTry(() => Promise.reject(thrown));
    assert.match(outcome.message, /^the handler threw /);
    assert.equal(outcome.retryable, true);
  }
});
