/** Throw this to end the task as skipped. The message is the reason. */
export class SkipTask extends Error {
  override name = "SkipTask";
}

/** Throw this to fail the task at once, whatever retries it has left. */
export class FailTask extends Error {
  override name = "FailTask";
}

/** The SDK will not pass a value on. `parameters` are those whose arguments were at fault. */
export class Refusal extends FailTask {
  constructor(
    message: string,
    readonly parameters: string[] = [],
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
