"""What --review costs on a large project: the start, the diff, git status and a build."""

import statistics
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from measure import at_most, interleave, print_table
from projects import project_of, source_path
from timing import until_start, whole
from workplace import Workplace


def shell(project: Path, script: str, before: list[str] | None = None) -> str:
    words = [*(before or []), "sh", "-ec", script]
    return subprocess.check_output(words, cwd=project, text=True, stdin=subprocess.DEVNULL)


def medians(rivals: Mapping[str, Callable[[], float]], rounds: int) -> list[float]:
    return [statistics.median(samples) for samples in interleave(rivals, rounds).values()]


def timed_inside(project: Path, script: str, sandbox: list[str]) -> float:
    clock = "date +%s.%N"
    first, last = shell(
        project, f"{clock}; {script} >/dev/null; {clock}; rm -f c/*.o", sandbox
    ).split()
    return (float(last) - float(first)) * 1000


def compare_diffs(place: Workplace, projects: list[Path], rounds: int) -> None:
    rows = []
    for count in (1, 100, 1000):
        name = f"edit{count}"
        script = f"for f in {' '.join(map(source_path, range(count)))}; do echo more >>$f; done"
        for project in projects:
            shell(project, script, place.corral("--quiet", "--review", "--name", name))
        rivals = {
            str(one): partial(whole, [place.corral()[0], "diff", name], one) for one in projects
        }
        small, large = medians(rivals, rounds)
        rows.append([str(count), f"{small:.0f}", f"{large:.0f}", f"{large / small:.2f}"])
    print_table(["`corral diff`, files changed", "in 1,000 files, ms", "large, ms", "ratio"], rows)


def run(place: Workplace, quick: bool) -> None:
    files, rounds = (5000, 2) if quick else (100_000, 9)
    empty, small, large = place.project, project_of(place, 1000), project_of(place, files)
    reviewed = place.corral("--quiet", "--review")
    rivals = {str(one): partial(until_start, reviewed, one) for one in (empty, large)}
    few, many = medians(rivals, 3 * rounds)
    row = ["until the command starts", f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"]
    print_table(["", "empty project, ms", "large, ms", "ratio"], [row])
    at_most("Start in a large project, beside an empty one", many / few, 2)

    rows = []
    for name, script, target in (
        ("The first `git status` of a run", "git status -s", 1.3),
        ("`git status` five times", "for n in 1 2 3 4 5; do git status -s; done", 1.3),
        ("A build", "make -sB -j2 -C c", 1.4),
    ):
        sides = {"native": [], "review": reviewed}
        timers = {side: partial(timed_inside, large, script, sides[side]) for side in sides}
        native, staged = medians(timers, rounds)
        rows.append([name, f"{native:.0f}", f"{staged:.0f}", f"{staged / native:.2f}"])
        at_most(f"{name}, beside no sandbox", staged / native, target)
    print_table(["In the large project", "no sandbox, ms", "--review, ms", "ratio"], rows)

    compare_diffs(place, [small, large], rounds)
