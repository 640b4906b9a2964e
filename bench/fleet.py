"""What 20 and 200 sandboxes at once cost, each with a connection and a reviewed workspace."""

import re
import resource
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from measure import print_table
from workplace import Workplace

COMMAND_NAMES = {"bash", "cat"}


def kilobytes(text: str, *fields: str) -> int:
    return sum(map(int, re.findall(rf"^(?:{'|'.join(fields)}):\s+(\d+)", text, re.MULTILINE)))


def unshared_kilobytes(pid: int) -> int:
    """Of a process and those under it, less the command. All sandboxes share the program's text."""
    status = Path(f"/proc/{pid}/status").read_text()
    is_own = status.split()[1] not in COMMAND_NAMES
    total = kilobytes(status, "RssAnon", "RssShmem", "VmPTE") if is_own else 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError):  # a thread that has just ended
            total += sum(map(unshared_kilobytes, map(int, (task / "children").read_text().split())))
    return total


def kernel_kilobytes() -> int:
    return kilobytes(Path("/proc/meminfo").read_text(), "SUnreclaim", "KernelStack", "Percpu")


def row(name: str, sandbox: list[str], script: str, count: int) -> list[str]:
    command = [*sandbox, "bash", "-ec", f"{script}; echo ready; exec cat"]
    time.sleep(2)  # while the kernel frees the last round's namespaces
    kernel, began = kernel_kilobytes(), time.monotonic()
    with ExitStack() as stack:
        pipe = subprocess.PIPE
        runs = [
            stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
            for _ in range(count)
        ]
        if not all(run.stdout and run.stdout.readline() == b"ready\n" for run in runs):
            sys.exit(f"failed: {' '.join(command)}")
        seconds = time.monotonic() - began
        kernel = kernel_kilobytes() - kernel
        own = sum(unshared_kilobytes(run.pid) for run in runs)
    if any(run.returncode for run in runs):
        sys.exit(f"failed at its end: {' '.join(command)}")
    each = (seconds * 1000 / count, own / 1024 / count, kernel / 1024 / count)
    return [f"{count} of {name}", f"{seconds:.2f}", *(f"{figure:.1f}" for figure in each)]


def run(place: Workplace, quick: bool) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    rows = []
    for count in (2, 20) if quick else (20, 200):
        with socket.create_server(("127.0.0.1", 0), backlog=count) as server:
            port = server.getsockname()[1]
            corral = place.corral("--quiet", "--review", "--allow", f"localhost:{port}")
            script = f"echo >changed; exec 3<>/dev/tcp/localhost/{port}"
            rows += [row("corral", corral, script, count)]
        rows += [row("bubblewrap", place.bubblewrap(), "true", count)]
    print_table(["At once", "all ready, s", "ms each", "own MB each", "kernel MB each"], rows)
