// The gRPC server, on a thread of its own. A handler that blocks the main thread cannot keep it
// from sending logs, nor from ending the host when the coordinator dies.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageInitShape,
  toBinary,
} from "@bufbuild/protobuf";
import grpc from "@grpc/grpc-js";
import type { Description } from "./catalogue.js";
import type { Outgoing } from "./channel.js";
import { exitWhenOrphaned } from "./orphan.js";
import { type ExecuteRequest, type ExecuteResponseSchema, Host } from "./protocol/host_pb.js";
import { ResponseStream } from "./response-stream.js";

export interface FrontSettings {
  readonly socket: string;
  readonly description: Description;
}
export type FromFront = { stream: number; kind: ExecuteRequest["kind"] };
export type ToFront = { stream: number; kind: Outgoing } | { flushed: Int32Array };

type ExecuteCall = grpc.ServerDuplexStream<ExecuteRequest, MessageInitShape<typeof ExecuteResponseSchema>>;

const { socket, description } = workerData as FrontSettings;
const mainThread = parentPort as MessagePort;
const streams = new Map<number, ResponseStream>();
let lastStream = 0;

function definitionOf(method: DescMethod): grpc.MethodDefinition<object, object> {
  const encoder = (schema: DescMessage) => (message: object) => {
    const bytes = toBinary(schema, create(schema, message as MessageInitShape<DescMessage>));
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  };
  const streaming = method.methodKind === "bidi_streaming";
  return {
    path: `/${Host.typeName}/${method.name}`,
    requestStream: streaming,
    responseStream: streaming,
    requestSerialize: encoder(method.input),
    requestDeserialize: (bytes) => fromBinary(method.input, bytes),
    responseSerialize: encoder(method.output),
    responseDeserialize: (bytes) => fromBinary(method.output, bytes),
  };
}

function execute(call: ExecuteCall): void {
  const stream = ++lastStream;
  const forward = (kind: FromFront["kind"]): void => mainThread.postMessage({ stream, kind });
  streams.set(stream, new ResponseStream(call));
  call.on("data", ({ kind }: ExecuteRequest) => forward(kind));
  call.on("cancelled", () => {
    if (!streams.delete(stream)) return;
    forward({ case: "cancel", value: { $typeName: "taskcoordinator.v1.Cancel", reason: "the stream was closed" } });
  });
}

mainThread.on("message", async (message: ToFront) => {
  if ("flushed" in message) {
    await Promise.all(Array.from(streams.values(), (responses) => responses.flush()));
    Atomics.store(message.flushed, 0, 1);
    Atomics.notify(message.flushed, 0);
    return;
  }
  streams.get(message.stream)?.send(message.kind);
  if (message.kind.case === "outcome") streams.delete(message.stream);
});

const server = new grpc.Server({
  "grpc.max_receive_message_length": -1,
  "grpc.max_send_message_length": -1,
  "grpc.enable_channelz": 0,
});
server.addService(
  { describe: definitionOf(Host.method.describe), execute: definitionOf(Host.method.execute) },
  { describe: (_call: unknown, answer: grpc.sendUnaryData<Description>) => answer(null, description), execute },
);
server.bindAsync(`unix:${socket}`, grpc.ServerCredentials.createInsecure(), (error) => {
  if (error) {
    // Thrown from here, it would be caught by grpc-js.
    process.nextTick(() => {
      throw error;
    });
  } else {
    exitWhenOrphaned(socket);
  }
});
