"""A sandbox environment for Inspect: Task(..., sandbox="corral"), or ("corral", "policy.yaml").

It was written from Inspect's source, and has not been run with Inspect itself.
"""

from __future__ import annotations

import errno
from typing import Any, Literal, overload

from inspect_ai.util import (  # type: ignore[import]
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    sandboxenv,
)

from . import AsyncSandbox, CorralError


def refusal(status: int, text: str) -> Any:
    return ExecResult(success=False, returncode=status, stdout="", stderr=text + "\n")


@sandboxenv(name="corral")
class CorralEnvironment(SandboxEnvironment):  # type: ignore[misc]
    """Each sample starts in an empty folder, with no network unless the policy allows some."""

    def __init__(self, sandbox: AsyncSandbox) -> None:
        super().__init__()
        self.sandbox = sandbox

    @classmethod
    async def sample_init(
        cls, task_name: str, config: str | None, metadata: dict[str, str]
    ) -> dict[str, CorralEnvironment]:
        return {"default": cls(await AsyncSandbox(workspace="scratch", policy=config))}

    @classmethod
    async def sample_cleanup(
        cls, task_name: str, config: str | None, environments: dict[str, Any], interrupted: bool
    ) -> None:
        for environment in environments.values():
            # Later versions of Inspect wrap it, to record its calls.
            own = environment.as_type(cls) if hasattr(environment, "as_type") else environment
            await own.sandbox.close()

    async def _is_own_user(self, user: str | None) -> bool:
        return user is None or user in (await self.sandbox.exec("id -un; id -u")).stdout.split()

    async def _require_own_user(self, user: str | None) -> None:
        if not await self._is_own_user(user):
            raise PermissionError(errno.EACCES, f"a corral sandbox has no other user: {user}")

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> Any:
        if user in ("root", "0"):
            cmd = ["sudo", *(f"{name}={value}" for name, value in (env or {}).items()), *cmd]
        elif not await self._is_own_user(user):
            return refusal(1, f"unable to find user {user}: a corral sandbox has only its own")
        most = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        try:
            result = await self.sandbox.exec(
                cmd, cwd=cwd, env=env, timeout=timeout, stdin=input or b"", max_output=most
            )
        except CorralError as error:
            if error.code != "usage":
                raise
            return refusal(125, str(error))
        if result.timed_out:
            raise TimeoutError(f"the command did not end within {timeout} s")
        if result.exit_status == 126 and result.stderr.startswith("corral: cannot run "):
            raise PermissionError(errno.EACCES, result.stderr.strip())
        if result.truncated:
            kept = result.stdout if result.stdout_truncated else result.stderr
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, kept)
        return ExecResult(result.ok, result.exit_status, result.stdout, result.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self._require_own_user(user)
        await self.sandbox.files.write(file, contents)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str:
        ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes:
        ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        await self._require_own_user(user)
        most = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        try:
            content = await self.sandbox.files.read_bytes(file, max_size=most)
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR
            raise OutputLimitExceededError(limit, None) from None
        return content.decode() if text else content
