import { existsSync, readFileSync } from "node:fs";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { messageOf, Refusal } from "./errors.js";
import { Handler } from "./handler.js";
import type { DescribeResponseSchema, HandlerSchema, LoadErrorSchema } from "./protocol/host_pb.js";
import type { Registration } from "./registry.js";

export type Description = MessageInitShape<typeof DescribeResponseSchema>;

const PROTOCOL_VERSION = 1;

/** The handlers that a host serves, and its answer to `Describe`. */
export class Catalogue {
  readonly description: Description;
  readonly #handlers: Handler[] = [];

  constructor(registrations: readonly Registration[]) {
    const handlers: MessageInitShape<typeof HandlerSchema>[] = [];
    const loadErrors: MessageInitShape<typeof LoadErrorSchema>[] = [];
    const notices: string[] = [];
    for (const registration of registrations) {
      try {
        const handler = new Handler(registration);
        handlers.push(handler.describe((notice) => notices.push(notice)));
        this.#handlers.push(handler);
      } catch (error) {
        const { dagId = "", taskId = "", name = "" } = registration.options;
        const id = { dagId: String(dagId), taskId: String(taskId), handlerName: String(name) };
        loadErrors.push({ ...id, location: registration.location, message: messageOf(error) });
      }
    }
    if (!process.sourceMapsEnabled && registrations.some(({ location }) => existsSync(`${location.file}.map`))) {
      notices.push("locations are in compiled code: start node with --enable-source-maps");
    }
    const { name, version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
    this.description = {
      protocolVersion: PROTOCOL_VERSION,
      language: "typescript",
      sdk: `${name} ${version}`,
      handlers,
      loadErrors,
      notices,
    };
  }

  /** A name, if there is one, selects the handler instead of the two ids. */
  find(dagId: string, taskId: string, name = ""): Handler {
    const [handler, another] = this.#handlers.filter(({ id }) =>
      name ? id.handlerName === name : !id.handlerName && id.dagId === dagId && id.taskId === taskId,
    );
    if (handler && !another) return handler;
    const count = handler ? "more than one handler" : "no handler";
    const wanted = name ? `named \`${name}\`` : `for task \`${taskId}\` of Dag \`${dagId}\``;
    throw new Refusal(`this host has ${count} ${wanted}`);
  }
}
