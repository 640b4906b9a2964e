"""The few names of Inspect's that the adapter uses, and what Inspect asks of an environment."""

import sys
import types
from dataclasses import dataclass


@dataclass
class ExecResult:
    success: bool
    returncode: int
    stdout: str
    stderr: str


class OutputLimitExceededError(Exception):
    def __init__(self, limit_str, truncated_output):
        super().__init__(limit_str)


class SandboxEnvironment:
    pass


class SandboxEnvironmentLimits:
    MAX_EXEC_OUTPUT_SIZE = MAX_READ_FILE_SIZE = 2 << 20
    MAX_EXEC_OUTPUT_SIZE_STR = MAX_READ_FILE_SIZE_STR = "2 MiB"


def sandboxenv(name):
    return lambda made: made


async def check_adapter(raises):
    sys.modules["inspect_ai"] = types.ModuleType("inspect_ai")
    sys.modules["inspect_ai.util"] = sys.modules[__name__]
    from corral.inspect import CorralEnvironment

    environments = await CorralEnvironment.sample_init("task", None, {})
    box = environments["default"]
    await box.write_file("/tmp/new/file", b"\xc3\x28")
    assert await box.read_file("/tmp/new/file", text=False) == b"\xc3\x28"
    await box.write_file("large", b"x" * (3 << 20))
    await box.exec(["chmod", "0", "/tmp/new/file"])
    for kind, words, call in (
        (PermissionError, "new/file", lambda: box.read_file("/tmp/new/file")),
        (PermissionError, "new/file", lambda: box.write_file("/tmp/new/file", "")),
        (IsADirectoryError, "directory", lambda: box.read_file("/etc")),
        (IsADirectoryError, "directory", lambda: box.write_file("/tmp/new", "")),
        (FileNotFoundError, "a:/b%C5", lambda: box.read_file("a:/b%C5")),
        (OutputLimitExceededError, "2 MiB", lambda: box.read_file("large")),
        (OutputLimitExceededError, "2 MiB", lambda: box.exec(["cat", "large"])),
        (PermissionError, "passwd", lambda: box.exec(["/etc/passwd"])),
        (TimeoutError, "", lambda: box.exec(["sleep", "600"], timeout=0.05)),
    ):
        with raises(kind, words):
            await call()
    assert (await box.exec(["sh", "-c", "kill $$"], timeout=60)).returncode == 143
    assert (await box.exec(["ls"], cwd="/tmp/new")).stdout == "file\n"
    assert len((await box.exec(["printf", "%s", *["x" * 65536] * 16])).stdout) == 1 << 20
    assert "stranger" in (await box.exec(["whoami"], user="stranger")).stderr
    await CorralEnvironment.sample_cleanup("task", None, environments, False)
    assert not box.sandbox.is_running
