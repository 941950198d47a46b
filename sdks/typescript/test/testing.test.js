import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { TaskFile, taskFile } from "@task-coordinator/handler-sdk";
import { testContext } from "@task-coordinator/handler-sdk/testing";
import { z } from "zod";

test("the try has defaults, and conf overrides params", () => {
  const logicalDate = new Date("2024-03-01T12:00:00Z");
  const context = testContext({ logicalDate, params: { top: 1, region: "us" }, conf: { region: "eu" } });
  const { dagId, mapIndex, tryNumber, ds, dataIntervalEnd, params, traceparent } = context;
  assert.deepEqual(
    [dagId, mapIndex, tryNumber, ds, dataIntervalEnd, params, traceparent],
    ["test", -1, 1, "2024-03-01", logicalDate, { top: 1, region: "eu" }, undefined],
  );
});

test("requests are answered from the options", async () => {
  const { getVariable, getConnection, getXCom } = testContext({
    variables: { region: "eu", limits: [1] },
    connections: [{ connId: "warehouse", port: 5432 }],
    xcoms: { count: { return_value: [4, 5] } },
  });
  assert.deepEqual(await Promise.all(["region", "limits", "toString"].map(getVariable)), ["eu", "[1]", undefined]);
  const { port, host, extra } = await getConnection("warehouse");
  assert.deepEqual([port, host, extra, await getConnection("absent")], [5432, undefined, {}, undefined]);
  assert.deepEqual(await getXCom("count", { schema: z.array(z.int64()) }), [4n, 5n]);
  assert.deepEqual([await getXCom("count", { mapIndex: 1 }), await getXCom("count", { mapIndex: 2 })], [5, undefined]);
});

test("what the handler writes is checked and kept", async () => {
  const context = testContext();
  context.log("%d rows", 12);
  await context.setXCom("at", new Date(0));
  await assert.rejects(context.setXCom("bad", Number.NaN), /not JSON/);
  assert.deepEqual([context.logs, context.written], [["12 rows"], { at: "1970-01-01T00:00:00.000Z" }]);

  const report = new TaskFile(path.join(context.fileFolder(), "report"), "text/plain");
  fs.writeFileSync(report.path, "");
  await context.setXCom("report", report);
  assert.deepEqual(await context.getXCom("test", { key: "report", schema: taskFile() }), report);
});

test("a test can cancel the try", async () => {
  const context = testContext();
  context.cancel("timed out");
  await assert.rejects(context.getVariable("any"), /timed out/);
});
