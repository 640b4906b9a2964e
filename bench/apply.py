"""`corral apply` beside a plain copy, and what it keeps of a large file."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from measure import at_most, compare
from projects import write_sources
from timing import whole
from workplace import Workplace

LARGE_BYTES = 64 << 20


def stage(place: Workplace, project: Path, flags: list[str], script: str) -> None:
    subprocess.run(["git", "init", "--quiet", project], check=True)
    command = [*place.corral("--quiet", "--review", *flags), "sh", "-ec", script]
    subprocess.run(command, cwd=project, check=True)


def time_copy(source: Path, project: Path) -> float:
    os.sync()
    taken = whole(["sh", "-ec", f"cp -a {source}/src .; sync --file-system ."], project)
    shutil.rmtree(project / "src")
    return taken


def time_apply(corral: str, project: Path) -> float:
    os.sync()
    taken = whole([corral, "apply"], project)
    subprocess.run([corral, "undo"], cwd=project, check=True, capture_output=True)
    return taken


def count_kept_copies(place: Workplace) -> int:
    project = place.project.parent / "apply-large"
    stage(place, project, [], f"head -c {LARGE_BYTES} /dev/urandom >large")
    whole([place.corral()[0], "apply"], project)
    assert (project / "large").stat().st_size == LARGE_BYTES
    state = place.project.parent / ".local/state/corral"
    search = f"find . -name work -prune -o -size {LARGE_BYTES}c -print".split()
    return len(subprocess.check_output(search, cwd=state).splitlines())


def run(place: Workplace, quick: bool) -> None:
    files, rounds = (200, 2) if quick else (5000, 7)
    source, project = place.folder / "new-files", place.project.parent / "apply"
    write_sources(source, files)
    stage(place, project, ["--ro", str(source)], f"cp -a {source}/src .")
    rivals = {
        "`cp -a` and a sync": partial(time_copy, source, project),
        "corral apply": partial(time_apply, place.corral()[0], project),
    }
    ratio = compare(f"{files:,} new files", rivals, rounds)[1]
    at_most(f"`apply` of {files:,} files, beside `cp -a` and a sync", ratio, 2)
    at_most("Copies that it keeps of a large file", count_kept_copies(place), 0, "")
