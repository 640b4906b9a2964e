"""A compile, `git status` and an offline `npm install` in each sandbox."""

import io
import json
import shutil
import tarfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import Popen

from measure import at_most, interleave, print_table
from projects import project_of
from timing import inside, open_shell
from workplace import Workplace

Shells = dict[str, Popen[str]]
Ratios = dict[str, float]

FILES_IN_A_PACKAGE = 30
NPM = (
    "npm install --offline --no-audit --no-fund --no-update-notifier --prefix web --cache web/.npm"
)
WORK = {"A compile": "make -B -j2 -C c", "`git status`": "git status", "`npm install`": NPM}
ALLOW_EVERY_CALL = """
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
assert seccomp.seccomp_load(ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


def make_package(path: Path, name: str) -> None:
    files = {
        f"lib/{n % 3}/{n}.js": f"exports.f = () => {n};\n" * 99 for n in range(FILES_IN_A_PACKAGE)
    }
    files["package.json"] = json.dumps({"name": name, "version": "1.0.0"})
    with tarfile.open(path, "w:gz") as archive:
        for file, text in files.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


def make_web_folder(folder: Path, packages: int) -> None:
    folder.mkdir()
    names = [f"package{number}" for number in range(packages)]
    for name in names:
        make_package(folder / f"{name}.tgz", name)
    wanted = {name: f"file:{name}.tgz" for name in names}
    (folder / "package.json").write_text(json.dumps({"dependencies": wanted}))


def afresh(shell: Popen[str], script: str, project: Path) -> float:
    shutil.rmtree(project / "web/node_modules", ignore_errors=True)
    return inside(shell, script)


def open_shells(stack: ExitStack, sandboxes: Mapping[str, list[str]], project: Path) -> Shells:
    shells = {
        name: stack.enter_context(open_shell(words, project)) for name, words in sandboxes.items()
    }
    time.sleep(2)  # corral's guard walks the project once
    return shells


def compare(script: str, shells: Shells, project: Path, rounds: int) -> tuple[float, Ratios]:
    """Milliseconds with no sandbox, and each sandbox's ratio to that."""
    rivals = {name: partial(afresh, shell, script, project) for name, shell in shells.items()}
    interleave(rivals, 1)
    samples = interleave(rivals, rounds)
    native = samples.pop("no sandbox")
    # Against the same round, since the machine's speed drifts by more than the differences.
    return median(native), {
        name: median(mine / its for mine, its in zip(times, native))
        for name, times in samples.items()
    }


def row(title: str, shells: Shells, project: Path, rounds: int) -> list[str]:
    native, ratios = compare(WORK[title], shells, project, rounds)
    at_most(f"{title}, beside no sandbox", ratios["corral"], 1.06)
    return [title, f"{native:.0f} ms", *(f"{ratio:.2f}×" for ratio in ratios.values())]


def split_by_layer(place: Workplace, project: Path, rounds: int) -> None:
    filtered = ["/usr/bin/python3", "-c", ALLOW_EVERY_CALL]
    sandboxes: dict[str, list[str]] = {
        "no sandbox": [],
        "only a seccomp filter that allows every call": filtered,
        "bubblewrap under that filter": filtered + place.bubblewrap(project),
        "corral without Landlock": place.corral_without("landlock"),
        "corral": place.corral(),
    }
    with ExitStack() as stack:
        _, ratios = compare("git status", open_shells(stack, sandboxes, project), project, rounds)
    print_table(
        ["`git status`", "× no sandbox"], ([name, f"{each:.3f}"] for name, each in ratios.items())
    )


def run(place: Workplace, quick: bool) -> None:
    project = project_of(place, 1000 if quick else 10_000)
    make_web_folder(project / "web", 5 if quick else 40)
    with ExitStack() as stack:
        shells = open_shells(stack, place.sandboxes(project), project)
        rounds = {"A compile": 21, "`git status`": 101, "`npm install`": 21}
        print_table(
            ["Work", *shells],
            (row(title, shells, project, 1 if quick else rounds[title]) for title in WORK),
        )
    split_by_layer(place, project, 1 if quick else 201)
    shutil.rmtree(project / "web")
