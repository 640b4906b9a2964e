"""Ways to time a command. Each gives milliseconds, and ends the benchmark if the command fails."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path


def launch(command: list[str], environment: Mapping[str, str] = os.environ) -> float:
    """The whole of a short command, with as little of Python's own time as can be."""
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
    variables = dict(environment)
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, variables, file_actions=quiet), 0)
    elapsed = time.perf_counter() - started
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return elapsed * 1000


def whole(command: list[str], folder: Path) -> float:
    """Status 1 passes, as a search that finds nothing gives it."""
    started = time.perf_counter()
    result = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if result.returncode not in (0, 1):
        sys.exit(f"failed: {' '.join(command)}\n{result.stderr.decode()}")
    return (time.perf_counter() - started) * 1000


def until_start(sandbox: list[str], folder: Path) -> float:
    started = time.perf_counter()
    with subprocess.Popen([*sandbox, "/bin/echo"], cwd=folder, stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.readline():
            sys.exit(f"failed: {' '.join(sandbox)}")
        return (time.perf_counter() - started) * 1000


def after_end(sandbox: list[str], folder: Path, script: str) -> float:
    """From the command's last output until the sandbox has exited."""
    command = [*sandbox, "sh", "-ec", script + "; echo"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.readline():
            sys.exit(f"failed: {script}")
        ended = time.perf_counter()
    return (time.perf_counter() - ended) * 1000


def open_shell(sandbox: list[str], folder: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*sandbox, "sh"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def inside(shell: subprocess.Popen[str], script: str) -> float:
    """In a shell that stays open, as an agent's does."""
    if not shell.stdin or not shell.stdout:
        sys.exit("the shell has no pipes")
    started = time.perf_counter()
    print(f"{script} </dev/null >/dev/null; echo $?", file=shell.stdin, flush=True)
    if shell.stdout.readline() != "0\n":
        sys.exit(f"failed: {script}, in {shell.args!r}")
    return (time.perf_counter() - started) * 1000
