"""What the released program stored opens whole. test_review_formats.py has reviews and undo."""

import json
import signal

import pytest
from support.oauth import OAuthServer
from support.records import LiveRun, logged, on_terminal, read_until
from test_logins import CALL, LOG_IN, inside, serve_api

pytest_plugins = ["support.lab", "support.released"]
pytestmark = pytest.mark.slow


def test_trust_holds_until_the_policy_changes(user, current):
    user.write("corral.yaml", "env: [WORD=trusted]\n")
    user.corral("trust", check=True)
    user.corral_path = current
    assert user.confined_sh("echo $WORD").stdout == "trusted\n"
    user.write("corral.yaml", "env: [WORD=other]\n")
    assert "has changed since it was trusted" in user.confined("true").stderr


def test_records_read_the_same(user, current):
    user.confined_sh("getent hosts a.test || exit 3", flags=["--name", "job"])
    before = logged(user, "job")
    user.corral_path = current
    assert logged(user, "job") == before and before[-1]["exit_status"] == 3
    assert len(user.corral("log", "--list", "--json").stdout.splitlines()) == 1


def test_the_private_home_keeps_its_files(user, current):
    user.write(user.home / ".npmrc", "ignore-scripts=true\n")
    user.confined_sh("mkdir -p ~/.cache/a; echo kept | tee ~/.cache/a/b ~/.npmrc", check=True)
    user.corral_path = current
    assert user.confined_sh("cat ~/.cache/a/b ~/.npmrc.replaced").stdout == "kept\nkept\n"


def test_held_files_are_shown_and_restored(user, current):
    user.write("web/.envrc", "mine\n")
    user.confined_sh("echo changed >web/.envrc; echo new >.mcp.json; ln -s /etc .idea", check=True)
    user.corral_path = current
    assert len(json.loads(user.corral("diff", "--json").stdout)["held"]) == 3
    assert "+changed" in user.corral("diff").stdout
    user.corral("apply", "--held", check=True)
    assert user.sh("cat web/.envrc .mcp.json; readlink .idea").stdout == "changed\nnew\n/etc\n"


def test_the_sweep_that_a_killed_run_owes_is_made(user, current):
    user.write("web/.envrc", "mine\n")
    run = LiveRun(user)
    assert run.ask("echo planted >.mcp.json; echo done") == "done"
    run.process.send_signal(signal.SIGKILL)
    run.process.wait()
    user.corral_path = current
    user.confined("true", check=True)
    assert not (user.project / ".mcp.json").exists()
    assert (user.project / "web/.envrc").read_text() == "mine\n"


def test_a_link_that_an_earlier_run_could_have_made_is_not_followed(user, current):
    shared, private = user.mkdir(user.home / "shared"), user.write(user.home / "private", "secret")
    user.confined("ln", "-s", private, shared / "link", flags=["--rw", shared], check=True)
    user.corral_path = current
    refused = user.confined("cat", private, flags=["--ro", shared / "link"])
    assert refused.returncode == 125 and "a sandbox could have made" in refused.stderr


def test_a_noted_origin_grants_no_other(user, current):
    user.sh("git init -q; git remote add origin https://github.com/acme/shop", check=True)
    user.confined("git", "remote", "set-url", "origin", "https://github.com/acme/bank", check=True)
    user.corral_path = current
    refused = user.confined("true", flags=["--branch", "fix"])
    assert refused.returncode == 125 and "corral trust" in refused.stderr


def test_an_answer_about_presets_holds(user, current):
    user.write("package.json", "{}")
    with on_terminal(user, "run", "--agent", "claude", "--", "true") as (run, keyboard):
        read_until(keyboard, "]")
        with open(keyboard, "w", closefd=False) as keys:
            keys.write("y\n")
        assert run.wait(60) == 0
    user.corral_path = current
    assert "your answer" in user.corral("explain", "--agent", "claude").stdout


def test_a_login_from_inside_still_works(user, lab, current):
    serve_api(lab, OAuthServer(lab))
    inside(user, LOG_IN, check=True)
    user.corral_path = current
    assert inside(user, CALL).stdout == "200 "
