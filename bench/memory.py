"""The resident memory of each sandbox's own processes while a command waits."""

import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import at_most, print_table
from workplace import Workplace

WAIT = "echo ready; exec cat"
COMMAND_NAMES = {"bash", "cat"}


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    megabytes: float


def all_processes() -> list[Process]:
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            lines = status.read_text(errors="replace").splitlines()
        except OSError:
            continue  # it has just ended
        fields = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
        kilobytes = int(fields.get("VmRSS", "0").split()[0])
        found.append(
            Process(int(fields["Pid"]), int(fields["PPid"]), fields["Name"], kilobytes / 1024)
        )
    return found


def process_tree(root: int) -> list[Process]:
    processes = all_processes()
    tree = [process for process in processes if process.pid == root]
    for parent in tree:
        tree.extend(process for process in processes if process.parent == parent.pid)
    return tree


def row(name: str, sandbox: list[str], script: str) -> list[str]:
    command = [*sandbox, "bash", str(write_script(script))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launched:
        if not launched.stdout or launched.stdout.readline() != b"ready\n":
            sys.exit(f"failed: {' '.join(command)}")
        own = [each for each in process_tree(launched.pid) if each.name not in COMMAND_NAMES]
    total = sum(process.megabytes for process in own)
    return [name, f"{own[0].megabytes:.1f}", f"{total:.1f}", str(len(own))]


def write_script(text: str) -> Path:
    script = Path("script.sh")
    script.write_text(f"set -e; {text}\n")
    return script


def run(place: Workplace, quick: bool) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connected = place.corral("--allow", f"localhost:{port}")
        rows = [
            row("corral", place.corral(), WAIT),
            row("corral, connected", connected, f"exec 3<>/dev/tcp/localhost/{port}; {WAIT}"),
        ]
    peers = list(place.sandboxes(place.project).items())[2:]
    rows += [row(name, words, WAIT) for name, words in peers]
    at_most("The supervisor's memory", float(rows[1][1]), 8, " MB")
    print_table(["Resident memory", "supervisor MB", "all its processes MB", "processes"], rows)
