"""What 20 and 200 sandboxes at once cost, each with a connection and a reviewed workspace."""

import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from measure import at_most, print_table
from workplace import Workplace

COMMAND_NAMES = {"bash", "cat"}


class Cost(NamedTuple):
    """Of one sandbox among many."""

    start_ms: float
    end_ms: float
    process_mb: float
    kernel_mb: float


def kilobytes(text: str, *fields: str) -> int:
    return sum(map(int, re.findall(rf"^(?:{'|'.join(fields)}):\s+(\d+)", text, re.MULTILINE)))


def unshared_kilobytes(pid: int) -> int:
    """Of a process and those under it, less the command. All sandboxes share the program's text."""
    status = Path(f"/proc/{pid}/status").read_text()
    is_own = status.split()[1] not in COMMAND_NAMES
    total = kilobytes(status, "RssAnon", "VmPTE") if is_own else 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError):  # a thread that has just ended
            total += sum(map(unshared_kilobytes, map(int, (task / "children").read_text().split())))
    return total


def kernel_kilobytes() -> int:
    """Of the whole machine: namespaces, mounts, sockets, threads and files in memory."""
    return kilobytes(Path("/proc/meminfo").read_text(), "Slab", "KernelStack", "Percpu", "Shmem")


def cost_of(sandbox: list[str], script: str, count: int, state: str) -> Cost:
    command = [*sandbox, "bash", "-ec", f"{script}; echo ready; exec cat"]
    env = {**os.environ, "XDG_STATE_HOME": state}
    time.sleep(3)  # while the kernel frees the last round's namespaces
    with ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile("a+"))
        kernel, began = kernel_kilobytes(), time.monotonic()
        pipe = subprocess.PIPE
        runs = [
            stack.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=env)
            )
            for _ in range(count)
        ]
        is_ready = all(run.stdout and run.stdout.readline() == b"ready\n" for run in runs)
        start = time.monotonic() - began
        kernel = kernel_kilobytes() - kernel
        own = sum(unshared_kilobytes(run.pid) for run in runs)
        began = time.monotonic()
        for run in runs:
            if run.stdin:
                run.stdin.close()
        if any(run.wait() for run in runs) or not is_ready:
            errors.seek(0)
            sys.exit(f"failed: {' '.join(command)}\n{errors.read(2000)}")
        end = time.monotonic() - began
    return Cost(*(total / count for total in (start * 1000, end * 1000, own / 1024, kernel / 1024)))


def cost_of_corral(place: Workplace, count: int) -> Cost:
    """With a state folder of its own, so that no round meets another's pending reviews."""
    with socket.create_server(("127.0.0.1", 0), backlog=count) as server:
        port = server.getsockname()[1]
        corral = place.corral("--quiet", "--review", "--allow", f"localhost:{port}")
        script = f"echo >changed; exec 3<>/dev/tcp/localhost/{port}"
        return cost_of(corral, script, count, tempfile.mkdtemp(dir=place.folder))


def run(place: Workplace, quick: bool) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    counts = (2, 20) if quick else (20, 200)
    costs = {
        "corral": [cost_of_corral(place, count) for count in counts],
        "bubblewrap": [cost_of(place.bubblewrap(), "true", count, "") for count in counts],
    }
    rows = []
    for name, pair in costs.items():
        few, many = ([*cost, cost.process_mb + cost.kernel_mb] for cost in pair)
        for count, figures in zip(counts, (few, many)):
            rows.append([f"{name}, one of {count}", *(f"{figure:.1f}" for figure in figures)])
        ratios = (f"{new / old:.2f}×" if old > 0 else "" for old, new in zip(few, many))
        rows.append([f"{name}, growth (1 is linear)", *ratios])
    print_table(
        ["At once", "start, ms", "end, ms", "processes, MB", "kernel, MB", "in all, MB"], rows
    )
    cost = costs["corral"][1]
    at_most(f"Memory for each of {counts[1]}", cost.process_mb + cost.kernel_mb, 10, " MB")
