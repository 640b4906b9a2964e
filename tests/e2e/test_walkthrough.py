"""The commands in the README and the guide work in the order given, and print what is shown.

A `console` block has commands after "$ ", each with its output, in which a line "..." stands for
any lines. An `sh` block has only commands. A command with no output to compare must succeed.
A `python` block is run, and a `yaml` block is saved under the name in its first line.
"""

import json
import re

import pytest
from conftest import SOURCE
from support.npm_registry import Registry
from support.sandboxes import with_python_sdk
from support.tools import require
from support.user import PYTHON

pytest_plugins = ["support.lab"]

PAGES = ["README.md", "docs/guide.md"]
NOT_RUN = {
    "scripts/start": "it installs packages and builds; .ci/run runs it",
    "scripts/test": "it would run this test again",
    "scripts/install": "it installs packages and builds; test_distribution.py runs it",
    "corral attach fix": "it waits for a key on a terminal; test_runs.py covers it",
    "corral --repo acme/shop --branch fix-cart claude": "it needs GitHub; see test_repository.py",
}
# A real agent would wait for a model; test_real_agents.py runs those. Detached, this one stays.
AGENT = "#!/bin/sh\nif [ -t 0 ]; then exec cat; fi\n"
VARYING = {r"\b[0-9a-f]{8}\b": "ID", r"(?m) in \d+m?s$": " in TIME"}


def steps_of(page):
    """Each is a kind, its text, and the lines of output that the page shows."""
    for kind, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (SOURCE / page).read_text()):
        if kind == "sh":
            kind, text = "console", re.sub(r"(?m)^(?=.)", "$ ", text)
        if kind != "console":
            yield kind, text, []
            continue
        for step in re.split(r"(?m)^\$ ", text)[1:]:
            command, *shown = step.splitlines()
            yield "command", re.sub(r"  +# .*", "", command), shown


def stable(lines):
    text = "".join(f"{line.rstrip()}\n" for line in lines if line.strip())
    for pattern, word in VARYING.items():
        text = re.sub(pattern, word, text)
    return text


def matches(shown, printed):
    lines = stable(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    return bool(re.fullmatch(pattern, stable(printed)))


@pytest.fixture
def ada(user, lab):
    """The reader, in the project that the pages describe."""
    require("git", "make", "curl", "npm")
    lab.serve("registry.npmjs.org", handler=Registry)
    user.project = user.mkdir(user.home / "src/shop")
    user.write(user.home / ".ssh/id_ed25519", "a decoy\n")
    user.write(user.home / "data/sales.csv", "north,120\n")
    user.write("package.json", json.dumps({"name": "shop", "dependencies": {"greet": "1.0.0"}}))
    user.write("cart.js", "const tax = 0.1;\n")
    user.write("Makefile", "report:\n\t@cat ~/data/sales.csv\n")
    user.write(".env", "PORT=3000\nDB_PASSWORD=swordfish-9000\n")
    user.write(".gitignore", ".env\nnode_modules\n")
    user.write(user.home / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
    user.sh("git init -q; git add .; git commit -qm first", check=True)
    for name in ("claude", "codex"):
        agents = user.write(user.home / ".local/bin" / name, AGENT, 0o755).parent
    user.env["PATH"] = f"{agents}:{user.corral_path.parent}:{user.env['PATH']}"
    yield user
    user.corral("stop", "fix")


def check_command(user, command, shown):
    result = user.run("bash", "-c", f"exec 2>&1; {command}")
    printed = result.stdout.replace(str(user.home), "/home/ada")
    if set(shown) <= {"..."}:
        assert result.returncode == 0, f"$ {command}\n{printed}"
    else:
        assert matches(shown, printed.splitlines()), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES)
def test_a_reader_can_follow_it(ada, page):
    steps = [step for step in steps_of(page) if step[1] not in NOT_RUN]
    assert steps
    for kind, text, shown in steps:
        if kind == "command":
            check_command(ada, text, shown)
        elif kind == "python":
            with_python_sdk(ada)
            assert "+hello" in ada.run(PYTHON, "-c", text, check=True).stdout
            assert not (ada.project / "greeting.txt").exists()
        elif kind == "yaml":
            ada.write(re.match(r"# (\S+)\n", text)[1], text)
        else:  # a setting for an editor
            assert kind == "json" and json.loads(text)


@pytest.mark.parametrize("command", NOT_RUN)
def test_what_cannot_be_run_here(command):
    assert any(text == command for page in PAGES for _, text, _ in steps_of(page))
    pytest.skip(f"{command}: {NOT_RUN[command]}")


def test_only_what_varies_may_differ():
    shown = ["run 49d78bc8 began", "...", "done"]
    assert matches(shown, ["run 0123abcd began", "a", "b", "done"])
    assert not matches(shown, ["run 0123abcd failed", "done"])
    assert not matches(shown, ["run 0123abcd began", "done", "and more"])
