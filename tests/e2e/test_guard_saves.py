"""However the user and the command save a guarded file, and whenever, the last save is kept."""

import os
import random

import pytest
from support.guard import COMMIT, finish, held, started_shell
from support.user import ask

pytest_plugins = ["support.developer"]

FIRST = int(os.environ.get("CORRAL_SEQUENCES_FROM", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("CORRAL_SEQUENCES", "12")))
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
def test_the_last_save_is_in_the_project_or_held(dev, seed):
    draw = random.Random(seed)
    path = draw.choice(PATHS)
    dev.mkdir(os.path.dirname(path))
    if draw.random() < 0.5:
        dev.write(path, "old\n")
    dev.write("mise.toml", "")  # so that mv is wrapped from the start
    dev.sh(f"git add -A; {COMMIT}", check=True)
    shell = started_shell(dev, busy=draw.random() < 0.8)
    for step in range(draw.randint(2, 6)):
        line = f"line-{step}"
        pause, rest = draw.choices([0, 0.002, 0.02, 0.1, 0.3], k=2)
        save = f"sleep {rest}; " + draw.choice(IN_PLACE + REPLACING)
        save = save.format(line=line, path=path, pause=pause)
        if draw.random() < 0.6:
            dev.sh(save, check=True)
        else:
            print("inside:", save)
            assert ask(shell, save) == 0
    said = finish(shell)

    kept = [file.read_text() for file in [*held(dev), dev.project / path] if file.exists()]
    assert line in "".join(kept), said
    assert not (dev.project / path).is_symlink()
