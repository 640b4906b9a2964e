"""What live mode's guard and the scan for secrets cost on a tree of 100,000 files."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

from measure import interleave, print_table
from workplace import Workplace

FILES_IN_A_FOLDER = 10
C_FILES = 40
WORDS = "int return value const if else for index struct name_of(path); { } = + // https://a.test/"
# The shapes that corral looks for, in ripgrep's syntax.
SECRET_PATTERN = (
    r"A[KS]IA[A-Z2-7]{16}|gh[pousr]_\w{36}|github_pat_\w{70}|glpat-[\w-]{20}|sk-[\w-]{40}"
    r"|AIza[\w-]{35}|GOCSPX-|xox[bp]-|xapp-|[sr]k_live_|npm_\w{36}|pypi-AgE|hf_\w{34}|dckr_pat_"
    r"|dop_v1_|SG\.[\w.-]{66}|hvs\.[\w-]{90}|PRIVATE KEY|aws_secret_access_key|://\w+:\w+@"
)
Rivals = Mapping[str, Callable[[], float]]


def make_tree(project: Path, files: int) -> None:
    dice = random.Random(1)
    texts = [" ".join(dice.choices(WORDS.split(), k=700)) + "\n" for _ in range(100)]
    for number in range(files):
        folder = project / "src" / "/".join(f"{number // FILES_IN_A_FOLDER:04}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.txt").write_text(texts[number % len(texts)])
    (project / "c").mkdir()
    for number in range(C_FILES):
        (project / f"c/f{number}.c").write_text(f"#include <stdio.h>\nint f{number}(void);\n")
    objects = " ".join(f"f{number}.o" for number in range(C_FILES))
    (project / "c/Makefile").write_text(f"all: {objects}\n")
    (project / ".gitignore").write_text("*.o\n")
    time.sleep(1)  # or git would read again each file that is as new as its index
    script = "git init -q; git add -A; git -c gc.auto=0 commit -qm tree"
    subprocess.run(["sh", "-ec", script], cwd=project, check=True)


def whole(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    result = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if result.returncode > 1:
        sys.exit(f"failed: {' '.join(command)}\n{result.stderr.decode()}")
    return (time.perf_counter() - started) * 1000


def until_start(words: list[str], folder: Path) -> float:
    started = time.perf_counter()
    with subprocess.Popen([*words, "/bin/echo"], cwd=folder, stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.readline():
            sys.exit(f"failed: {' '.join(words)}")
        return (time.perf_counter() - started) * 1000


def after_end(words: list[str], folder: Path, script: str) -> float:
    """From the command's last output until corral has exited."""
    command = [*words, "sh", "-ec", script + "; echo"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.readline():
            sys.exit(f"failed: {script}")
        ended = time.perf_counter()
    return (time.perf_counter() - ended) * 1000


def inside(shell: subprocess.Popen[str], script: str) -> float:
    if not shell.stdin or not shell.stdout:
        sys.exit("the shell has no pipes")
    started = time.perf_counter()
    print(f"{script} >/dev/null; echo $?", file=shell.stdin, flush=True)
    if shell.stdout.readline() != "0\n":
        sys.exit(f"failed: {script}")
    return (time.perf_counter() - started) * 1000


def compare(title: str, rivals: Rivals, rounds: int) -> None:
    """The first rival is the yardstick."""
    interleave(rivals, 1)
    times = {name: median(samples) for name, samples in interleave(rivals, rounds).items()}
    first = next(iter(times))
    print_table(
        [title, "median ms", f"× {first}"],
        ([name, f"{taken:.1f}", f"{taken / times[first]:.2f}"] for name, taken in times.items()),
    )


def compare_work(place: Workplace, tree: Path, settle: float, rounds: int) -> None:
    """In shells that stay open, as an agent's does."""
    start = partial(
        subprocess.Popen, cwd=tree, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    with start(["sh"]) as native, start([*place.corral(), "sh"]) as live:
        time.sleep(settle)
        for title, script in (("git status", "git status"), ("A build", "make -B -j2 -C c")):
            shells = {"native": native, "live": live}
            rivals = {name: partial(inside, shell, script) for name, shell in shells.items()}
            compare(title, rivals, rounds)


def run(place: Workplace, quick: bool) -> None:
    files, rounds, settle = (5000, 3, 1.0) if quick else (100_000, 21, 4.0)
    tree = place.project.parent / "tree"
    make_tree(tree, files)
    os.sync()
    corral = place.corral()
    compare(
        "Until the command starts",
        {
            "empty project": partial(until_start, corral, place.project),
            f"{files:,} files": partial(until_start, corral, tree),
        },
        rounds * 2,
    )
    wait = f"sleep {settle}"
    compare(
        f"After the command ends, {files:,} files",
        {
            "find": partial(whole, ["find", ".", "-name", ".envrc"], tree),
            "find -cnewer": partial(whole, ["find", ".", "-cnewer", "c"], tree),
            "a short run": partial(after_end, corral, tree, "touch new"),
            "a short run, --quiet": partial(after_end, place.corral("--quiet"), tree, "touch new"),
            "a long run": partial(after_end, corral, tree, f"{wait}; touch new"),
            "a long run that wrote nothing": partial(after_end, corral, tree, wait),
            "a read-only project": partial(after_end, place.corral("--ro", "."), tree, "true"),
        },
        min(rounds, 7),
    )
    compare_work(place, tree, settle, rounds)
    ripgrep = ["rg", "--no-ignore", "--hidden", "--glob=!.git", "--no-unicode", SECRET_PATTERN, "."]
    compare(
        f"Searching {files:,} files for secrets",
        {
            "ripgrep": partial(whole, ripgrep, tree),
            "corral scan": partial(whole, [corral[0], "scan"], tree),
        },
        min(rounds, 7),
    )
