"""Git projects to measure in."""

import os
import random
import subprocess
import time
from pathlib import Path

from workplace import Workplace

FILES_IN_A_FOLDER = 10
WORDS = "int return value const if else for index struct name_of(path); { } = + // https://a.test/"
C_UNIT = """#include <stdio.h>
#include <stdlib.h>
int f%d(int n) { int sum = 0; while (n-- > 0) sum += printf("%%d", rand()); return sum; }
"""


def source_path(number: int) -> str:
    return "/".join(["src", *f"{number // FILES_IN_A_FOLDER:04}", f"file{number}.txt"])


def write_sources(project: Path, files: int) -> None:
    dice = random.Random(1)
    texts = [" ".join(dice.choices(WORDS.split(), k=700)) + "\n" for _ in range(100)]
    for number in range(files):
        path = project / source_path(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(texts[number % len(texts)])


def project_of(place: Workplace, files: int, c_files: int = 40) -> Path:
    """Text files under src/, and C files with a Makefile under c/. It is made once."""
    project = place.project.parent / f"files-{files}"
    if project.exists():
        return project
    (project / "c").mkdir(parents=True)
    write_sources(project, files)
    for number in range(c_files):
        (project / f"c/f{number}.c").write_text(C_UNIT % number)
    objects = " ".join(f"f{number}.o" for number in range(c_files))
    (project / "c/Makefile").write_text(f"CFLAGS = -O2\nall: {objects}\n")
    (project / ".gitignore").write_text("*.o\n/web/\n")
    time.sleep(1)  # or git would read again each file that is as new as its index
    script = "git init -q; git add -A; git -c gc.auto=0 commit -qm tree; git gc -q"
    subprocess.run(["sh", "-ec", script], cwd=project, check=True)
    os.sync()
    return project
