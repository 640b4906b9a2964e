"""The connection to `corral serve --stdio`. A thread reads it; any thread or task may call."""

from __future__ import annotations

import asyncio
import atexit
import itertools
import json
import os
import socket
import subprocess
import threading
import traceback
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Callable, Generator, Generic, Iterator, Sequence, TypeVar

from ._values import CorralError, Json, error_from

T = TypeVar("T")
U = TypeVar("U")
Listener = Callable[[str, Json, bytes], None]  # a notification's method, parameters and bytes

PROTOCOL_VERSION = 1
INLINE_BYTES = 64 << 10
PIECE_BYTES = 256 << 10
PIECES_UNDER_WAY = 8
LONGEST_LINE = 16 << 20


def new_future() -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # so that only its answer ends it
    return future


class Call(Generic[T]):
    """An answer to come: wait() for it, or await it. If the caller gives up, `abandon` runs."""

    def __init__(
        self,
        future: Future[Any],
        convert: Callable[[Any], T],
        request: int = 0,
        abandon: Callable[[], object] = lambda: None,
    ) -> None:
        self.future, self.convert, self.request, self.abandon = future, convert, request, abandon

    def then(self, step: Callable[[T], U]) -> Call[U]:
        return Call(self.future, lambda raw: step(self.convert(raw)), self.request, self.abandon)

    def wait(self) -> T:
        try:
            self.future.exception()
        except BaseException:
            self.abandon()
            raise
        return self.convert(self.future.result())

    def __await__(self) -> Generator[Any, None, T]:
        try:
            raw = yield from asyncio.wrap_future(self.future).__await__()
        except asyncio.CancelledError:
            self.abandon()
            raise
        return self.convert(raw)


class Client:
    """`command` is any that leads to `corral serve --stdio`, as through ssh or kubectl exec.

    By default it is the corral that CORRAL_PROGRAM names, or the one on PATH. Closing the client,
    or the end of this process, ends its sandboxes but for those made with keep=True.
    """

    def __init__(self, command: Sequence[str] | None = None) -> None:
        self.is_local = command is None
        words = list(command or [os.environ.get("CORRAL_PROGRAM") or "corral", "serve", "--stdio"])
        self._socket, theirs = socket.socketpair()
        with theirs:
            for end in (self._socket, theirs):
                end.setblocking(True)
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
            try:
                # Ctrl-C is this program's to handle. ssh needs the terminal to ask for a password.
                self.process = subprocess.Popen(
                    words,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    start_new_session=self.is_local,
                )
            except OSError as error:
                self._socket.close()
                fix = ("install corral, or name it", "CORRAL_PROGRAM=/path/to/corral")
                raise CorralError(f"cannot run {words[0]}: {error}", "connection", [fix]) from None
        self.listeners: dict[object, Listener] = {}  # by a request's id, or a sandbox's
        self._pid = os.getpid()
        self._ids = itertools.count(1)
        self._waiting: dict[int, Future[Any]] = {}
        self._sending = threading.Lock()
        self._failure: Exception | None = None
        self._reader = threading.Thread(target=self._read, name="corral", daemon=True)
        self._reader.start()
        _open_clients.add(self)
        try:
            self.call("initialize", {"version": PROTOCOL_VERSION, "raw_bytes": True}).wait()
        except BaseException:
            self.process.kill()
            self.close()
            raise

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        return self._failure is None and self._pid == os.getpid()

    def close(self) -> None:
        """Returns once its sandboxes have ended."""
        _open_clients.discard(self)
        if self._pid == os.getpid():
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
            self.process.wait()
            with suppress(OSError):  # ssh may have left its end to a process that stays
                self._socket.shutdown(socket.SHUT_RD)
            self._reader.join()
        self._socket.close()

    def sandboxes(self) -> list[Json]:
        """The user's live runs, as `corral ps --json` gives them."""
        return list(self.call("sandbox.list", {}).wait()["sandboxes"])

    def snapshots(self) -> list[Json]:
        """As `corral snapshot --list --json` gives them."""
        return list(self.call("snapshot.list", {}).wait()["snapshots"])

    def call(
        self,
        method: str,
        params: Json,
        data: bytes | memoryview = b"",
        listener: Listener | None = None,
    ) -> Call[Json]:
        """Any method of the protocol. Parameters that are None are left out."""
        if self._pid != os.getpid():
            raise CorralError("a client cannot be used after a fork", "connection")
        request, future = next(self._ids), new_future()
        line = _encode(method, params, len(data), request)
        if listener:
            self.listeners[request] = listener
        self._waiting[request] = future
        self._send(line, data)
        if self._failure:
            self._fail_all()
        return Call(future, _as_it_is, request)

    def notify(self, method: str, params: Json) -> None:
        self._send(_encode(method, params, 0, None), b"")

    def session(
        self, method: str, params: Json, data: bytes = b"", listener: Listener | None = None
    ) -> Call[Json]:
        """A call that reads `data` as its standard input, and is killed if it is abandoned."""
        if len(data) <= INLINE_BYTES:
            call = self.call(method, params, data, listener)
        else:
            call = self.call(method, {**params, "stdin": True}, b"", listener)
            threading.Thread(target=self._feed, args=(call.request, data), daemon=True).start()
        call.abandon = lambda: self.notify("signal", {"request": call.request, "signal": "SIGKILL"})
        return call

    def pieces(self, request: int, data: bytes) -> Iterator[Call[Json]]:
        for start in range(0, len(data), PIECE_BYTES):
            piece = memoryview(data)[start : start + PIECE_BYTES]
            yield self.call("input", {"request": request}, piece)

    def _feed(self, request: int, data: bytes) -> None:
        under_way: deque[Call[Json]] = deque()
        with suppress(CorralError):  # it has ended, and its own answer says how
            for call in self.pieces(request, data):
                under_way.append(call)
                if len(under_way) == PIECES_UNDER_WAY:
                    under_way.popleft().wait()
            self.notify("input", {"request": request, "close": True})

    def _send(self, line: bytes, data: bytes | memoryview) -> None:
        with self._sending, suppress(OSError):  # the reader finds out why
            if len(data) <= INLINE_BYTES:
                self._socket.sendall(line + data)
            else:
                self._socket.sendall(line)
                self._socket.sendall(data)

    def _read(self) -> None:
        line, reason = b"", "the connection to corral has closed"
        try:
            with suppress(OSError), self._socket.makefile("rb") as stream:
                while line := stream.readline():
                    message = json.loads(line)
                    params = message.get("params", {})
                    self._take(message, params, stream.read(params.get("bytes", 0)))
        except (ValueError, LookupError, AttributeError):
            reason = f"the connection to corral has failed, after the line {line[:200]!r}"
        self._failure = CorralError(reason, "connection")
        self._fail_all()

    def _take(self, message: Json, params: Json, data: bytes) -> None:
        if "method" in message:
            if listener := self.listeners.get(params.get("request") or params.get("sandbox")):
                try:
                    listener(message["method"], params, data)
                except Exception:
                    traceback.print_exc()
        elif future := self._waiting.pop(message["id"], None):
            self.listeners.pop(message["id"], None)
            if "error" in message:
                future.set_exception(error_from(message["error"]))
            else:
                future.set_result(message["result"])

    def _fail_all(self) -> None:
        for request in list(self._waiting):
            if future := self._waiting.pop(request, None):
                future.set_exception(self._failure)


def _as_it_is(answer: Json) -> Json:
    return answer


def _encode(method: str, params: Json, size: int, request: int | None) -> bytes:
    given = {name: value for name, value in params.items() if value is not None}
    if size:
        given["bytes"] = size
    message = {"jsonrpc": "2.0", "id": request, "method": method, "params": given}
    # A line that corral cannot read would get an answer with no id, and the caller would wait.
    line = json.dumps(message, ensure_ascii=False, allow_nan=False).encode() + b"\n"
    if len(line) > LONGEST_LINE:
        raise CorralError("the request is longer than 16 MB", "usage")
    return line


_open_clients: set[Client] = set()
_shared: tuple[Client, dict[str, str]] | None = None
_sharing = threading.Lock()


def shared_client() -> Client:
    """Sandboxes get their variables from the server, so new variables need a new one."""
    global _shared
    with _sharing:
        variables = dict(os.environ)
        if _shared is None or not _shared[0].is_open or _shared[1] != variables:
            _shared = Client(), variables
        return _shared[0]


@atexit.register
def _close_clients() -> None:
    for client in list(_open_clients):
        client.close()


def _leave_clients_to_parent() -> None:
    """A forked child must not keep its parent's sandboxes alive."""
    global _sharing
    _sharing = threading.Lock()
    for client in _open_clients:
        os.close(client._socket.detach())
    _open_clients.clear()


os.register_at_fork(after_in_child=_leave_clients_to_parent)
