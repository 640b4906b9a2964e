"""A compile, `git status` and an offline `npm install` in each sandbox."""

import io
import json
import shutil
import tarfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import Popen

from measure import at_most, interleave, print_table
from projects import project_of
from timing import inside, open_shell
from workplace import Workplace

FILES_IN_A_PACKAGE = 30
NPM = (
    "npm install --offline --no-audit --no-fund --no-update-notifier --prefix web --cache web/.npm"
)
WORK = {"A compile": "make -B -j2 -C c", "`git status`": "git status", "`npm install`": NPM}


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


def row(title: str, shells: dict[str, Popen[str]], project: Path, rounds: int) -> list[str]:
    rivals = {name: partial(afresh, shell, WORK[title], project) for name, shell in shells.items()}
    interleave(rivals, 1)
    samples = interleave(rivals, rounds)
    native = samples.pop("no sandbox")
    # Against the same round, since the machine's speed drifts by more than the differences.
    ratios = {
        name: median(mine / its for mine, its in zip(times, native))
        for name, times in samples.items()
    }
    at_most(f"{title}, beside no sandbox", ratios["corral"], 1.03)
    return [title, f"{median(native):.0f} ms", *(f"{ratio:.2f}×" for ratio in ratios.values())]


def run(place: Workplace, quick: bool) -> None:
    project = project_of(place, 1000 if quick else 10_000)
    make_web_folder(project / "web", 5 if quick else 40)
    with ExitStack() as stack:
        shells = {
            name: stack.enter_context(open_shell(words, project))
            for name, words in place.sandboxes(project).items()
        }
        time.sleep(2)  # corral's guard walks the project once
        rounds = {"A compile": 21, "`git status`": 101, "`npm install`": 21}
        print_table(
            ["Work", *shells],
            (row(title, shells, project, 1 if quick else rounds[title]) for title in WORK),
        )
    shutil.rmtree(project / "web")
