"""Random file and git operations leave the same refs, index and work tree inside as outside, but
for the guarded files that wait for the user. CORRAL_SEQUENCES_FROM and CORRAL_SEQUENCES give the
first seed and the count."""

import os
import random

import pytest
from support.guard import held
from support.sequences import Operations, Shell, first_commits

FIRST = int(os.environ.get("CORRAL_SEQUENCES_FROM", 0))
COUNT = int(os.environ.get("CORRAL_SEQUENCES", 20))
NAMES = (".envrc", "a", ".vscode/tasks.json", ".husky/h", "web/.mcp.json", "mise.toml", "b/.envrc")
# The guard's links and drafts are not among the files that a program opens by name.
AS_READ = "find . -name .git -prune -o -xtype f ! -name '.corral-*' -print | sort | xargs grep ''"


def play(user, seed, is_inside):
    dice = random.Random(seed)
    user.sh(f"find . -mindepth 1 -delete\n{first_commits(NAMES)}", check=True)
    host = Shell(user.start("sh"))
    host.do(Operations(dice, "host", NAMES).take(dice.randint(0, 4)))
    shell = Shell(user.start_confined("sh", flags=["--quiet"]) if is_inside else user.start("sh"))
    steps = []
    for line in Operations(dice, "run", NAMES).take(dice.randint(3, 10)):
        status = shell.do([f"sleep {dice.choice([0, 0, 0.03])}; {line}"])
        steps.append(
            (line.rpartition("; }; ")[2], status, shell.output("git status -s; " + AS_READ))
        )
    shell.close()
    return steps, host


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_sequence_ends_as_it_does_outside(user, seed):
    expected_steps, host = play(user, seed, False)
    expected = host.state()

    steps, host = play(user, seed, True)

    assert steps == expected_steps
    state = host.state()
    guarded = "".join(text for name, text in state.files.items() if name != "a")
    assert "token-run" not in guarded
    if held(user):
        user.corral("apply", "--held", check=True)
    state = host.state()
    assert state.modes == expected.modes, [step[:2] for step in steps]
    assert state == expected and not host.output("find . -type l")
