"""An apply is the same as doing the work directly, and happens whole or not at all."""

import itertools
import random
import re
import shutil
import signal

import pytest
from support import namespace, tools
from support.reviews import git, make_repository, snapshot, stage
from support.user import PYTHON

# Reads its operations from standard input. One that cannot be done must fail on both sides.
OPERATOR = """
import os, shutil, sys
def write(path, text, how):
    with open(path, how) as file: file.write(text)
def remove(path):
    shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
def chmod(path, mode):
    os.chmod(path, mode | (0o700 if os.path.isdir(path) else 0o600))
for line in sys.stdin:
    try: eval(line); print("done")
    except OSError as error: print(error.errno)
"""


def random_operations(dice, count):
    def path():
        return "/".join(dice.choices(["a", "b", "c d"], k=dice.choice([1, 2, 2, 3])))

    makers = [
        lambda: f"write({path()!r}, '{dice.random()}', {dice.choice('wa')!r})",
        lambda: f"write({path()!r}, '{dice.randrange(3)}', 'w')",
        lambda: f"os.makedirs({path()!r})",
        lambda: f"os.makedirs({path()!r})",
        lambda: f"remove({path()!r})",
        lambda: f"os.rename({path()!r}, {path()!r})",
        lambda: f"os.rename({path()!r}, {path()!r})",
        lambda: f"chmod({path()!r}, {dice.choice([0, 0o044, 0o155, 0o040])})",
        lambda: f"os.symlink({dice.choice(['a', 'b/a', 'gone'])!r}, {path()!r})",
    ]
    return "".join(dice.choice(makers)() + "\n" for _ in range(count))


QUICK_SEEDS = 3
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.slow] if seed >= QUICK_SEEDS else [])
    for seed in range(40)
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["", "copy"])
def test_staging_then_applying_equals_doing_and_undo_equals_the_start(user, method, seed):
    dice = random.Random(seed)
    user.env["CORRAL_REVIEW_METHOD"] = method
    operator = [PYTHON, "-Sc", OPERATOR]
    twin = user.home / "twin"
    user.run(*operator, input=random_operations(dice, 60), check=True)
    user.run("cp", "-a", user.project, twin, check=True)
    start = snapshot(user.project, with_times=True)

    for _ in range(1 + seed % 2):
        operations = random_operations(dice, 50)
        staged = user.confined(*operator, flags=["--review", "--name", "job"], input=operations)
        assert staged.stdout == user.run(*operator, input=operations, cwd=twin).stdout
    assert snapshot(user.project, with_times=True) == start != snapshot(twin, with_times=True)

    user.corral("apply", check=True)
    assert snapshot(user.project) == snapshot(twin)
    user.corral("undo", check=True)
    assert snapshot(user.project, with_times=True) == start


CALLS = "renameat renameat2 rename linkat unlinkat unlink mkdirat symlinkat write sendfile syncfs"
MIXED = "echo new >> a.txt; rm -r src; echo file > src; mkdir -p lib/x; ln -s a.txt lib/x/link"


def kill_at_each_call(user, command, calls):
    """Kills the command at its Nth call of each kind, until it lives to the end. strace follows
    no child, so only corral's own calls count."""
    tools.require("strace")
    for call in calls.split():
        for count in itertools.count(1):
            inject = ["-e", f"trace=?{call}", "-e", f"inject=?{call}:signal=KILL:when={count}"]
            result = user.run("strace", "-o", "/dev/null", *inject, user.corral_path, command)
            assert result.returncode in (0, -signal.SIGKILL)
            yield
            if result.returncode == 0:
                break


def check_kills(user, command, calls):
    def state():
        return snapshot(user.project, without=["objects"])

    states = {"undo": state()}
    user.corral("apply", check=True)
    states["apply"] = state()
    opposite = "undo" if command == "apply" else "apply"
    if command == "apply":
        user.corral("undo", check=True)
    seen = set()
    for _ in kill_at_each_call(user, command, calls):
        seen.add(user.corral("diff", "--list", check=True).stderr.split(" is ")[-1])
        assert state() in states.values()
        if state() == states[command]:
            user.corral(opposite, check=True)
    return seen


def test_an_apply_that_is_killed_at_any_rename_is_rolled_back(user):
    user.write("a.txt", "old\n")
    user.write("src/main.c", "old\n")
    stage(user, MIXED)
    assert "rolled back\n" in check_kills(user, "apply", "renameat")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["apply", "undo"])
def test_a_kill_at_any_step_leaves_all_or_nothing(user, command):
    user.write("a.txt", "old\n")
    user.write("src/main.c", "old\n")
    stage(user, MIXED)
    assert {"rolled back\n", "now complete\n"} <= check_kills(user, command, CALLS)


@pytest.mark.slow
def test_a_kill_leaves_commits_and_files_in_step(user):
    make_repository(user)
    stage(user, "git switch -qc fix; echo new > a.txt; git commit -qam new")
    assert "rolled back\n" in check_kills(user, "apply", "renameat")
    git(user, "fsck")


@pytest.mark.parametrize("full", ["project", "state"])
def test_a_full_disk_changes_nothing_and_the_apply_works_later(user, full):
    small = user.project if full == "project" else user.mkdir(user.home / ".local/state")
    namespace.mount("none", small, "tmpfs", options=f"size=2m,uid={user.uid},gid={user.gid}")
    try:
        user.write("a.txt", "old\n")
        user.write("src/main.c", "old\n" * 20000)
        stage(user, MIXED + "; head -c 100000 /dev/zero > z")
        before = snapshot(user.project, with_times=True)
        filler = small / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(small).free - 40000))
        result = user.corral("apply")
        filler.unlink()
        assert result.returncode == 125 and "No space left" in result.stderr
        assert snapshot(user.project, with_times=True) == before
        user.corral("apply", check=True)
        assert (user.project / "z").stat().st_size == 100000
    finally:
        namespace.unmount(small)


@pytest.mark.parametrize("name", ["n" * 250, "taken"], ids=["long", "taken"])
def test_a_rollback_keeps_both_versions_of_a_file_that_was_edited_since(user, name):
    tools.require("strace")
    user.write(name, "old\n")
    user.write("taken.before-corral", "from an earlier crash\n")
    stage(user, f"echo new >{name}")
    kill = ["-e", "trace=syncfs", "-e", "inject=syncfs:signal=KILL"]
    user.run("strace", "-o", "/dev/null", *kill, user.corral_path, "apply")
    user.sh(f"echo mine >>{name}", check=True)
    said = user.corral("diff", "--list", check=True).stderr
    kept = re.search(r"what was there is (\S+)", said)[1]
    assert {path.name: path.read_text() for path in user.project.iterdir()} == {
        name: "new\nmine\n",
        kept: "old\n",
        "taken.before-corral": "from an earlier crash\n",
    }
