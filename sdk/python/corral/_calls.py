"""Each operation as a Call. The blocking classes wait for these, and the async ones await them."""

from __future__ import annotations

import base64
import os
import signal
import sys
import threading
from collections import deque
from concurrent.futures import Future
from typing import Any, Callable, Literal, Mapping, Sequence

from ._client import Call, Client, new_future, shared_client
from ._values import Chunk, Command, Content, CorralError, FileInfo, Json, Path, Result, as_bytes

MAX_OUTPUT = 16 << 20
WINDOW = 1 << 20


class Output:
    """Collects a command's output, up to `most` bytes of each stream."""

    def __init__(self, most: int = 0) -> None:
        self.pieces: dict[str, list[bytes]] = {"stdout": [], "stderr": []}
        self.room = dict.fromkeys(self.pieces, most or sys.maxsize)

    def add(self, stream: str, data: bytes) -> None:
        if self.room[stream] > 0:
            self.pieces[stream].append(data[: self.room[stream]])
        self.room[stream] -= len(data)

    def hear(self, method: str, params: Json, data: bytes) -> None:
        self.add(params["stream"], data)

    def result(self, answer: Json) -> Result:
        return Result(
            answer["outcome"],
            answer["exit_status"],
            answer["signal"],
            answer["limit"],
            answer["elapsed_ms"] / 1000,
            b"".join(self.pieces["stdout"]),
            b"".join(self.pieces["stderr"]),
            answer["stdout_truncated"] or self.room["stdout"] < 0,
            answer["stderr_truncated"] or self.room["stderr"] < 0,
            answer["output_left_open"],
        )


class ProcessCalls:
    """corral sends only a window of output beyond what has been taken from here."""

    def __init__(self, client: Client, params: Json) -> None:
        self.client = client
        self.pid = 0
        self._chunks: deque[Chunk] = deque()
        self._takers: deque[Future[Any]] = deque()
        self._lock = threading.Lock()
        self._start = new_future()
        params = {**params, "stdin": True, "started": True, "window": WINDOW, "max_output": 0}
        self.end = client.session("exec", params, b"", self._hear)
        self.end.future.add_done_callback(self._ended)

    def _hear(self, method: str, params: Json, data: bytes) -> None:
        if method == "started":
            self.pid = params["pid"]
            return self._start.set_result(None)
        with self._lock:
            self._chunks.append(Chunk(params["stream"], data))
        self._wake()

    def _ended(self, end: Future[Any]) -> None:
        if not self._start.done():
            self._start.set_exception(end.exception() or CorralError("the sandbox ended", "ended"))
        self._wake()

    def _wake(self) -> None:
        with self._lock:
            takers, self._takers = self._takers, deque()
        for taker in takers:
            taker.set_result(None)

    def started(self) -> Call[ProcessCalls]:
        return Call(self._start, lambda _: self, abandon=self.end.abandon)

    def take(self) -> Call[Chunk | None]:
        """None at the end. The chunk is taken only by a caller who still waits for it."""
        ready = new_future()
        with self._lock:
            if self._chunks or self.end.future.done():
                ready.set_result(None)
            else:
                self._takers.append(ready)
        return Call(ready, self._pop)

    def _pop(self, _: None) -> Chunk | None:
        if not self._chunks:
            return None
        chunk = self._chunks.popleft()
        self.client.notify("ack", {"request": self.end.request, "count": len(chunk.data)})
        return chunk

    def tell(self, method: str, **params: object) -> None:
        """It does nothing once the process has ended."""
        self.client.notify(method, {"request": self.end.request, **params})

    def signal(self, number: int) -> None:
        if signal.Signals(number).name[3:] not in SIGNALS:
            raise ValueError(f"corral does not send {signal.Signals(number).name}")
        self.tell("signal", signal=signal.Signals(number).name)


SIGNALS = "HUP INT QUIT ABRT KILL USR1 USR2 PIPE ALRM TERM CONT STOP TSTP WINCH".split()


def command_params(
    command: Command | None, cwd: Path | None, env: Mapping[str, str] | None, timeout: float | None
) -> Json:
    return {
        "command": command if command is None or isinstance(command, str) else list(command),
        "cwd": cwd and os.fspath(cwd),
        "env": env and dict(env),
        "timeout_ms": None if timeout is None else round(timeout * 1000),
    }


def listed(name: str, values: Sequence[Path]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"{name} takes a list, and not one string")
    return [os.fspath(value) for value in values]


class SandboxCalls:
    def __init__(self, client: Client, about: Json) -> None:
        self.client = client
        self.id: str = about["sandbox"]
        self.project: str = about["project"]
        self.watchers: list[Callable[[Json], object]] = []
        self.has_ended = False
        self.is_closed = False
        client.listeners[self.id] = self._hear
        sys.stderr.write(about["messages"])

    def _hear(self, method: str, params: Json, data: bytes) -> None:
        self.has_ended |= method == "ended"
        if method == "event":
            for watcher in self.watchers:
                watcher(params["event"])

    def call(self, method: str, **params: object) -> Call[Json]:
        return self.client.call(method, {"sandbox": self.id, **params})

    def exec(self, params: Json, stdin: Content, max_output: int) -> Call[Result]:
        output = Output()
        params = {**params, "sandbox": self.id, "max_output": max_output}
        return self.client.session("exec", params, as_bytes(stdin), output.hear).then(output.result)

    def spawn(self, params: Json, pty: tuple[int, int] | bool | None) -> Call[ProcessCalls]:
        if isinstance(pty, bool):
            pty = (24, 80) if pty else None
        size = pty and {"rows": pty[0], "columns": pty[1]}
        return ProcessCalls(self.client, {**params, "sandbox": self.id, "pty": size}).started()

    def read(self, path: Path, max_size: int | None) -> Call[bytes]:
        pieces: list[bytes] = []
        params = {"sandbox": self.id, "path": os.fspath(path), "max_output": max_size}
        call = self.client.session("file.read", params, b"", lambda *said: pieces.append(said[2]))
        return call.then(lambda _: b"".join(pieces))

    def write(self, path: Path, content: Content, mode: int | None) -> Call[Json]:
        params = {"sandbox": self.id, "path": os.fspath(path), "mode": mode}
        return self.client.session("file.write", params, as_bytes(content))

    def on_file(self, operation: str, path: Path) -> Call[Json]:
        return self.call(f"file.{operation}", path=os.fspath(path))

    def stat(self, path: Path) -> Call[FileInfo]:
        return self.on_file("stat", path).then(file_info)

    def entries(self, path: Path) -> Call[list[FileInfo]]:
        return self.on_file("list", path).then(lambda said: list(map(file_info, said["entries"])))

    def copy(self, path: Path, host_path: Path, out: bool) -> Call[Json]:
        named = os.fspath(host_path)
        if self.client.is_local:
            named = os.path.join(os.getcwd(), named)
        return self.call("file.copy", path=os.fspath(path), host_path=named, out=out)

    def on_review(self, method: str, paths: Sequence[Path], **params: object) -> Call[Json]:
        return self.call(f"sandbox.{method}", paths=listed("paths", paths), **params)

    def diff(self, paths: Sequence[Path]) -> Call[str]:
        return self.on_review("diff", paths).then(patch_text)

    def watch(self, watcher: Callable[[Json], object]) -> Call[Json]:
        self.watchers.append(watcher)
        return self.call("sandbox.events", watch=True)

    def close(self) -> Call[object]:
        if self.is_closed or not self.client.is_open:
            nothing = new_future()
            nothing.set_result(None)
            return Call(nothing, lambda _: None)
        self.is_closed = True
        self.client.listeners.pop(self.id, None)
        return self.call("sandbox.close").then(lambda answer: answer)


def patch_text(said: Json) -> str:
    """As with a file's name, bytes that are not UTF-8 come back with errors="surrogateescape"."""
    if "patch_bytes" in said:
        return base64.b64decode(said["patch_bytes"]).decode(errors="surrogateescape")
    return str(said["patch"])


def file_info(said: Json) -> FileInfo:
    return FileInfo(said["path"], said["kind"], said["size"], said["mode"], said["modified"])


class SandboxBase:
    """The options and state that Sandbox and AsyncSandbox have in common."""

    def __init__(
        self,
        *,
        workspace: Literal["review", "scratch", "live"] = "live",
        folder: Path | None = None,
        policy: Path | None = None,
        allow: Sequence[str] = (),
        ro: Sequence[Path] = (),
        rw: Sequence[Path] = (),
        deny: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        secrets: Sequence[str] = (),
        memory: str | None = None,
        cpus: int | None = None,
        timeout: float | None = None,
        sudo: bool = False,
        name: str | None = None,
        keep: bool = False,
        snapshot: str | None = None,
        flags: Sequence[str] = (),
        client: Client | None = None,
    ) -> None:
        """Most options are the flags of `corral create` with those names; `flags` takes any other.

        "review" stages changes to the project around `folder`, "scratch" starts in an empty folder,
        and "live" leaves it to the policy. With `keep` it outlives close() and this process.
        """
        self._options: Json = {
            key: value for key, value in locals().items() if key not in ("self", "__class__")
        }
        if workspace not in ("review", "scratch", "live"):
            raise ValueError(f"workspace is {workspace!r}, and not review, scratch or live")
        self._client = client or shared_client()
        if self._client.is_local:
            self._options["folder"] = os.path.abspath(folder or ".")
        self._made: SandboxCalls | None = None
        self._begin()

    def _begin(self) -> None:
        """The blocking class starts here, and the async one when it is awaited."""

    def _flags(self) -> list[str]:
        given = self._options
        flags = ["--quiet"]
        if given["snapshot"]:
            flags.append(f"--from={given['snapshot']}")
        elif given["workspace"] != "live":
            flags.append(f"--{given['workspace']}")
        for key in ("policy", "memory", "cpus", "timeout", "name"):
            flags += [f"--{key}={given[key]}"] if given[key] is not None else []
        for key in ("allow", "ro", "rw", "deny", "secrets"):
            flags += [f"--{key.removesuffix('s')}={value}" for value in listed(key, given[key])]
        flags += [f"--env={key}={value}" for key, value in (given["env"] or {}).items()]
        return flags + ["--sudo"] * given["sudo"] + listed("flags", given["flags"])

    def _create(self) -> Call[SandboxCalls]:
        client, folder = self._client, self._options["folder"]
        params = {"flags": self._flags(), "folder": folder and os.fspath(folder)}
        call = client.call("sandbox.create", {**params, "keep": self._options["keep"]})

        def close(made: Future[Any]) -> None:
            if not made.exception():
                client.notify("sandbox.close", {"sandbox": made.result()["sandbox"]})

        call.abandon = lambda: call.future.add_done_callback(close)
        return call.then(lambda about: SandboxCalls(client, about))

    def _connect(self, sandbox: str, client: Client | None) -> Call[SandboxCalls]:
        self._client = client or shared_client()
        self._options = {"client": client}
        call = self._client.call("sandbox.connect", {"sandbox": sandbox})
        return call.then(lambda about: SandboxCalls(self._client, about))

    @property
    def _calls(self) -> SandboxCalls:
        if self._made is None:
            raise CorralError("the sandbox has not started: await it, or use async with", "usage")
        return self._made

    @property
    def id(self) -> str:
        """For `corral exec`, `log`, `diff` and the rest."""
        return self._calls.id

    @property
    def project(self) -> str:
        return self._calls.project

    @property
    def is_running(self) -> bool:
        calls = self._made
        return (
            calls is not None and not (calls.has_ended or calls.is_closed) and calls.client.is_open
        )


class SnapshotBase:
    def __init__(self, id: str, *, client: Client | None = None, **options: Any) -> None:
        """`options` are those of Sandbox, for each fork."""
        self.id = id
        self._options: Json = dict(options, client=client, name=None, keep=False, snapshot=id)

    def _remove(self) -> Call[Json]:
        client: Client = self._options["client"] or shared_client()
        return client.call("snapshot.remove", {"snapshot": self.id})
