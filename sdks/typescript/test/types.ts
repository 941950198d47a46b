// Never run: scripts/lint compiles it, to check what the public API promises about types.
import { type Context, TaskFile, taskFile, taskHandler } from "@task-coordinator/handler-sdk";
import { testContext } from "@task-coordinator/handler-sdk/testing";
import { z } from "zod";
import { z as oldest } from "zod-oldest";

const ids = { dagId: "dag", taskId: "task" };
const context: Context = testContext();

const double = taskHandler({ ...ids, args: { id: z.int64() }, returns: z.int64() }, ({ id }) => id * 2n);
double({ id: 1n }) satisfies bigint;

taskHandler({ ...ids, args: { top: oldest.int().default(3) }, returns: oldest.int() }, async ({ top }) => top + 1);

taskHandler({ ...ids, returns: z.object({ state: z.enum(["open", "closed"]) }) }, () => ({ state: "open" }));
taskHandler({ ...ids, returns: z.tuple([z.literal(1), z.string()]) }, async () => [1, "a"]);

// @ts-expect-error The result does not fit `returns`.
taskHandler({ ...ids, returns: z.string() }, () => 1);

// @ts-expect-error There is no such parameter.
taskHandler({ ...ids, args: { region: z.string() } }, ({ regoin }) => regoin);

// @ts-expect-error A handler without `args` has no parameters.
taskHandler(ids, ({ region }) => region);

// @ts-expect-error `args` holds schemas.
taskHandler({ ...ids, args: { region: "string" } }, () => {});

(await context.getXCom("task", { schema: z.int64() })) satisfies bigint | undefined;

// @ts-expect-error Without a schema, the value is unknown.
(await context.getXCom("task")) satisfies string | undefined;

taskHandler({ name: "send", args: { to: z.string() }, returns: z.int() }, ({ to }) => to.length);

// @ts-expect-error A named handler has no Dag.
taskHandler({ name: "send", dagId: "dag" }, () => {});

taskHandler(
  { ...ids, args: { rows: z.array(taskFile()) }, returns: taskFile() },
  ({ rows }) => rows[0] ?? new TaskFile(""),
);
taskHandler({ ...ids, args: { report: oldest.object({ rows: taskFile() }) } }, ({ report }) => report.rows.path);

// @ts-expect-error A path is not a file.
taskHandler({ ...ids, returns: taskFile() }, () => "rows.csv");
