"""The blocking interface. Its objects may be used from any thread."""

from __future__ import annotations

from signal import SIGKILL
from typing import Any, Callable, Iterator, Mapping, Sequence

from ._calls import MAX_OUTPUT, Output, ProcessCalls, SandboxBase, SandboxCalls, SnapshotBase
from ._calls import command_params
from ._client import Client
from ._values import Chunk, Command, Content, FileInfo, Json, Path, Result, as_bytes

FileInfos = list[FileInfo]


class Process:
    """A command in the background. It waits whenever 1 MB of its output has not been taken."""

    def __init__(self, calls: ProcessCalls) -> None:
        self._calls = calls
        self._output = Output(MAX_OUTPUT)
        self.pid = calls.pid  # in the sandbox

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def __iter__(self) -> Iterator[Chunk]:
        """Its output as it comes, until it ends."""
        while chunk := self._calls.take().wait():
            yield chunk

    def write(self, content: Content) -> None:
        for call in self._calls.client.pieces(self._calls.end.request, as_bytes(content)):
            call.wait()

    def close_input(self) -> None:
        self._calls.tell("input", close=True)

    def resize(self, rows: int, columns: int) -> None:
        self._calls.tell("resize", rows=rows, columns=columns)

    def kill(self, signal: int = SIGKILL) -> None:
        """Signals its process group."""
        self._calls.signal(signal)

    def wait(self) -> Result:
        """The result has the output that was not taken before."""
        for chunk in self:
            self._output.add(*chunk)
        return self._output.result(self._calls.end.wait())


class Files:
    """With the sandbox's own rights. A failure raises an OSError, such as FileNotFoundError."""

    def __init__(self, calls: SandboxCalls) -> None:
        self._calls = calls

    def read(self, path: Path, *, max_size: int | None = None) -> str:
        return self.read_bytes(path, max_size=max_size).decode()

    def read_bytes(self, path: Path, *, max_size: int | None = None) -> bytes:
        """A file over `max_size`, by default 1 GB, raises EFBIG."""
        return self._calls.read(path, max_size).wait()

    def write(self, path: Path, content: Content, *, mode: int | None = None) -> None:
        """Makes the folders on the way."""
        self._calls.write(path, content, mode).wait()

    def stat(self, path: Path) -> FileInfo:
        return self._calls.stat(path).wait()

    def exists(self, path: Path) -> bool:
        try:
            return bool(self.stat(path))
        except (FileNotFoundError, NotADirectoryError):
            return False

    def list(self, path: Path = ".") -> FileInfos:
        return self._calls.entries(path).wait()

    def mkdir(self, path: Path) -> None:
        self._calls.on_file("mkdir", path).wait()

    def remove(self, path: Path) -> None:
        """With all under it."""
        self._calls.on_file("remove", path).wait()

    def copy_in(self, host_path: Path, path: Path) -> None:
        """As `corral cp`, on the machine where corral runs."""
        self._calls.copy(path, host_path, False).wait()

    def copy_out(self, path: Path, host_path: Path) -> None:
        self._calls.copy(path, host_path, True).wait()


class Sandbox(SandboxBase):
    """It starts at once. close() ends it and drops its staged changes, unless it is kept."""

    def _begin(self) -> None:
        self._made = self._create().wait()

    @classmethod
    def connect(cls, sandbox: str, *, client: Client | None = None) -> Sandbox:
        """To a live one, by its id or name. close() leaves it running."""
        self = cls.__new__(cls)
        self._made = self._connect(sandbox, client).wait()
        return self

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def files(self) -> Files:
        return Files(self._calls)

    def exec(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        stdin: Content = b"",
        max_output: int = MAX_OUTPUT,
    ) -> Result:
        """Runs a script for /bin/sh, or a program and its arguments. It raises for no status."""
        return self._calls.exec(
            command_params(command, cwd, env, timeout), stdin, max_output
        ).wait()

    def spawn(
        self,
        command: Command | None = None,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        pty: tuple[int, int] | bool | None = None,
    ) -> Process:
        """`pty` is True, or a terminal's rows and columns. There, no command means a shell."""
        return Process(self._calls.spawn(command_params(command, cwd, env, timeout), pty).wait())

    def allow(self, rule: str, *, private: bool = False) -> None:
        self._calls.call("sandbox.allow", rule=rule, private=private).wait()

    def grant(self, path: Path, *, writable: bool = False) -> None:
        self._calls.call("sandbox.grant", path=str(path), writable=writable).wait()

    def publish(self, port: int, host_port: int = 0) -> int:
        """Returns the port on the loopback of the machine where corral runs."""
        call = self._calls.call("sandbox.publish", port=port, host_port=host_port)
        return int(call.wait()["host_port"])

    def events(self) -> list[Json]:
        """What it has reached and been denied so far, as in `corral log --json`."""
        return list(self._calls.call("sandbox.events").wait()["events"])

    def watch(self, watcher: Callable[[Json], object]) -> None:
        """The client's own thread calls it for each new event, so it must not wait for a call."""
        self._calls.watch(watcher).wait()

    def diff(self, paths: Sequence[Path] = ()) -> str:
        """What apply() would do, as a patch."""
        return self._calls.diff(paths).wait()

    def changes(self, paths: Sequence[Path] = ()) -> Json:
        """The same, as `corral diff --json` gives it."""
        return self._calls.on_review("diff", paths, json=True).wait()

    def apply(self, paths: Sequence[Path] = (), *, overwrite: bool = False) -> str:
        """Stops it and applies its changes. Returns what corral said, as of held files."""
        return str(self._calls.on_review("apply", paths, overwrite=overwrite).wait()["messages"])

    def discard(self, paths: Sequence[Path] = ()) -> None:
        """Stops it and drops its changes, or those to `paths`."""
        self._calls.on_review("discard", paths).wait()

    def snapshot(self) -> Snapshot:
        """Its forks have this sandbox's options. It lasts until it is removed."""
        return Snapshot(self._calls.call("snapshot.create").wait()["snapshot"], **self._options)

    def stop(self) -> Json:
        """Ends it, and leaves its changes pending, for `corral diff`. Returns its outcome."""
        return self._calls.call("sandbox.stop").wait()

    def close(self) -> None:
        self._calls.close().wait()


class Snapshot(SnapshotBase):
    """As a context manager, it is removed at the end."""

    def __enter__(self) -> Snapshot:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def fork(self, **options: Any) -> Sandbox:
        """`options` replace those that the snapshot has."""
        return Sandbox(**{**self._options, **options})

    def remove(self) -> None:
        """Its forks keep working."""
        self._remove().wait()
