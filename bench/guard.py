"""What live mode's guard and the scan for secrets cost on a tree of 100,000 files."""

import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from measure import at_most, compare, print_table
from projects import project_of
from timing import after_end, inside, open_shell, until_start, whole
from workplace import Workplace

# The shapes that corral looks for, in ripgrep's syntax.
SECRET_PATTERN = (
    r"A[KS]IA[A-Z2-7]{16}|gh[pousr]_\w{36}|github_pat_\w{70}|glpat-[\w-]{20}|sk-[\w-]{40}"
    r"|AIza[\w-]{35}|GOCSPX-|xox[bp]-|xapp-|[sr]k_live_|npm_\w{36}|pypi-AgE|hf_\w{34}|dckr_pat_"
    r"|dop_v1_|SG\.[\w.-]{66}|hvs\.[\w-]{90}|PRIVATE KEY|aws_secret_access_key|://\w+:\w+@"
)


def compare_work(place: Workplace, tree: Path, settle: float, rounds: int) -> None:
    with open_shell([], tree) as native, open_shell(place.corral(), tree) as live:
        time.sleep(settle)
        for title, script in (("`git status`", "git status"), ("A build", "make -B -j2 -C c")):
            shells = {"no sandbox": native, "corral": live}
            rivals = {name: partial(inside, shell, script) for name, shell in shells.items()}
            at_most(f"{title} in a large project", compare(title, rivals, rounds)[1], 1.06)


# In the sandbox: how long each file stays as it was written, until the guard swaps it for a link.
PLANTER = """
import os, shutil, sys, time
time.sleep(float(sys.argv[1]))
for round in range(int(sys.argv[2])):
    for name in (".envrc", ".vscode/tasks.json", ".git/hooks/pre-commit"):
        path = f"planted/{round}/{name}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        time.sleep(0.05)
        with open(path, "w") as file:
            file.write("planted")
        written = time.perf_counter()
        while not os.path.islink(path):
            time.sleep(0.0001)
        print((time.perf_counter() - written) * 1000)
shutil.rmtree("planted")
"""


def measure_window(place: Workplace, tree: Path, files: int, settle: float, rounds: int) -> None:
    rows = []
    for title, folder in (("An empty project", place.project), (f"{files:,} files", tree)):
        command = [
            *place.corral("--quiet"),
            "/usr/bin/python3",
            "-c",
            PLANTER,
            str(settle),
            str(rounds),
        ]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        times = [float(line) for line in result.stdout.split()]
        rows.append([title, f"{median(times):.1f}", f"{max(times):.1f}"])
    print_table(["A planted file is on the host", "median ms", "longest ms"], rows)


def run(place: Workplace, quick: bool) -> None:
    files, rounds, settle = (5000, 3, 1.0) if quick else (100_000, 21, 4.0)
    tree = project_of(place, files)
    corral = place.corral()
    starts = compare(
        "Until the command starts",
        {
            "empty project": partial(until_start, corral, place.project),
            f"{files:,} files": partial(until_start, corral, tree),
        },
        rounds * 2,
    )
    at_most("Start in a large project, beside an empty one", starts[1], 2)
    wait = f"sleep {settle}"
    compare(
        f"After the command ends, {files:,} files",
        {
            "find": partial(whole, ["find", ".", "-name", ".envrc"], tree),
            "a short run": partial(after_end, corral, tree, "touch new"),
            "a short run, --quiet": partial(after_end, place.corral("--quiet"), tree, "touch new"),
            "a long run": partial(after_end, corral, tree, f"{wait}; touch new"),
            "a long run that wrote nothing": partial(after_end, corral, tree, wait),
            "a read-only project": partial(after_end, place.corral("--ro", "."), tree, "true"),
        },
        min(rounds, 5),
    )
    measure_window(place, tree, files, settle, rounds)
    compare_work(place, tree, settle, rounds)
    ripgrep = ["rg", "--no-ignore", "--hidden", "--glob=!.git", "--no-unicode", SECRET_PATTERN, "."]
    scans = compare(
        f"Searching {files:,} files for secrets",
        {
            "ripgrep": partial(whole, ripgrep, tree),
            "corral scan": partial(whole, [corral[0], "scan"], tree),
        },
        min(rounds, 7),
    )
    at_most("`corral scan`, beside ripgrep", scans[1], 3)
