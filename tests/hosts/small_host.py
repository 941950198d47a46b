"""A host that takes one try at a time, as those of other languages do. Files in its folder steer it.

Each handler is named by a line of `handlers`, after which its parameters may follow. With `refuse`, it does not start.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol import host_pb2_grpc


class Host:
    def Describe(self, request, call):
        handlers = [
            pb.Handler(dag_id="d", task_id=name, parameters=[pb.Parameter(name=each) for each in parameters])
            for name, *parameters in map(str.split, Path("handlers").read_text().splitlines())
        ]
        return pb.DescribeResponse(protocol_version=1, language="small", handlers=handlers)

    def Execute(self, requests, call):
        task_id = next(requests).start.context.task_id
        if task_id == "close_the_door":
            Path("refuse").touch()
        elif task_id == "crash_and_change":
            Path("handlers").write_text("crash_and_change\nafter renamed")
            os._exit(1)
        elif task_id.startswith("wait"):
            while not Path("refused").exists():
                time.sleep(0.02)
        yield pb.ExecuteResponse(outcome=pb.Outcome(success=pb.Success(value=b"%d" % os.getpid())))


if __name__ == "__main__":
    if Path("refuse").exists():
        Path("refused").touch()
        sys.exit("there is no licence for a second process")
    server = grpc.server(ThreadPoolExecutor(2))
    host_pb2_grpc.add_HostServicer_to_server(Host(), server)
    server.add_insecure_port(f"unix:{os.environ['TASK_COORDINATOR_SOCKET']}")
    server.start()
    sys.stdin.read()
