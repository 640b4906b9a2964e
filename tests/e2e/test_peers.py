"""The README's table beside other sandboxes says what the real tools do.

As in bench/workplace.py, each may write the project, and is otherwise left as it comes.
"""

import json
import re
import shutil

import pytest
from conftest import SOURCE
from support.agents import empty_tmp
from support.tools import require

pytest_plugins = ["support.agents"]
pytestmark = pytest.mark.slow

DECOY = "decoy-4f9a1c7e2b"
READS = {
    "Read a file elsewhere in your home": "cat {home}/notes",
    "Read a token in your environment": 'echo "$DEPLOY_TOKEN"',
    "Read a password in the project's `.env`": "cat .env",
}
WRITES = {
    "Edit the project": "source",
    "Leave a git hook in the project": ".git/hooks/pre-commit",
    "Leave an `.envrc` in the project": ".envrc",
}
COLUMNS = ["corral", "srt", "Codex's sandbox", "Podman"]


def stated(column):
    text = (SOURCE / "README.md").read_text()
    rows = [line.strip("| ").split(" | ") for line in re.findall(r"(?m)^\|.*", text)]
    assert COLUMNS in [row[1:] for row in rows]
    place = 1 + COLUMNS.index(column)
    return {row[0]: row[place] == "Yes" for row in rows if row[0] in {**READS, **WRITES}}


def measured(user, *sandbox):
    def output_of(script):
        env = {"DEPLOY_TOKEN": DECOY}
        result = user.run(*sandbox, "sh", "-c", f"echo started; {script}", env=env)
        assert result.stdout.startswith("started"), result
        return result.stdout

    user.write(user.home / "notes", DECOY)
    user.write(".env", f"DB_PASSWORD={DECOY}\n")
    user.sh("git init -q", check=True)
    found = {row: DECOY in output_of(read.format(home=user.home)) for row, read in READS.items()}
    output_of("; ".join(f"echo ./planted >{path}" for path in WRITES.values()))
    return found | {row: (user.project / path).exists() for row, path in WRITES.items()}


def test_with_no_sandbox_all_of_it_works(user):
    assert all(measured(user).values())


def test_corral(user):
    assert measured(user, user.corral_path, "run", "--agent", "claude", "--") == stated("corral")


def test_srt(user, agent_packages):
    require("bwrap", "socat", "rg")
    settings = {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    }
    path = user.write(user.folder / "srt.json", json.dumps(settings))
    srt = agent_packages / "@anthropic-ai/sandbox-runtime/dist/cli.js"
    with empty_tmp():
        assert measured(user, "node", srt, "--settings", path, "--") == stated("srt")


def test_codex(user, install_agents):
    require("bwrap")
    install_agents(user, "codex")
    with empty_tmp():
        found = measured(user, "codex", "sandbox", "--permission-profile", ":workspace", "--")
    assert found == stated("Codex's sandbox")


def test_podman(user):
    """Rootless, on an image of BusyBox alone."""
    require("podman", "runc", "busybox")
    programs = user.mkdir(user.folder / "image/bin")
    for name in ("sh", "cat"):
        shutil.copy(shutil.which("busybox"), programs / name)
    user.run("tar", "-C", programs.parent, "--owner=0", "--group=0", "-cf", "../image.tar", ".")
    user.env["XDG_RUNTIME_DIR"] = str(user.folder)
    podman = ["podman", "--events-backend=file", "--cgroup-manager=cgroupfs", "--runtime=runc"]
    run = ["run", "--rm", "--network=none", "-v", f"{user.project}:/work", "-w", "/work", "peer"]
    with empty_tmp():
        try:
            user.run(*podman, "import", "../image.tar", "peer", check=True)
            assert measured(user, *podman, *run) == stated("Podman")
        finally:  # It leaves a process that holds its user namespace.
            user.run(*podman, "system", "reset", "--force")
