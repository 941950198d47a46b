"""Plays an editor's part in the Debug Adapter Protocol, against the real debugpy."""

import contextlib
import itertools
import json
import queue
import socket
import subprocess
import sys
import threading

from tests.project import TIME_LIMIT, eventually


class Editor:
    """A context manager. As an editor does, it attaches to each Python process that debugpy announces."""

    def __init__(self, project, file, *lines):
        self.stops = queue.SimpleQueue()
        self.exits = queue.SimpleQueue()
        self.breakpoints = {"source": {"path": str(file)}, "breakpoints": [{"line": line} for line in lines]}
        self._project = project
        self._sessions = []
        self._adapter = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for session in self._sessions:
            session.close()
        if self._adapter:
            self._adapter.wait(TIME_LIMIT)

    def launch(self, *arguments):
        """What the editor's Run button does."""
        port = free_port()
        command = [sys.executable, "-m", "debugpy.adapter", "--host", "127.0.0.1", "--port", str(port)]
        self._adapter = subprocess.Popen(command, env=self._project.env)
        program = {"module": "coordinator", "args": arguments, "cwd": str(self._project.root)}
        self.open(port, "launch", program | {"console": "internalConsole", "python": sys.executable})

    def open(self, port, request, configuration):
        self._sessions.append(_Session(self, eventually(lambda: _connect(port)), request, configuration))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _connect(port):
    try:
        return socket.create_connection(("127.0.0.1", port))
    except ConnectionRefusedError:
        return None


class _Session:
    def __init__(self, editor, connection, request, configuration):
        self._editor = editor
        self._connection = connection
        self._numbers = itertools.count(1)
        self._responses = {}
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._send("initialize", {"adapterID": "debugpy", "pathFormat": "path", "linesStartAt1": True})
        self._send(request, configuration)

    def evaluate(self, thread, expression):
        frame = self.ask("stackTrace", threadId=thread)["stackFrames"][0]
        return self.ask("evaluate", expression=expression, frameId=frame["id"])["result"]

    def ask(self, command, **arguments):
        number = self._send(command, arguments)
        return eventually(lambda: self._responses.get(number)).get("body")

    def close(self):
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def _send(self, command, arguments):
        number = next(self._numbers)
        body = json.dumps({"seq": number, "type": "request", "command": command, "arguments": arguments}).encode()
        with contextlib.suppress(OSError):
            self._connection.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        return number

    def _read(self):
        with contextlib.suppress(OSError), self._connection.makefile("rb") as stream:
            while header := stream.readline():
                stream.readline()
                self._receive(json.loads(stream.read(int(header.split()[1]))))

    def _receive(self, message):
        match message:
            case {"type": "response", "request_seq": number}:
                self._responses[number] = message
            case {"event": "initialized"}:
                self._send("setBreakpoints", self._editor.breakpoints)
                self._send("configurationDone", {})
            case {"event": "debugpyAttach", "body": configuration}:
                self._editor.open(configuration["connect"]["port"], "attach", configuration)
            case {"event": "stopped", "body": {"threadId": thread}}:
                self._editor.stops.put((self, thread))
            case {"event": "exited", "body": {"exitCode": code}}:
                self._editor.exits.put(code)
            case {"event": "output", "body": {"output": text}}:
                print(text, end="")
