"""Both ends of an editor's link: a puppet for the agent, and an editor that serves /ide."""

import base64
import hashlib
import json
import os
import queue
import socket
import struct
import threading

from support.user import PYTHON

TOKEN = "the-editors-own-token"
TOOLS = "openDiff getDiagnostics close_tab closeAllDiffTabs executeCode openFile saveDocument"
PATIENCE = 120

# It sends the lines that the editor dictates, and reports all else that it hears.
PUPPET = r"""
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    said = message.get("say") or (message.get("params") or {}).get("say")
    params = {"update": {"rawInput": message}}
    heard = {"type": "system", "method": "session/update", "params": params}
    print(said or json.dumps(heard), flush=True)
"""


class Lines:
    """The editor's end of a process's standard streams."""

    def __init__(self, process):
        self.process = process
        self.queue = queue.Queue()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        for line in self.process.stdout:
            self.queue.put(line)
        self.queue.put(None)

    def send(self, message):
        self.process.stdin.write(json.dumps(message) + "\n")
        self.process.stdin.flush()

    def line(self):
        line = self.queue.get(timeout=PATIENCE)
        assert line is not None, self.process.stderr.read()
        return line

    def receive(self):
        return json.loads(self.line())

    def say(self, message):
        """Has the puppet send it."""
        text = message if isinstance(message, str) else json.dumps(message)
        self.send({"method": "session/say", "params": {"say": text}})

    def heard(self):
        """What the puppet got. It fails if something else reached the editor first."""
        return self.receive()["params"]["update"]["rawInput"]

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0
        return self.process.stderr.read()


def write_puppet(user, path):
    return user.write(path, f"#!{PYTHON}\n{PUPPET}", 0o755)


def call(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def tool(name, id=1, **arguments):
    return call("tools/call", {"name": name, "arguments": arguments}, id)


def text_result(*texts):
    return {"content": [{"type": "text", "text": text} for text in texts]}


def read_frame(stream):
    head = stream.read(2)
    if len(head) < 2 or head[0] & 0x0F == 8:
        return None
    size = head[1] & 0x7F
    if size > 125:
        size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
    mask = stream.read(4) if head[1] & 0x80 else bytes(4)
    return bytes(byte ^ mask[at % 4] for at, byte in enumerate(stream.read(size)))


class MockEditor:
    """Serves /ide as Claude Code's VS Code extension does, and notes what it is asked."""

    def __init__(self, user, diagnosed=(), folder=None):
        self.diagnosed = diagnosed
        self.received = []
        self.link = None
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        lock = {"pid": os.getpid(), "workspaceFolders": [str(folder or user.project)]}
        lock.update(ideName="Mock Editor", transport="ws", authToken=TOKEN)
        user.write(user.home / f".claude/ide/{self.port}.lock", json.dumps(lock), 0o600)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            threading.Thread(
                target=self.serve, args=self.listener.accept()[:1], daemon=True
            ).start()

    def serve(self, link):
        with link, link.makefile("rb") as stream:
            lines = iter(lambda: stream.readline().decode().strip(), "")
            fields = {name.lower(): value for name, _, value in (x.partition(": ") for x in lines)}
            if fields.get("x-claude-code-ide-authorization") != TOKEN:
                return
            key = fields["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            link.sendall(
                b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                b"Sec-WebSocket-Accept: %s\r\n\r\n"
                % base64.b64encode(hashlib.sha1(key.encode()).digest())
            )
            self.link = link
            while (payload := read_frame(stream)) is not None:
                message = json.loads(payload)
                self.received.append(message)
                if "id" in message:
                    self.send({"id": message["id"], "result": self.answer(message)})

    def send(self, message):
        payload = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.link.sendall(struct.pack(">BBQ", 0x81, 127, len(payload)) + payload)

    def answer(self, message):
        params = message.get("params", {})
        if message["method"] == "initialize":
            return {
                "protocolVersion": params.get("protocolVersion"),
                "capabilities": {"tools": {}, "resources": {}},
                "serverInfo": {"name": "mock", "version": "1"},
            }
        if message["method"] == "tools/list":
            return {
                "tools": [{"name": x, "inputSchema": {"type": "object"}} for x in TOOLS.split()]
            }
        if params.get("name") == "getDiagnostics":
            place = {"line": 0, "character": 0}
            entry = {"severity": "Error", "range": {"start": place, "end": place}}
            files = [
                {
                    "uri": path.as_uri(),
                    "diagnostics": [{**entry, "message": f"flaw-in-{path.name}"}],
                }
                for path in self.diagnosed
            ]
            return text_result(json.dumps(files))
        if params.get("name") == "openDiff":
            return text_result("FILE_SAVED", params["arguments"]["new_file_contents"] + "# mine\n")
        return text_result("done")

    def select(self, path, text):
        selection = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 5}}
        params = {"text": text, "filePath": str(path), "selection": selection}
        self.send({"method": "selection_changed", "params": params})

    def tools_called(self):
        return [x["params"]["name"] for x in self.received if x["method"] == "tools/call"]
