"""Projects to review, and what is in them."""

import json
import os
import stat
from pathlib import Path

REVIEW = ["--review"]
IDENTITY = "[user]\nname = Ann\nemail = ann@example.test\n[init]\ndefaultBranch = main\n"
LINES = "".join(f"line {number}\n" for number in range(1, 21))


def make_repository(person):
    person.write(person.home / ".gitconfig", IDENTITY)
    for path in ("a.txt", "b.txt", "src/main.c", "src/deep/util.c"):
        person.write(path, f"// {path}\n{LINES}")
    person.write(".gitignore", "build/\n")
    person.sh("git init -q; git add .; git commit -qm start", check=True)


def stage(person, script, *flags):
    return person.confined_sh(script, flags=[*REVIEW, *flags], check=True)


def changes(person, *words):
    return json.loads(person.corral("diff", "--json", *words, check=True).stdout)


def held(person):
    return {file["path"]: file["held"] for file in changes(person)["files"] if file["held"]}


def git(person, words):
    return person.sh("git " + words, check=True).stdout.strip()


def snapshot(folder, with_times=False, without=()):
    """Each path's kind, mode and content."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in without]
        for name in folders + files:
            path = Path(parent, name)
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                what = ("link", os.readlink(path))
            elif stat.S_ISREG(status.st_mode):
                time = status.st_mtime_ns if with_times else None
                what = (oct(status.st_mode), path.read_bytes(), time, status.st_uid)
            else:
                what = (oct(status.st_mode), status.st_uid)
            found[str(path.relative_to(folder))] = what
    return found
