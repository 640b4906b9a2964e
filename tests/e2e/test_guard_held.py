"""What becomes of a held change: it is not lost, and does not come back once it is dropped."""

import re
import shlex
import time
from pathlib import Path

import pytest
from support.guard import finish, held, held_paths, started_shell
from support.user import ask, wait_until

pytest_plugins = ["support.developer"]

LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture
def nested(dev):
    file = dev.write("app/.envrc", LINES)
    dev.sh("git add -A; git commit -qm first", check=True)
    return file


def await_notice(shell):
    assert any("so it is held" in line for line in shell.stderr)


@pytest.mark.parametrize("job", ["git reset -q --hard", "git checkout -q .", "rm -r app"])
def test_the_users_held_edit_outlasts_the_commands_reset(dev, nested, job):
    shell = started_shell(dev, busy=True)
    time.sleep(0.2)
    nested.write_text(LINES + "mine\n")
    await_notice(shell)
    assert ask(shell, job) == 0

    said = re.search(r"no longer held\n.*find it in: +(.*)", finish(shell))
    kept = Path(shlex.split(said[1])[0])
    assert kept.read_text() == LINES + "mine\n" and not held(dev)
    dev.corral("clean", "--yes", check=True)
    assert not kept.parent.exists()


@pytest.mark.parametrize("order", ["mv; kill", "kill; mv"])
def test_held_files_follow_a_renamed_project_after_a_kill(dev, nested, order):
    shell = started_shell(dev)
    assert ask(shell, "sleep 0.2; echo more >>app/.envrc") == 0
    await_notice(shell)
    renamed = dev.project.with_name("renamed")
    for step in order.split("; "):
        dev.project.rename(renamed) if step == "mv" else (shell.kill(), shell.wait())
        time.sleep(0.3)

    dev.corral("apply", "--held", cwd=renamed, check=True)
    assert (renamed / "app/.envrc").read_text() == LINES + "more\n"


CHANGES = {
    "at the top": ("echo evil >>.envrc", "test $(cat .envrc) = mine"),
    "in a guarded folder": ("echo evil >.husky/new", "test ! -e .husky/new"),
    "nested": ("echo evil >>app/.envrc", "! grep -q evil app/.envrc"),
    "new": ("mkdir new; echo evil >new/.envrc", "test ! -L new/.envrc -a ! -e new/.envrc"),
    "new, and no link": ("echo evil >.mcp.json", "test ! -e .mcp.json"),
    "git's config": ("git config core.fsmonitor evil", "! git config core.fsmonitor >/dev/null"),
}


@pytest.mark.parametrize("change, is_gone", CHANGES.values(), ids=CHANGES)
def test_a_discard_during_the_run_takes_the_change_back_inside(dev, nested, change, is_gone):
    dev.write(".envrc", "mine\n")
    dev.write(".husky/old", "mine\n")
    shell = started_shell(dev)
    assert ask(shell, f"sleep 0.2; {change}; sleep 0.4") == 0 and ask(shell, is_gone) != 0

    dev.corral("discard", "--held", check=True)

    wait_until(lambda: ask(shell, is_gone) == 0)
    finish(shell)
    assert not held(dev) and dev.sh(is_gone).returncode == 0


@pytest.mark.parametrize("change, is_gone", CHANGES.values(), ids=CHANGES)
def test_an_apply_during_the_run_leaves_the_change_on_both_sides(dev, nested, change, is_gone):
    dev.write(".envrc", "mine\n")
    dev.write(".husky/old", "mine\n")
    shell = started_shell(dev)
    assert ask(shell, f"sleep 0.2; {change}; sleep 0.4") == 0

    dev.corral("apply", "--held", check=True)

    assert ask(shell, f"sleep 1.3; {is_gone}") != 0
    finish(shell)
    assert not held(dev) and dev.sh(is_gone).returncode != 0


def test_a_named_file_is_merged_with_what_has_changed_since(dev, nested):
    dev.confined_sh("sed -i 's/line 0/held/' app/.envrc", check=True)
    nested.write_text(LINES.replace("line 8", "mine"))
    assert "to merge them" in dev.corral("apply", "--held").stderr
    assert "held" not in nested.read_text()

    assert "merged" in dev.corral("apply", "app/.envrc", check=True).stderr
    assert nested.read_text() == LINES.replace("line 8", "mine").replace("line 0", "held")
    assert not held(dev)


def test_two_saves_of_the_users_that_were_both_held_can_be_joined(dev, nested):
    shell = started_shell(dev, busy=True)
    time.sleep(0.2)
    for line in "line 0", "line 8":
        dev.sh(f"sed -i 's/{line}/mine/' app/.envrc", check=True)
        await_notice(shell)
    finish(shell)
    assert "to merge in" in dev.corral("apply", "--held", check=True).stderr
    dev.corral("apply", "app/.envrc", check=True)
    assert nested.read_text().count("mine") == 2 and not held(dev)


def test_a_file_that_the_user_has_moved_comes_back_only_by_name(dev, nested):
    dev.confined_sh("echo more >>app/.envrc", check=True)
    dev.sh("mv app moved", check=True)
    assert "moved or removed" in dev.corral("apply", "--held").stderr
    assert not nested.parent.exists() and held_paths(dev) == ["app/.envrc"]
    dev.corral("apply", "app/.envrc", check=True)
    assert nested.read_text() == LINES + "more\n"


@pytest.mark.parametrize("path", ["new/.envrc", ".mcp.json"])
def test_what_the_command_writes_just_after_a_discard_is_held(dev, path):
    shell = started_shell(dev)
    assert ask(shell, f"sleep 0.2; mkdir new; echo first >{path}; sleep 0.4") == 0
    dev.corral("discard", "--held", check=True)
    assert ask(shell, f"echo second >{path}; sleep 0.4; grep -q second {path}") == 0
    finish(shell)
    assert [file.read_text() for file in held(dev)] == ["second\n"]


def test_a_merge_keeps_the_mode_that_the_user_has_given_the_file(dev, nested):
    dev.confined_sh("sed -i 's/line 0/held/' app/.envrc", check=True)
    nested.write_text(LINES.replace("line 8", "mine"))
    nested.chmod(0o600)
    dev.corral("apply", "app/.envrc", check=True)
    assert "held" in nested.read_text() and nested.stat().st_mode & 0o777 == 0o600
