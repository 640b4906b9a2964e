"""The interface for asyncio, method for method as in _blocking.py. Cancelling kills a command."""

from __future__ import annotations

import asyncio
from signal import SIGKILL
from typing import Any, AsyncIterator, Callable, Generator, Mapping, Sequence

from ._calls import MAX_OUTPUT, Output, ProcessCalls, SandboxBase, SandboxCalls, SnapshotBase
from ._calls import command_params
from ._client import Client
from ._values import Chunk, Command, Content, FileInfo, Json, Path, Result, as_bytes

FileInfos = list[FileInfo]


class AsyncProcess:
    """A command in the background. It waits whenever 1 MB of its output has not been taken."""

    def __init__(self, calls: ProcessCalls) -> None:
        self._calls = calls
        self._output = Output(MAX_OUTPUT)
        self.pid = calls.pid  # in the sandbox

    async def __aenter__(self) -> AsyncProcess:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.kill()

    async def __aiter__(self) -> AsyncIterator[Chunk]:
        """Its output as it comes, until it ends."""
        while chunk := await self._calls.take():
            yield chunk

    async def write(self, content: Content) -> None:
        for call in self._calls.client.pieces(self._calls.end.request, as_bytes(content)):
            await call

    def close_input(self) -> None:
        self._calls.tell("input", close=True)

    def resize(self, rows: int, columns: int) -> None:
        self._calls.tell("resize", rows=rows, columns=columns)

    def kill(self, signal: int = SIGKILL) -> None:
        """Signals its process group."""
        self._calls.signal(signal)

    async def wait(self) -> Result:
        """The result has the output that was not taken before."""
        async for chunk in self:
            self._output.add(*chunk)
        return self._output.result(await self._calls.end)


class AsyncFiles:
    """With the sandbox's own rights. A failure raises an OSError, such as FileNotFoundError."""

    def __init__(self, calls: SandboxCalls) -> None:
        self._calls = calls

    async def read(self, path: Path, *, max_size: int | None = None) -> str:
        return (await self.read_bytes(path, max_size=max_size)).decode()

    async def read_bytes(self, path: Path, *, max_size: int | None = None) -> bytes:
        """A file over `max_size`, by default 1 GB, raises EFBIG."""
        return await self._calls.read(path, max_size)

    async def write(self, path: Path, content: Content, *, mode: int | None = None) -> None:
        """Makes the folders on the way."""
        await self._calls.write(path, content, mode)

    async def stat(self, path: Path) -> FileInfo:
        return await self._calls.stat(path)

    async def exists(self, path: Path) -> bool:
        try:
            return bool(await self.stat(path))
        except (FileNotFoundError, NotADirectoryError):
            return False

    async def list(self, path: Path = ".") -> FileInfos:
        return await self._calls.entries(path)

    async def mkdir(self, path: Path) -> None:
        await self._calls.on_file("mkdir", path)

    async def remove(self, path: Path) -> None:
        """With all under it."""
        await self._calls.on_file("remove", path)

    async def copy_in(self, host_path: Path, path: Path) -> None:
        """As `corral cp`, on the machine where corral runs."""
        await self._calls.copy(path, host_path, False)

    async def copy_out(self, path: Path, host_path: Path) -> None:
        await self._calls.copy(path, host_path, True)


class AsyncSandbox(SandboxBase):
    """It starts when it is awaited or entered. Otherwise it is as a Sandbox."""

    def __await__(self) -> Generator[Any, None, AsyncSandbox]:
        return self.__aenter__().__await__()

    @classmethod
    async def connect(cls, sandbox: str, *, client: Client | None = None) -> AsyncSandbox:
        """To a live one, by its id or name. close() leaves it running."""
        self = cls.__new__(cls)
        self._made = await self._connect(sandbox, client)
        return self

    async def __aenter__(self) -> AsyncSandbox:
        self._made = self._made or await self._create()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def files(self) -> AsyncFiles:
        return AsyncFiles(self._calls)

    async def exec(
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
        return await self._calls.exec(command_params(command, cwd, env, timeout), stdin, max_output)

    async def spawn(
        self,
        command: Command | None = None,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        pty: tuple[int, int] | bool | None = None,
    ) -> AsyncProcess:
        """`pty` is True, or a terminal's rows and columns. There, no command means a shell."""
        return AsyncProcess(
            await self._calls.spawn(command_params(command, cwd, env, timeout), pty)
        )

    async def allow(self, rule: str, *, private: bool = False) -> None:
        await self._calls.call("sandbox.allow", rule=rule, private=private)

    async def grant(self, path: Path, *, writable: bool = False) -> None:
        await self._calls.call("sandbox.grant", path=str(path), writable=writable)

    async def publish(self, port: int, host_port: int = 0) -> int:
        """Returns the port on the loopback of the machine where corral runs."""
        call = self._calls.call("sandbox.publish", port=port, host_port=host_port)
        return int((await call)["host_port"])

    async def events(self) -> list[Json]:
        """What it has reached and been denied so far, as in `corral log --json`."""
        return list((await self._calls.call("sandbox.events"))["events"])

    async def watch(self, watcher: Callable[[Json], object]) -> None:
        """It is called in this event loop for each new event."""
        loop = asyncio.get_running_loop()
        await self._calls.watch(lambda event: loop.call_soon_threadsafe(watcher, event))

    async def diff(self, paths: Sequence[Path] = ()) -> str:
        """What apply() would do, as a patch."""
        return await self._calls.diff(paths)

    async def changes(self, paths: Sequence[Path] = ()) -> Json:
        """The same, as `corral diff --json` gives it."""
        return await self._calls.on_review("diff", paths, json=True)

    async def apply(self, paths: Sequence[Path] = (), *, overwrite: bool = False) -> str:
        """Stops it and applies its changes. Returns what corral said, as of held files."""
        return str((await self._calls.on_review("apply", paths, overwrite=overwrite))["messages"])

    async def discard(self, paths: Sequence[Path] = ()) -> None:
        """Stops it and drops its changes, or those to `paths`."""
        await self._calls.on_review("discard", paths)

    async def snapshot(self) -> AsyncSnapshot:
        """Its forks have this sandbox's options. It lasts until it is removed."""
        return AsyncSnapshot(
            (await self._calls.call("snapshot.create"))["snapshot"], **self._options
        )

    async def stop(self) -> Json:
        """Ends it, and leaves its changes pending, for `corral diff`. Returns its outcome."""
        return await self._calls.call("sandbox.stop")

    async def close(self) -> None:
        await self._calls.close()


class AsyncSnapshot(SnapshotBase):
    """As a context manager, it is removed at the end."""

    async def __aenter__(self) -> AsyncSnapshot:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.remove()

    def fork(self, **options: Any) -> AsyncSandbox:
        """`options` replace those that the snapshot has."""
        return AsyncSandbox(**{**self._options, **options})

    async def remove(self) -> None:
        """Its forks keep working."""
        await self._remove()
