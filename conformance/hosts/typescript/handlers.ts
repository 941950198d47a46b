// The handlers that ../../README.md lists.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { FailTask, SkipTask, serve, TaskFile, taskFile, taskHandler, taskTable } from "@task-coordinator/handler-sdk";
import { z } from "zod";

const dagId = "conformance";

const Scalars = z.object({ text: z.string(), count: z.int64(), ratio: z.number(), flag: z.boolean() });
const Item = z.object({ name: z.string(), price: z.number() });
const Order = z.object({ id: z.int64(), note: z.string().nullable(), items: z.array(Item) });
const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
});
const Integers = z.array(z.int64());
const MaybeText = z.string().nullable();
const Counts = z.record(z.int(), z.int64());
const Bytes = z.codec(z.base64(), z.instanceof(Buffer), {
  decode: (text) => Buffer.from(text, "base64"),
  encode: (bytes) => bytes.toString("base64"),
});
const Settings = z.object({ retryCount: z.int64(), limit: z.int64().nullish() });
const Percent = z.codec(z.number(), z.number(), { decode: (sent) => sent / 100, encode: (share) => share * 100 });
const Gauge = z.object({ level: z.number().transform((level) => level * 100) });
const Csv = taskFile("text/csv");
const Export = z.object({ parts: z.array(Csv) });
const Sales = taskTable({
  paid: "boolean",
  item_id: "integer",
  weight: "float | null",
  price: "decimal",
  "Shop name": "string",
  scan: "binary",
  day: "date",
  at: "timestamp",
  opens: "time",
  took: "duration",
  tags: "list",
  customer: "struct",
  other: "any | null",
});

taskHandler({ dagId, taskId: "noop" }, () => {});

taskHandler({ dagId, taskId: "scalars", args: Scalars.shape, returns: Scalars }, (scalars) => scalars);

taskHandler({ dagId, taskId: "echo_list", args: { values: Integers }, returns: Integers }, ({ values }) => values);

taskHandler({ dagId, taskId: "echo_order", args: { order: Order }, returns: Order }, ({ order }) => order);

taskHandler({ dagId, taskId: "echo_tree", args: { tree: Tree }, returns: Tree }, ({ tree }) => tree);

taskHandler({ dagId, taskId: "echo_any", args: { value: z.unknown() }, returns: z.unknown() }, ({ value }) => value);

taskHandler(
  { dagId, taskId: "echo_optional", args: { value: MaybeText.default("absent") }, returns: MaybeText },
  ({ value }) => value,
);

taskHandler(
  { dagId, taskId: "repeat", args: { text: z.string(), times: z.int() }, returns: z.string() },
  ({ text, times }) => text.repeat(times),
);

taskHandler({ dagId, taskId: "not_a_number", returns: Item }, () => ({ name: "tea", price: Number.NaN }));

taskHandler({ dagId, taskId: "fail", args: { message: z.string() } }, ({ message }) => {
  throw new Error(message);
});

taskHandler({ dagId, taskId: "fail_for_good", args: { message: z.string() } }, ({ message }) => {
  throw new FailTask(message);
});

taskHandler({ dagId, taskId: "skip", args: { message: z.string() } }, ({ message }) => {
  throw new SkipTask(message);
});

taskHandler({ dagId, taskId: "crash" }, () => process.exit(3));

taskHandler({ dagId, taskId: "log", args: { text: z.string(), times: z.int() } }, ({ text, times }, { log }) => {
  for (let count = 0; count < times; count++) log(text);
});

taskHandler({ dagId, taskId: "wait" }, async (_, { log, signal }) => {
  log("waiting");
  await once(signal, "abort");
});

taskHandler({ dagId, taskId: "start_child" }, async (_, { setXCom }) => {
  await setXCom("pid", spawn("sleep", ["600"]).pid);
  // Blocks the thread itself, as a long computation would.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
});

taskHandler(
  { dagId, taskId: "get_variables", args: { keys: z.array(z.string()) }, returns: z.array(MaybeText) },
  ({ keys }, { getVariable }) => Promise.all(keys.map(async (key) => (await getVariable(key)) ?? null)),
);

taskHandler({ dagId, taskId: "get_connection", args: { conn_id: z.string() } }, async ({ conn_id }, context) => {
  const connection = await context.getConnection(conn_id);
  if (!connection) return null;
  const { connId, connType, ...parts } = connection;
  return withNulls({ conn_id: connId, conn_type: connType, ...parts });
});

taskHandler(
  { dagId, taskId: "get_xcom", args: { producer: z.string(), key: z.string(), index: z.int().nullable() } },
  ({ producer, key, index }, { getXCom }) => getXCom(producer, { key, mapIndex: index ?? undefined }),
);

taskHandler(
  { dagId, taskId: "set_xcom", args: { key: z.string(), value: z.unknown() } },
  ({ key, value }, { setXCom }) => setXCom(key, value),
);

taskHandler({ dagId, taskId: "mask", args: { secret: z.string() } }, async ({ secret }, context) => {
  await context.maskSecret(secret);
  context.log(secret);
});

taskHandler({ dagId, taskId: "context" }, (_, context) =>
  withNulls({
    dag_id: context.dagId,
    task_id: context.taskId,
    run_id: context.runId,
    map_index: context.mapIndex,
    try_number: context.tryNumber,
    retries: context.retries,
    logical_date: secondsOf(context.logicalDate),
    ds: context.ds,
    data_interval_start: secondsOf(context.dataIntervalStart),
    data_interval_end: secondsOf(context.dataIntervalEnd),
    params: context.params,
    conf: context.conf,
  }),
);

taskHandler({ dagId, taskId: "traceparent", returns: MaybeText }, (_, { traceparent }) => traceparent ?? null);

/** Greets someone in any Dag. */
taskHandler(
  { name: "greet", args: { who: z.string() }, returns: z.string() },
  ({ who }, context) => `${context.dagId}.${context.taskId}: ${who}`,
);

taskHandler({ dagId, taskId: "greet", returns: z.string() }, () => "exact");

taskHandler({ dagId, taskId: "echo_counts", args: { counts: Counts }, returns: Counts }, ({ counts }) => counts);

taskHandler({ dagId, taskId: "reverse_bytes", args: { data: Bytes }, returns: z.invertCodec(Bytes) }, ({ data }) =>
  data.reverse(),
);

taskHandler(
  { dagId, taskId: "echo_settings", args: { settings: Settings }, returns: Settings },
  ({ settings }) => settings,
);

taskHandler(
  {
    dagId,
    taskId: "halve",
    args: { share: Percent },
    returns: z.object({ share: z.invertCodec(Percent), fraction: z.number() }),
  },
  ({ share }) => ({ share: share / 2, fraction: share / 2 }),
);

taskHandler({ dagId, taskId: "echo_gauge", args: { gauge: Gauge }, returns: Gauge }, ({ gauge }) => gauge);

taskHandler(
  { dagId, taskId: "write_file", args: { name: z.string(), text: z.string() }, returns: Csv },
  async ({ name, text }, { fileFolder }) => {
    const file = new TaskFile(join(fileFolder(), name));
    await writeFile(file.path, text);
    return file;
  },
);

taskHandler({ dagId, taskId: "read_file", args: { file: Csv }, returns: z.string() }, ({ file }) =>
  readFile(file.path, "utf8"),
);

taskHandler({ dagId, taskId: "echo_export", args: { export: Export }, returns: Export }, (args) => args.export);

taskHandler({ dagId, taskId: "export_paths", args: { paths: z.array(z.string()) }, returns: Export }, ({ paths }) => ({
  parts: paths.map((path) => new TaskFile(path)),
}));

taskHandler({ dagId, taskId: "publish_file", args: { path: z.string() } }, ({ path }, { setXCom }) =>
  setXCom("file", new TaskFile(path)),
);

taskHandler({ dagId, taskId: "echo_table", args: { sales: Sales }, returns: Sales }, ({ sales }) => sales);

taskHandler({ dagId, taskId: "twice" }, () => {});
taskHandler({ dagId, taskId: "twice" }, () => {});

taskHandler({ dagId, taskId: "refused", args: { seen: z.set(z.string()) } }, () => {});

taskHandler({ name: "refused_by_name", args: { seen: z.set(z.string()) } }, () => {});

function secondsOf(instant: Date | undefined): number | undefined {
  return instant && Math.floor(instant.getTime() / 1000);
}

function withNulls(record: object): object {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, value ?? null]));
}

serve();
