"""A whole short run among many files, launch and exit, beside `find` with a stat of each."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from measure import at_most, compare
from projects import source_path
from timing import whole
from workplace import Workplace

FIND_WITH_STAT = ["/usr/bin/find", ".", "-size", "+1G"]


def add_empty_files(tree: Path, numbers: range) -> None:
    for number in numbers:
        path = tree / source_path(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(path, 0o644)
    os.sync()


def compare_runs(place: Workplace, tree: Path, title: str, flags: list[str], rounds: int) -> float:
    commands = {
        "find": FIND_WITH_STAT,
        "corral": [*place.corral(*flags), "/bin/true"],
        "corral --quiet": [*place.corral("--quiet", *flags), "/bin/true"],
    }
    rivals = {name: partial(whole, words, tree) for name, words in commands.items()}
    return compare(title, rivals, rounds)[1]


def run(place: Workplace, quick: bool) -> None:
    many, more, rounds = (2000, 5000, 2) if quick else (50_000, 300_000, 7)
    tree = place.project.parent / "tree"
    subprocess.run(["git", "init", "--quiet", tree], check=True)

    add_empty_files(tree, range(many))
    ratio = compare_runs(place, tree, f"`true` among {many:,} files", [], rounds)
    at_most(f"A short run among {many:,} files, beside `find` with stat", ratio, 0.25)

    add_empty_files(tree, range(many, more))
    title = f"With a deny glob, among {more:,}"
    ratio = compare_runs(place, tree, title, ["--deny", "**/*.pem"], rounds)
    at_most(f"The same with a deny glob, among {more:,}", ratio, 0.3)
    shutil.rmtree(tree)
