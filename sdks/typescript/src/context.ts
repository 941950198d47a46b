import type { Output, Schema } from "./schema.js";

/** An Airflow connection. The parts that it lacks are undefined. */
export interface Connection {
  readonly connId: string;
  readonly connType: string | undefined;
  readonly host: string | undefined;
  readonly schema: string | undefined;
  readonly login: string | undefined;
  readonly password: string | undefined;
  readonly port: number | undefined;
  readonly extra: Record<string, unknown>;
}

export interface XComOptions<S extends Schema = Schema> {
  /** By default "return_value", the task's result. */
  readonly key?: string | undefined;
  /** One instance of a mapped task. Without it, a mapped task's values come as an array. */
  readonly mapIndex?: number | undefined;
  /** Decodes and checks the value, as for an argument. */
  readonly schema?: S | undefined;
}

/** The facts of one try, and its way to reach the coordinator. It may be destructured. */
export interface Context {
  readonly dagId: string;
  readonly taskId: string;
  readonly runId: string;
  /** The instance of a mapped task, or -1. */
  readonly mapIndex: number;
  /** Counted from 1. */
  readonly tryNumber: number;
  /** How many more tries than the first the task is allowed. */
  readonly retries: number;
  readonly logicalDate: Date | undefined;
  /** The logical date in UTC, as YYYY-MM-DD. */
  readonly ds: string | undefined;
  readonly dataIntervalStart: Date | undefined;
  readonly dataIntervalEnd: Date | undefined;
  /** The Dag's and the task's params, overridden by `conf`. */
  readonly params: Record<string, unknown>;
  /** What the run was started with. */
  readonly conf: Record<string, unknown>;
  /** The W3C trace context of the task's span, or undefined if it is not traced. */
  readonly traceparent: string | undefined;
  /** Aborted when the try times out or the run is interrupted. */
  readonly signal: AbortSignal;

  /** The try's own folder. A file that is written there can be sent without a copy. */
  fileFolder(): string;
  /** Adds a line to the task's log. The values are formatted as by `console.log`. */
  log(...values: unknown[]): void;
  /** Undefined if there is no such variable. */
  getVariable(key: string): Promise<string | undefined>;
  /** Undefined if there is no such connection. */
  getConnection(connId: string): Promise<Connection | undefined>;
  /** Reads an XCom of a task in this run. Undefined if there is none. */
  getXCom<S extends Schema = Schema>(taskId: string, options?: XComOptions<S>): Promise<Output<S> | undefined>;
  /** Writes an XCom of this task. */
  setXCom(key: string, value: unknown): Promise<void>;
  /** Once this resolves, `secret` is hidden in logs and errors. */
  maskSecret(secret: string): Promise<void>;
}
