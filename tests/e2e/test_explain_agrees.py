"""corral explain PATH and a run give the same answer, over generated policies."""

import json
import random

import pytest
from support.user import PYTHON
from test_scan import KEY_LINES, TOKEN

FILES = {
    ".env": "PORT=1\nPASSWORD=hunter2\n",
    "plain.env": "PORT=1\n",
    "src/a.c": "a",
    "src/notes": TOKEN,
    "src/deep/b.key": "\n".join(KEY_LINES),
    "src/deep/.env": "SECRET=hunter2\n",
    "docs/c.md": "c",
    "../data/d.key": "d",
    "../data/sub/e": "e",
}
LINKS = {"to-env": ".env", "to-data": "../data", "docs/to-src": "../src/a.c"}
PROBED = [*FILES, "to-env", "to-data/sub/e", "docs/to-src"]
PATHS = [*FILES, ".", "src", "src/deep", "docs", "../data", "../data/sub", "missing"]
GLOBS = ["**/.env*", "**/*.key", "src/*", "src/**", "*/deep", "../data/*", "**/[a-c].*"]

PROBE = """
import json, sys
def attempt(path, mode):
    try:
        with open(path, mode) as file:
            return file.read() or None  # an empty one is the private home's, not the host's
    except OSError:
        return None
print(json.dumps([[attempt(path, "r"), attempt(path, "r+")] for path in sys.argv[1:]]))
"""


def draw_policy(dice):
    rules = []
    for _ in range(dice.randint(0, 5)):
        access = dice.choice(["ro", "rw", "deny", "deny", "deny-write"])
        subject = dice.choice(dice.choice([PATHS, PATHS, GLOBS]))
        if (access, subject) != ("deny", "."):
            rules.append(f"{access}:{subject}")
    return {
        "fs": rules,
        "scan": dice.choice(["off", "warn", "mask", "mask", "hide", "hide", "refuse"]),
        "workspace": dice.choice(["live", "live", "review", "readonly"]),
    }


def check_policies(user, seeds):
    for path, content in FILES.items():
        user.write((user.project / path).resolve(), content)
    for path, target in LINKS.items():
        user.link(path, target)
    answers = set()
    for seed in seeds:
        policy = draw_policy(random.Random(seed))
        flags = ["--policy", user.write(user.folder / "policy.json", json.dumps(policy))]
        run = user.confined(PYTHON, "-Sc", PROBE, *PROBED, flags=flags)
        if run.returncode == 125:
            refusal = user.corral("explain", *flags, "./.env")
            assert refusal.returncode == 125 and refusal.stderr in run.stderr, (seed, policy)
            continue
        for path, (read, written) in zip(PROBED, json.loads(run.stdout)):
            said = json.loads(user.corral("explain", "--json", *flags, "./" + path).stdout)
            access = "none" if read is None else "read" if written is None else "write"
            is_masked = read is not None and read != (user.project / path).read_text()
            assert (said["access"], said["masked"]) == (access, is_masked), (seed, policy, path)
            answers.add((access, is_masked))
    assert answers == {("none", False), ("read", False), ("read", True), ("write", False)}


def test_explain_and_a_run_agree(user):
    check_policies(user, range(12))


@pytest.mark.slow
def test_explain_and_a_run_agree_at_length(anyone):
    check_policies(anyone, range(12, 300))
