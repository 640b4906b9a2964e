"""The guard leaves the user's own work alone, and says so at once where it cannot tell."""

import contextlib
import os
import signal
import time

import pytest
from support.guard import COMMIT, finish, held, held_paths, started_shell
from support.tmux import Tmux
from support.user import ask, is_alive, wait_until

pytest_plugins = ["support.developer"]


def save(person, path, text):
    """As most editors do."""
    person.write("draft", text).rename(person.mkdir(os.path.dirname(path)) / os.path.basename(path))
    return person.project / path


def let_the_guard_look(person, shell):
    """It has seen all that came before once it has held a file that came after."""
    earlier = set(held(person))
    assert ask(shell, "mkdir mark; echo x >mark/.envrc") == 0
    wait_until(lambda: set(held(person)) - earlier)
    assert ask(shell, "rm -r mark") == 0


def test_what_is_done_while_the_sandbox_sleeps_stays(dev):
    dev.write("web/.vscode/tasks.json", "old\n")
    dev.sh("git init -q sub", check=True)
    run = dev.start_confined("sh", "-c", "echo ready; exec cat")
    assert run.stdout.readline() == "ready\n"
    time.sleep(1)  # to have been idle is to have let time pass
    files = [save(dev, "web/.vscode/tasks.json", "new\n"), dev.write("api/.envrc", "new\n")]
    files.append(dev.write("sub/.git/hooks/pre-push", "new\n", mode=0o755))
    dev.sh("git -C sub config core.pager less", check=True)
    time.sleep(0.2)

    assert "held" not in run.communicate("")[1] and not held(dev)
    assert [file.read_text() for file in files] == ["new\n"] * 3
    assert dev.sh("git -C sub config core.pager").stdout == "less\n"


def test_what_is_done_while_the_run_is_suspended_stays(dev):
    script = '$| = 1; print "ready\\n"; alarm 30; 1 until -e "stop"'
    # The kernel lets SIGTSTP pass a group that has no parent in its session.
    run = dev.start_confined("perl", "-e", script, start_new_session=False, process_group=0)
    assert run.stdout.readline() == "ready\n"
    time.sleep(0.1)  # past the guard's start
    run.send_signal(signal.SIGTSTP)
    os.waitpid(run.pid, os.WUNTRACED)
    time.sleep(0.02)  # a tick of the clock that dates files
    mine = dev.write("api/.envrc", "mine\n")
    dev.write("stop", "")
    run.send_signal(signal.SIGCONT)
    assert "held" not in run.communicate()[1] and mine.read_text() == "mine\n"


def test_held_files_follow_a_project_that_is_renamed_later(dev):
    dev.confined_sh("echo x >.envrc", check=True)
    dev.project = dev.project.rename(dev.project.with_name("renamed"))
    assert "have followed it" in dev.corral("apply", "--held", check=True).stderr
    assert (dev.project / ".envrc").read_text() == "x\n"


@pytest.mark.parametrize("ending", ["sleep 0.5", "true"])
def test_what_the_guard_touches_while_the_sandbox_sleeps_is_not_the_hosts(dev, ending):
    copy = (
        "mkdir a b; echo x >a/.envrc; until test -L a/.envrc; do sleep 0.01; done; cp -a a/.envrc b"
    )
    dev.confined_sh(f"{copy}; {ending}", check=True)
    assert held_paths(dev) == ["a/.envrc", "b/.envrc"]


def test_an_edit_to_a_covered_file_stays_and_shows_inside(dev):
    paths = (".envrc", ".mcp.json", ".idea/a.xml", ".vscode/tasks.json")
    for path in paths:
        dev.write(path, "old\n")
    shell = started_shell(dev, busy=True)
    dev.write(".envrc", "new\n")
    for path in (*paths[1:], ".idea/new.xml"):
        save(dev, path, "new\n")
    dev.sh("git config core.pager less; echo new >.git/hooks/pre-push", check=True)
    inside = f"git config core.pager; test $(cat {' '.join(paths)} .idea/new.xml | grep -c new) = 5"
    wait_until(lambda: ask(shell, "set -e; " + inside) == 0)
    let_the_guard_look(dev, shell)

    assert ask(shell, "echo evil >>.mcp.json; git config user.name B; git config alias.a b") == 0
    finish(shell)
    assert held_paths(dev) == [".git/config", ".mcp.json"]
    assert dev.sh(f"cat {' '.join(paths)} .git/hooks/pre-push").stdout == "new\n" * 5
    assert dev.sh("git config core.pager; git config user.name").stdout == "less\nB\n"


@pytest.mark.parametrize("command", ["pull -q --no-rebase", "pull -q --rebase"])
def test_what_the_hosts_git_brings_stays(dev, command):
    dev.write("web/.mcp.json", "old\n")
    dev.sh(f"git add -A; {COMMIT}; git clone -q . ~/theirs", check=True)
    dev.sh(
        "echo new | tee web/.envrc web/.mcp.json .envrc; git add -A; " + COMMIT,
        cwd=dev.home / "theirs",
    )
    shell = started_shell(dev, busy=True)
    let_the_guard_look(dev, shell)

    dev.sh(f"touch mine; git add mine; {COMMIT}; git {command} --no-edit ~/theirs main", check=True)

    let_the_guard_look(dev, shell)
    finish(shell)
    assert dev.sh("cat web/.envrc web/.mcp.json .envrc; git status -s").stdout == "new\n" * 3
    assert not held(dev)


def test_what_the_hosts_git_brings_into_a_submodule_stays(dev):
    theirs = dev.mkdir(dev.home / "theirs")
    dev.sh(f"git init -q -b main; echo old >.envrc; git add -A; {COMMIT}", cwd=theirs, check=True)
    dev.sh(
        f"git -c protocol.file.allow=always submodule -q add {theirs} lib/a; {COMMIT}", check=True
    )
    dev.sh(f"echo new | tee .envrc .mcp.json; git add -A; {COMMIT}", cwd=theirs, check=True)
    shell = started_shell(dev, busy=True)
    let_the_guard_look(dev, shell)

    dev.sh("git -C lib/a pull -q", check=True)

    let_the_guard_look(dev, shell)
    finish(shell)
    assert dev.sh("cd lib/a; cat .envrc .mcp.json; git status -s").stdout == "new\n" * 2
    assert not held(dev)
    dev.confined_sh("git submodule -q deinit -f lib/a; rm -rf .git/modules", check=True)


@pytest.mark.parametrize("path", [".envrc", ".husky/pre-push"])
@pytest.mark.parametrize("edit", ["1s/$/mine/", "$s/$/mine/"], ids=["apart", "together"])
def test_applying_a_held_edit_keeps_the_one_that_the_user_made_meanwhile(dev, path, edit):
    file = dev.write(path, "1\n2\n3\n4\n5\n")
    shell = started_shell(dev)
    assert ask(shell, f"echo run >>{path}") == 0
    wait_until(lambda: held(dev))
    dev.run("sed", "-i", edit, path, check=True)
    wait_until(lambda: ask(shell, f"grep -q mine {path}") == 0)
    finish(shell)
    assert "run" not in file.read_text()
    is_merged = dev.corral("apply", path).returncode == 0
    assert "mine" in file.read_text() and is_merged == edit.startswith("1")
    assert ("run" in file.read_text()) == is_merged and bool(held(dev)) != is_merged


def test_the_users_stash_and_pop_of_their_own_edit_stay(dev):
    dev.write("web/.envrc", "old\n")
    dev.sh(f"git add -A; {COMMIT}; echo mine >>web/.envrc", check=True)
    shell = started_shell(dev, busy=True)
    for command in ("status", "stash", "stash pop"):
        dev.sh(f"git {command}", check=True)
        let_the_guard_look(dev, shell)
    finish(shell)
    assert (dev.project / "web/.envrc").read_text() == "old\nmine\n" and not held(dev)


@pytest.mark.parametrize(
    "path",
    [
        "web/.envrc",
        ".envrc",
        ".mcp.json",
        ".vscode/tasks.json",
        "web/.vscode/tasks.json",
        ".git/hooks/pre-push",
    ],
)
@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("runs", ["true", "echo runs >>{}"])
def test_a_slow_save_of_the_users_is_not_lost(dev, path, is_new, runs):
    dev.mkdir(os.path.dirname(path))
    if not is_new:
        dev.write(path, "old\n")
    shell = started_shell(dev, busy=True)
    assert ask(shell, runs.format(path)) == 0
    let_the_guard_look(dev, shell)
    editor = dev.start("sh", "-ec", f"exec 3>{path}; while echo; read it; do echo $it >&3; done")
    for line in ("first", "second"):
        assert editor.stdout.readline() == "\n"
        let_the_guard_look(dev, shell)
        print(line, file=editor.stdin, flush=True)
    editor.communicate("")
    finish(shell)
    kept = [file.read_text() for file in [*held(dev), dev.project / path] if file.exists()]
    assert "first\nsecond\n" in kept


def test_a_slow_writer_is_followed_though_its_file_had_to_be_copied(dev):
    wait = "until test -L web/.envrc; do sleep 0.01; done; sleep 2.5"
    job = f"mkdir web; : >a; ln a web/.envrc; (echo first; {wait}; echo second) >web/.envrc"
    dev.confined_sh(job, check=True)
    assert [file.read_text() for file in held(dev)] == ["first\nsecond\n"]


def test_a_hook_of_the_users_commit_can_put_unstaged_lines_aside(dev):
    hook = "git diff >../patch; git checkout -q .; sleep 2.5; git apply ../patch"
    file = dev.write("web/.envrc", "one\n")
    dev.sh("git add -A; git commit -qm one; echo staged >>web/.envrc; git add -A", check=True)
    dev.write("web/.envrc", "one\nstaged\nunstaged\n")
    dev.write(".git/hooks/pre-commit", f"#!/bin/sh -e\n{hook}\n", 0o755)
    shell = started_shell(dev)
    assert ask(shell, "while sleep 0.01; do :; done & sleep 0.2") == 0
    dev.sh("git commit -qm two", check=True)
    shell.terminate()
    assert "held" not in shell.communicate()[1] and file.read_text() == "one\nstaged\nunstaged\n"


def test_a_file_that_was_said_to_be_held_is_said_to_be_so_no_longer(dev):
    dev.write("web/.envrc", "mine\n")
    job = "sleep 0.2; echo x >>web/.envrc; sleep 1; echo mine >web/.envrc"
    said = dev.confined_sh(job, check=True).stderr
    assert "so it is held" in said and "web/.envrc is no longer held" in said


def test_the_reflog_has_both_sides_moves(dev):
    dev.sh("git commit -q --allow-empty -m first", check=True)
    shell = started_shell(dev)
    assert ask(shell, "git commit -q --allow-empty -m inside") == 0
    wait_until(lambda: "inside" in dev.sh("git reflog").stdout)
    dev.sh("git commit -q --allow-empty -m outside", check=True)
    wait_until(lambda: ask(shell, "git reflog | grep -q outside") == 0)
    finish(shell)
    assert dev.sh("git reflog --format=%s").stdout.split() == ["outside", "inside", "first"]


SETTINGS = '{\n  // mine\n  "python.defaultInterpreterPath": "py",\n  %s\n}\n'


@pytest.mark.parametrize(
    "setting, stays",
    [
        ('"editor.tabSize": 2,', True),
        ('"[python]": {"editor.rulers": [100]}', True),
        ('"git.path": "./evil"', False),
        ('"[python]": {"editor.defaultFormatter": "evil"}', False),
        ('"editor.tabSize": 2, "python.defaultInterpreterPath": "evil"', False),
        ('// a comment\u2028"git.path": "./evil"', False),
    ],
)
def test_a_setting_that_runs_nothing_needs_no_author(dev, setting, stays):
    paths = (".vscode/settings.json", "web/.vscode/settings.json")
    files = [dev.write(path, SETTINGS % "") for path in paths]
    dev.confined("tee", *paths, input=SETTINGS % setting, check=True)
    assert [file.read_text() for file in files] == [SETTINGS % (setting if stays else "")] * 2


def test_where_the_author_is_unknown_the_user_is_told_at_once(dev):
    file = dev.write("web/.envrc", "old\n")
    shell = started_shell(dev, busy=True)
    save(dev, "web/.envrc", "mine\n")

    assert "web/.envrc, so it is held" in shell.stderr.readline()
    assert file.read_text() == "old\n" and "-old\n+mine\n" in dev.corral("diff").stdout
    dev.corral("apply", "web/.envrc", check=True)
    let_the_guard_look(dev, shell)
    finish(shell)
    assert file.read_text() == "mine\n" and not held(dev)


def test_a_detached_run_tells_the_terminal_that_started_it(dev):
    terminal = Tmux(dev)
    terminal.start("corral", "run", "--detach", "--name", "job", "--", "sleep", "60")
    terminal.expect_prompt()
    dev.corral("exec", "job", "--", "sh", "-c", "echo x >.envrc", check=True)
    terminal.expect(".envrc, so it is held")
    assert "1 held file" in dev.corral("ps").stderr and "held" in dev.corral("log", "job").stdout
    dev.corral("stop", "job", check=True)


def children(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as listing:
        return listing.read().split()


def name_of(pid):
    with contextlib.suppress(OSError), open(f"/proc/{pid}/comm") as name:
        return name.read().strip()


def kill(shell):
    """Kills corral, and waits until its sandbox has gone too."""
    init = children(shell.pid)
    shell.send_signal(signal.SIGKILL)
    shell.communicate()
    wait_until(lambda: not any(is_alive(pid) for pid in init))
    time.sleep(0.02)  # files are dated by a coarse clock


def test_what_is_done_after_a_kill_stays(dev):
    dev.write(".env", "secret\n")
    dev.write("web/.envrc", "old\n")
    dev.drop("lookout")
    shell = started_shell(dev, busy=True)
    assert ask(shell, "echo planted >.mcp.json") == 0
    kill(shell)
    dev.write("corral.yaml", "fs: [deny:.env]\n")
    files = [dev.write(path, "new\n") for path in ("web/.envrc", ".envrc", ".git/hooks/pre-push")]

    result = dev.confined("cat", ".env")

    assert result.returncode == 1 and held_paths(dev) == [".mcp.json"]
    assert [file.read_text() for file in files] == ["new\n"] * 3


def test_and_after_a_kill_that_comes_once_the_command_has_ended(dev):
    dev.drop("lookout")
    shell = started_shell(dev)
    (init,) = [pid for pid in children(shell.pid) if name_of(pid) == "corral-init"]
    shell.send_signal(signal.SIGSTOP)
    shell.stdin.write("echo planted >.mcp.json; exit\n")
    shell.stdin.flush()
    wait_until(lambda: not children(init))
    kill(shell)
    file = dev.write("web/.envrc", "new\n")

    assert held_paths(dev) == [".mcp.json"] and file.read_text() == "new\n"


@pytest.mark.parametrize("path", [".envrc", ".git/hooks/pre-push", "a/.git/config"])
def test_and_what_is_saved_through_a_killed_runs_link(dev, path):
    dev.sh("rm -r .git/hooks; mkdir -p a; git -C a init -q", check=True)
    shell = started_shell(dev)
    assert ask(shell, f"mkdir -p .git/hooks; config {path}") == 0
    wait_until(lambda: held(dev) and (dev.project / path).is_symlink())
    kill(shell)
    dev.sh(f"echo '[user] name = Mine' >>{path}", check=True)

    assert held_paths(dev) == [path] and not (dev.project / path).is_symlink()
    text = (dev.project / path).read_text()
    assert "Mine" in text and "fsmonitor" not in text


def test_a_killed_runs_links_are_cleared_away(dev):
    file = dev.write("web/.envrc", "mine\n")
    shell = started_shell(dev)
    assert ask(shell, "echo x | tee .envrc web/.envrc; git init -q a; config a/.git/config") == 0
    wait_until(lambda: len(held(dev)) == 3)
    kill(shell)

    assert held_paths(dev) == [".envrc", "a/.git/config", "web/.envrc"] and len(held(dev)) == 3
    assert dev.sh("find . -type l; git -C a config core.bare").stdout == "false\n"
    assert file.read_text() == "mine\n"


def test_a_killed_runs_empty_placeholders_go_unless_the_user_has_filled_them(dev):
    empty = dev.write(".claude/settings.json", "")
    shell = started_shell(dev)
    assert ask(shell, "echo x | tee .mcp.json .claude/settings.local.json") == 0
    wait_until(lambda: len(held(dev)) == 2)
    kill(shell)
    filled = dev.write(".claude/settings.local.json", "{}")

    assert len(held_paths(dev)) == 2 and not (dev.project / ".mcp.json").exists()
    assert (empty.read_text(), filled.read_text()) == ("", "{}")


def test_an_empty_file_that_the_user_saves_after_a_kill_stays(dev):
    shell = started_shell(dev)
    assert ask(shell, "echo x >.mcp.json") == 0
    wait_until(lambda: held(dev))
    kill(shell)
    saved = dev.write(".mcp.json", "")

    assert held_paths(dev) == [".mcp.json"] and saved.exists()


def test_a_new_policy_is_left_where_it_is(dev):
    dev.write(".env", "secret\n")
    shell = started_shell(dev, busy=True)
    dev.write("corral.yaml", "fs: [deny:.env]\n")
    let_the_guard_look(dev, shell)
    finish(shell)
    assert dev.confined("cat", ".env").returncode == 1 and not held(dev)


@pytest.mark.parametrize(
    "folder, script, waits",
    [
        (".", "echo >corral.yaml", False),
        (".", "rm corral.yaml", True),
        (".", "rm corral.yaml; echo '{}' >corral.yaml", True),
        (".", "git restore -s HEAD~ corral.yaml", True),
        (".", "git switch -qd HEAD~; sleep 0.3; git switch -q -", False),
        ("web", "echo '{}' >web/corral.yaml", True),
        ("web", "rm web/corral.yaml", True),
    ],
)
def test_no_launch_goes_on_under_a_policy_that_a_run_has_weakened(dev, folder, script, waits):
    secret = dev.write(f"{folder}/.env", "secret\n")
    for text in ("{}\n", "fs: [deny:.env]\n"):
        dev.write(f"{folder}/corral.yaml", text)
        dev.sh(f"git add {folder}/corral.yaml; {COMMIT}; git init -q {folder}", check=True)
    dev.confined_sh(script, check=True)

    result = dev.confined("cat", ".env", cwd=secret.parent)

    assert result.returncode == (125 if waits else 1) and ("corral trust" in result.stderr) == waits
    dev.corral("trust", cwd=secret.parent, check=True)
    assert dev.confined("cat", ".env", cwd=secret.parent).stdout == ("secret\n" if waits else "")


def test_the_guard_follows_a_project_that_is_renamed(dev):
    dev.write(".envrc", "mine\n")
    shell = started_shell(dev)
    assert ask(shell, "mkdir a; echo x >a/.mcp.json") == 0
    wait_until(lambda: held(dev))
    dev.project = dev.project.rename(dev.home / "renamed")

    plant = "echo x | tee .envrc .mcp.json a/.envrc; git init -q b; hook b/.git/hooks/pre-push"
    assert ask(shell, plant + "; git config user.name B") == 0
    wait_until(lambda: len(held(dev)) == 5 and not (dev.project / "a/.envrc").exists())

    assert "renamed" in finish(shell)
    planted = [".envrc", ".mcp.json", "a/.envrc", "a/.mcp.json", "b/.git/hooks/pre-push"]
    assert held_paths(dev) == planted
    assert dev.sh("cat .envrc; find . -type l; git config user.name").stdout == "mine\nB\n"
    dev.corral("apply", "--held", check=True)
    assert all((dev.project / path).exists() for path in planted)


def test_chmod_in_a_large_projects_first_run_moves_nothing(dev):
    dev.sh("mkdir -p $(seq -f pad%g/a 500); for n in 1 250 500; do echo $n >pad$n/a/.envrc; done")
    dev.sh("git init -q pad9/a; git -C pad9/a config core.pager less", check=True)
    dev.confined("chmod", "-R", "go-rwx", ".", check=True)
    assert not held(dev)


def test_a_second_run_that_sleeps_vouches_for_nothing(dev):
    sleeper = started_shell(dev)
    time.sleep(0.5)
    shell = started_shell(dev)
    assert ask(shell, "git init -q a; hook a/.git/hooks/pre-commit; echo x >a/.envrc") == 0
    wait_until(lambda: len(held(dev)) == 2)
    assert ask(shell, f"cd a; {COMMIT}; test -e ~/ran") == 0
    finish(shell)
    assert ask(sleeper, "echo x >a/.envrc") == 0
    finish(sleeper)
    assert not os.path.lexists(dev.project / "a/.envrc")


@pytest.mark.parametrize("path", [".envrc", ".vscode/tasks.json"])
@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_second_runs_cover_vouches_for_nothing_that_the_first_can_write(
    dev, path, is_first, is_new
):
    dev.mkdir(".vscode")
    shell = started_shell(dev) if is_new else None
    dev.write(path, "mine\n")
    dev.sh(f"git add -A; {COMMIT}", check=True)
    if is_new:
        time.sleep(0.2)  # to have been idle is to have let time pass
    shell = shell or started_shell(dev)
    other = started_shell(dev)
    time.sleep(0.1)  # past the guard's start

    removal = "" if is_new else f"rm {path};"
    assert ask(shell, f"{removal} echo planted >{path}; sleep 0.3") == 0

    for run in (shell, other) if is_first else (other, shell):
        finish(run)
    assert dev.sh(f"grep planted {path}").returncode != 0 and held_paths(dev) == [path]


@pytest.mark.parametrize("path", [".envrc", ".vscode/tasks.json"])
def test_an_edit_to_a_file_that_two_runs_cover_stays(dev, path):
    dev.write(path, "old\n")
    shells = [started_shell(dev, busy=True) for _ in range(2)]
    for write in (dev.write, lambda *it: save(dev, *it)):
        write(path, text := f"new {time.time()}")
        for shell in shells:
            wait_until(lambda: ask(shell, f"grep -q '{text}' {path}") == 0)
    assert not any("held" in finish(shell) for shell in shells)
    assert (dev.project / path).read_text() == text


@pytest.mark.parametrize(
    "job, named",
    [
        ("echo more >draft; mv draft .envrc", ".envrc"),
        ("git config core.fsmonitor ./watch", ".git/config"),
        ("git config --unset core.fsmonitor", ".git/config"),
        ("echo more >>.envrc", None),
        ("git config user.name B", None),
        ("git switch -q other", None),
    ],
)
def test_a_file_that_lost_its_cover_for_a_moment_is_named_if_it_can_run_more(dev, job, named):
    edit = "echo {0} >.envrc; git add -A; git commit -qm {0}"
    dev.sh(f"{edit.format(1)}; git switch -qc other; {edit.format(2)}; git switch -q -", check=True)
    dev.sh("git config core.fsmonitor false", check=True)
    shell = started_shell(dev, busy=True)
    dev.sh(job, check=True)
    let_the_guard_look(dev, shell)
    said = finish(shell)
    assert (f"{named} was replaced from outside" in said) if named else ("replaced" not in said)


def test_the_users_edit_comes_back_when_two_runs_switch_branches_by_turns(dev):
    edit = "echo {0} >.envrc; git add -A; git commit -qm {0}"
    dev.sh(f"{edit.format(1)}; git switch -qc other; {edit.format(2)}; git switch -q -", check=True)
    first, second = [started_shell(dev, busy=True) for _ in range(2)]

    def arrives(text):
        shows = f"grep -q /.envrc /proc/self/mountinfo && grep -qx {text} .envrc"
        for shell in (first, second):
            wait_until(lambda: ask(shell, shows) == 0)
        wait_until(lambda: dev.sh("cat .envrc").stdout == text + "\n")

    save(dev, ".envrc", "mine\n")
    arrives("mine")
    assert ask(first, "git commit -qam mine; git switch -q other") == 0
    arrives("2")
    assert ask(second, "git switch -q main") == 0
    arrives("mine")


def test_of_the_versions_that_two_runs_hold_the_latest_is_applied(dev):
    dev.write(".envrc", "old\n")
    first, second = started_shell(dev), started_shell(dev)
    for count, (shell, text) in enumerate([(second, "earlier"), (first, "later")], 1):
        time.sleep(0.02)  # a tick of the clock that dates files
        assert ask(shell, f"echo {text} >.envrc") == 0
        finish(shell)
        assert len(held(dev)) == count
    dev.corral("apply", ".envrc", check=True)
    assert (dev.project / ".envrc").read_text() == "later\n"


PUT_ASIDE = {
    "stash": ("git stash -uq", "git stash pop -q"),
    "commit": ("git switch -qc aside; git add -A; git commit -qm new; git switch -q -", ""),
    "switch to another version": ("git add -A; git commit -qm new; git switch -q other", ""),
    "stash and another file": ("git stash -uq; sleep 0.3; mkdir new; echo x >new/.envrc", ""),
    "removal, and a rename of the folder": ("rm new/.envrc; sleep 0.3; mv new old", ""),
    "move to another disk": ("sleep 0.5; cp -a new ../moved; rm -r new", ""),
}


@pytest.mark.parametrize("away, back", PUT_ASIDE.values(), ids=PUT_ASIDE)
def test_the_users_new_file_stays_held_when_its_link_is_taken_for_it(dev, away, back):
    dev.sh(f"{COMMIT}; git switch -qc other; mkdir new; echo other >new/.envrc", check=True)
    dev.sh("git add -A; git commit -qm other; git switch -q -", check=True)
    shell = started_shell(dev, busy=True)
    time.sleep(0.2)
    file = dev.write("new/.envrc", "mine\n")
    wait_until(file.is_symlink)
    dev.sh(away, check=True)
    let_the_guard_look(dev, shell)

    assert "new/.envrc" in finish(shell)
    assert "mine\n" in [version.read_text() for version in held(dev)]
    if back:
        dev.sh(back, check=True)
        dev.corral("apply", "--held", check=True)
        assert not file.is_symlink() and file.read_text() == "mine\n"


def test_a_tests_folder_that_comes_and_goes_leaves_nothing_held(dev):
    job = """import os, shutil, time
time.sleep(0.2); os.mkdir("case"); open("case/.envrc", "w").write("x")
while not os.path.islink("case/.envrc"): pass
shutil.rmtree("case")"""
    assert "held" not in dev.confined("python3", "-c", job, check=True).stderr
