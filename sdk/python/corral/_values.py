"""What the calls take, return and raise."""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Sequence, Union

Json = dict[str, Any]
Command = Union[str, Sequence[str]]  # a script for /bin/sh, or a program and its arguments
Content = Union[str, bytes]
Path = Union[str, "os.PathLike[str]"]


class CorralError(Exception):
    """corral refused or failed. `code` names the cause, and `fixes` are (label, action) pairs."""

    def __init__(self, message: str, code: str = "", fixes: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__("\n".join([message, *(f"  {label}: {action}" for label, action in fixes)]))
        self.code = code
        self.fixes = list(fixes)


class CommandError(CorralError):
    """From Result.check()."""

    def __init__(self, result: Result) -> None:
        if result.limit:
            how = f"reached its limit on {result.limit}"
        elif result.signal:
            how = f"was killed by signal {result.signal}"
        else:
            how = f"exited with {result.exit_status}"
        said = (result.stderr or result.stdout)[-2000:].rstrip()
        super().__init__(f"the command {how}" + (said and f":\n{said}"), "command")
        self.result = result


def error_from(error: Json) -> Exception:
    """A file's error is the OSError that the same call would raise here."""
    data = error["data"]
    if "errno" in data:
        return OSError(getattr(errno, data["errno"], errno.EIO), error["message"])
    fixes = [(fix["label"], fix["action"]) for fix in data["fixes"]]
    return CorralError(error["message"], data["code"], fixes)


@dataclass(frozen=True)
class Result:
    outcome: Literal["exited", "killed", "over-limit"]
    exit_status: int  # as a shell gives it; 124 after a timeout
    signal: int | None
    limit: str | None  # "timeout", or the limit that ended the whole sandbox
    seconds: float
    stdout_bytes: bytes
    stderr_bytes: bytes
    stdout_truncated: bool
    stderr_truncated: bool
    output_left_open: bool = False  # a background process may write more, and that is dropped

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    @property
    def timed_out(self) -> bool:
        return self.limit == "timeout"

    @property
    def truncated(self) -> bool:
        return self.stdout_truncated or self.stderr_truncated

    def check(self) -> Result:
        """Raises CommandError unless the command exited with 0."""
        if not self.ok:
            raise CommandError(self)
        return self


class Chunk(NamedTuple):
    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class FileInfo:
    path: str  # from stat(), absolute and without links; from list(), the name
    kind: Literal["file", "folder", "link", "other"]
    size: int
    mode: int
    modified: int  # in seconds since 1970


def as_bytes(content: Content) -> bytes:
    return content.encode() if isinstance(content, str) else content
