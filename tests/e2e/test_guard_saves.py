"""However the user and the command save a guarded file, and whenever, the last save is kept."""

import os
import random
import shutil
from pathlib import Path

import pytest
from support.guard import COMMIT, finish, started_shell
from support.user import ask

pytest_plugins = ["support.developer"]

FIRST = int(os.environ.get("CORRAL_SEQUENCES_FROM", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("CORRAL_SEQUENCES", "6")))
PATHS = [".envrc", ".mcp.json", ".vscode/tasks.json", "web/.envrc", "web/.vscode/tasks.json"]
IN_PLACE = [
    "echo {line} >{path}",
    "echo {line} >>{path}",
    "(sleep {pause}; echo {line}) >{path}",
    "(sleep {pause}; echo {line}) >>{path}",
]
REPLACING = [
    "echo {line} >draft; mv draft {path}",
    "rm -f {path}; sleep {pause}; echo {line} >{path}",
    "mv {path} backup || true; (sleep {pause}; echo {line}) >{path}; rm -f backup",
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", ["plain", "two runs", "two file systems"])
def test_the_last_save_is_in_the_project_or_held(dev, request, seed, layout):
    state = dev.home / ".local/state"
    if layout == "two file systems":
        state = Path(f"/dev/shm/corral-test-{os.getpid()}")
        dev.env["XDG_STATE_HOME"] = str(state)
        request.addfinalizer(lambda: shutil.rmtree(state))
    draw = random.Random(seed)
    path = draw.choice(PATHS)
    dev.mkdir(os.path.dirname(path))
    if draw.random() < 0.5:
        dev.write(path, "old\n")
    dev.write("mise.toml", "")  # so that mv is wrapped from the start
    dev.sh(f"git add -A; {COMMIT}", check=True)
    shells = [started_shell(dev, busy=draw.random() < 0.8)]
    shells += [started_shell(dev)] if layout == "two runs" else []

    has_replaced = False
    for step in range(draw.randint(2, 6)):
        pause, rest = draw.choices([0, 0.002, 0.02, 0.1, 0.3], k=2)
        if layout == "two file systems" or step == 0:
            rest += 0.1  # past the windows that docs/guard.md names
        way = draw.choice(IN_PLACE + REPLACING)
        is_users = draw.random() < 0.6
        line = f"users-{step}" if is_users else f"planted-{step}"
        save = f"sleep {rest}; " + way.format(line=line, path=path, pause=pause)
        has_replaced |= is_users and way in REPLACING
        if is_users:
            dev.sh(save, check=True)
        else:
            print("inside:", save)
            assert ask(shells[0], save) == 0
    said = [finish(shell) for shell in draw.sample(shells, len(shells))]

    file = dev.project / path
    left = file.read_text() if file.exists() else ""
    assert not file.is_symlink()
    assert "planted" not in left or (has_replaced and "replaced from outside" in "".join(said))
    held = list(state.glob("corral/projects/*/held/*.file"))
    assert not any(it.is_symlink() for it in held), said
    assert line in left + "".join(it.read_text() for it in held), said
