"""Sandboxes from a program. It needs the corral program, and speaks to `corral serve --stdio`."""

from ._asynchronous import AsyncFiles, AsyncProcess, AsyncSandbox, AsyncSnapshot
from ._blocking import Files, Process, Sandbox, Snapshot
from ._client import Client
from ._values import Chunk, CommandError, CorralError, FileInfo, Result

__all__ = [
    "AsyncFiles",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncSnapshot",
    "Chunk",
    "Client",
    "CommandError",
    "CorralError",
    "FileInfo",
    "Files",
    "Process",
    "Result",
    "Sandbox",
    "Snapshot",
]
