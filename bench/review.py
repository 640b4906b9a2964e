"""What --review costs on a large project: the start, the diff, git status and a build."""

import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from measure import interleave, print_table
from workplace import Workplace

FILES_PER_FOLDER = 100
UNIT = '#include <stdio.h>\n#include <stdlib.h>\nint f%d(int n) { return printf("%%d", n); }\n'
MAKEFILE = "out/all.a: $(patsubst c/%.c,out/%.o,$(wildcard c/*.c))\n\tar rc $@ $^\n"
MAKEFILE += "out/%.o: c/%.c\n\tmkdir -p out; cc -O2 -c $< -o $@\n"


def shell(project: Path, script: str, before: list[str] | None = None) -> str:
    words = [*(before or []), "sh", "-ec", script]
    return subprocess.check_output(words, cwd=project, text=True, stdin=subprocess.DEVNULL)


def make_project(project: Path, files: int, units: int) -> Path:
    (project / "c").mkdir(parents=True)
    for number in range(files):
        folder = project / f"src/{number // FILES_PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(f"file {number}\n")
    for number in range(units):
        (project / f"c/{number}.c").write_text(UNIT % number)
    (project / "Makefile").write_text(MAKEFILE)
    (project / ".gitignore").write_text("out/\n")
    shell(project, "git init -q; git add .; git -c gc.auto=0 commit -qm start; git gc -q")
    shell(project, "sleep 1; git status -s; sync")
    return project


def medians(rivals: Mapping[str, Callable[[], float]], rounds: int) -> list[float]:
    return [1000 * statistics.median(samples) for samples in interleave(rivals, rounds).values()]


def until_start(project: Path, sandbox: list[str]) -> float:
    started = time.time()
    return float(shell(project, "date +%s.%N", sandbox)) - started


def timed_inside(project: Path, script: str, sandbox: list[str]) -> float:
    clock = "date +%s.%N"
    first, last = shell(project, f"{clock}; {script}; {clock}; rm -rf out", sandbox).split()
    return float(last) - float(first)


def time_diff(program: str, project: Path, name: str) -> float:
    started = time.perf_counter()
    subprocess.run([program, "diff", name], cwd=project, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def compare_diffs(place: Workplace, projects: list[Path], rounds: int) -> None:
    rows = []
    for count in (1, 100, 1000):
        name = f"edit{count}"
        script = f"for n in $(seq 0 {count - 1}); do echo more >> src/$((n / 100))/$n.txt; done"
        for project in projects:
            shell(project, script, place.corral("--quiet", "--review", "--name", name))
        rivals = {str(one): partial(time_diff, place.corral()[0], one, name) for one in projects}
        small, large = medians(rivals, rounds)
        rows.append([str(count), f"{small:.0f}", f"{large:.0f}", f"{large / small:.2f}"])
    print_table(["`corral diff`, files changed", "small project, ms", "large, ms", "ratio"], rows)


def run(place: Workplace, quick: bool) -> None:
    files, units, rounds = (2000, 4, 2) if quick else (100_000, 100, 9)
    top = place.project.parent / "review"
    empty = make_project(top / "empty", 0, 0)
    small = make_project(top / "small", 1000, 0)
    large = make_project(top / "large", files, units)
    reviewed = place.corral("--quiet", "--review")
    print(f"Under --review. The small project has 1,000 files, and the large one {files:,}.\n")

    rivals = {str(one): partial(until_start, one, reviewed) for one in (empty, large)}
    few, many = medians(rivals, 3 * rounds)
    row = ["until the command starts", f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"]
    print_table(["", "empty project, ms", "large, ms", "ratio"], [row])

    rows = []
    for name, script in {
        "git status, first in the run": "git status -s",
        "git status, five times": "for n in 1 2 3 4 5; do git status -s; done",
        f"make, {units} C files": "make -s",
    }.items():
        sides = {"native": [], "review": reviewed}
        timers = {side: partial(timed_inside, large, script, sides[side]) for side in sides}
        native, staged = medians(timers, rounds)
        rows.append([name, f"{native:.0f}", f"{staged:.0f}", f"{staged / native:.2f}"])
    print_table(["In the large project", "native, ms", "--review, ms", "ratio"], rows)

    compare_diffs(place, [small, large], rounds)
    shutil.rmtree(top)
