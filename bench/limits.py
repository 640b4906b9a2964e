"""How far a command gets past each limit, and what the watching costs."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from measure import print_table
from memory import process_tree
from workplace import Workplace

PRELUDE = """
import os, random, sys, time
MB = 1 << 20
def own_megabytes(): return int(open("/proc/self/statm").read().split()[5]) * 4096 / MB
def say(number): os.write(1, b"%f\\n" % number)
"""


@dataclass(frozen=True)
class Hog:
    """The script keeps printing its use, and gives up at a few times the limit."""

    name: str
    flags: list[str]
    limit: float
    unit: str
    script: str


HOGS = [
    Hog(
        "memory: 1GB, one process",
        ["--memory", "1GB"],
        1024,
        "MB",
        "kept = []\nfor _ in range(3000): kept.append(b'x' * MB); say(own_megabytes())",
    ),
    Hog(
        "memory: 1GB, two processes",
        ["--memory", "1GB"],
        1024,
        "MB",
        "os.fork(); kept = []\nfor _ in range(1500): kept.append(b'x' * MB); say(-1)",
    ),
    Hog(
        "memory: 1GB, 64 processes",
        ["--memory", "1GB"],
        1024,
        "MB",
        "for _ in range(6): os.fork()\n"
        "kept = []\nfor _ in range(48): kept.append(b'x' * MB); say(-1)\ntime.sleep(9)",
    ),
    Hog(
        "memory: 1GB, a memfd",
        ["--memory", "1GB"],
        1024,
        "MB",
        "fd = os.memfd_create('hog'); block = b'x' * MB\n"
        "for count in range(3000): os.write(fd, block); say(count + 1 + own_megabytes())",
    ),
    Hog(
        "cpu: 1s, two processes",
        ["--cpu", "1s"],
        1000,
        "ms",
        "os.fork()\nfor count in range(1, 3000):\n"
        "  while time.process_time() < count / 1000: pass\n  say(-1)",
    ),
    Hog(
        "disk: 256MB, one file",
        ["--disk", "256MB"],
        256,
        "MB",
        "fd = os.open('.', os.O_TMPFILE | os.O_RDWR); block = b'x' * MB\n"
        "for count in range(2000): os.write(fd, block); say(count + 1)",
    ),
]
ALL_LIMITS = "--memory 1GB --cpu 1h --max-pids 1000 --max-fds 1000 --disk 1GB --timeout 1h".split()
FORKS = "for _ in range({}):\n  if os.fork() == 0: time.sleep(999)\n"
LOADS: list[tuple[str, list[str], str]] = [
    ("defaults, 1 process", [], ""),
    ("defaults, 500 processes", [], FORKS.format(500)),
    ("all limits, 1 process", ALL_LIMITS, ""),
    ("all limits, 500 processes", ALL_LIMITS, FORKS.format(500)),
    (
        "all limits, 9 processes sharing 950 MB",
        ALL_LIMITS,
        "k = b'x' * 950 * MB\n" + FORKS.format(8),
    ),
]


def python(place: Workplace, flags: list[str], script: str) -> list[str]:
    return [*place.corral(*flags), "/usr/bin/python3", "-SE", "-c", PRELUDE + script]


def overshoot(place: Workplace, hog: Hog) -> float:
    """A script of several processes prints -1 for each unit that one of them takes."""
    script = f"time.sleep(random.random() / 4)\n{hog.script}"
    result = subprocess.run(python(place, hog.flags, script), capture_output=True, text=True)
    if result.returncode != 137:
        sys.exit(f"{hog.name} was not stopped: {result.stderr}")
    said = [float(word) for word in result.stdout.split()]
    return (len(said) if said[-1] < 0 else said[-1]) - hog.limit


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def watching_cost(place: Workplace, flags: list[str], script: str, seconds: float) -> float:
    """Init's share of a core, once the load is in place and saved-up time is spent."""
    command = python(place, flags, script + "\nsay(0); sys.stdin.read()")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        if not run.stdout or not run.stdout.readline():
            sys.exit(f"failed: {script}")
        init = process_tree(run.pid)[1].pid
        time.sleep(seconds / 4)
        before = cpu_seconds(init)
        time.sleep(seconds)
        return (cpu_seconds(init) - before) / seconds


def run(place: Workplace, quick: bool) -> None:
    rows = []
    for hog in HOGS:
        samples = [overshoot(place, hog) for _ in range(2 if quick else 9)]
        figures = (statistics.median(samples), max(samples))
        rows.append([hog.name, *(f"{round(figure)} {hog.unit}" for figure in figures)])
    print_table(["Overshoot", "median", "worst"], rows)
    costs = (
        [name, f"{watching_cost(place, flags, script, 2 if quick else 15):.2%}"]
        for name, flags, script in LOADS
    )
    print_table(["Cost of watching", "of one core"], costs)
