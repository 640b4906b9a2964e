"""Live mode's guard: what a command plants never runs on the host, and is never lost."""

import json
import os
import signal
import stat
import subprocess
import time

import pytest
from support import namespace
from support.guard import COMMIT, TOOLS, finish, held, only_outside_reaches_the_host, started_shell
from support.tmux import Tmux
from support.user import ask, wait_until

pytest_plugins = ["support.developer"]

NESTED = "git init -q sub"
CONFLICT = (
    "add() { echo $2 >$1; git add $1; git commit -qm $2; }; add file first; git branch topic;"
    "add file main; git checkout -q topic; add file topic; add other last"
)
SUBMODULE = (
    "git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m first;"
    "git -c protocol.file.allow=always submodule -q add ~/lib sub"
)

# By name: what the user has set up, what the command does, and what the user does next.
PLANTS = {
    "commondir": ("", "bare other; echo ../other >.git/commondir", "git status"),
    "new repository's config": ("", NESTED + "; config sub/.git/config", "git -C sub status"),
    "nested hook": (NESTED, "hook sub/.git/hooks/pre-commit", "cd sub; " + COMMIT),
    "submodule's config": (SUBMODULE, "config .git/modules/sub/config", "git status"),
    "worktree's commondir": (
        COMMIT + "; git worktree add -q ~/linked",
        "bare other; echo $PWD/other >.git/worktrees/linked/commondir",
        "git -C ~/linked status",
    ),
    "worktree's config": (
        "git config extensions.worktreeConfig true",
        "config .git/config.worktree",
        "git status",
    ),
    ".git file": (
        "",
        "bare other; mkdir sub; echo gitdir: ../other >sub/.git",
        "git -C sub status",
    ),
    "missing hooksPath": ("git config core.hooksPath ci/hooks", "hook ci/hooks/pre-commit", COMMIT),
    "user's hooksPath": ("git config --global core.hooksPath h", "hook h/pre-commit", COMMIT),
    "nested hooksPath": (
        NESTED + "; git -C sub config core.hooksPath ../h",
        "hook h/pre-commit",
        "cd sub; " + COMMIT,
    ),
    "hooksPath by the user's name": (
        "git config core.hooksPath '~'$(id -un)/project/h",
        "hook h/pre-commit",
        # The scratch home is not the one that git would find for that name.
        'git -c core.hooksPath="$HOME/project/h" commit --allow-empty -m x',
    ),
    "copied hooksPath": (
        "git config core.hooksPath ci/h",
        NESTED + "; git -C sub config core.hooksPath ci/h; hook sub/ci/h/pre-commit",
        "cd sub; " + COMMIT,
    ),
    "copied hooksPath of a push": (
        f"git config core.hooksPath ci/h; {COMMIT}",
        NESTED + "; git -C sub config core.hooksPath ci/h; hook sub/.git/ci/h/update",
        "git push -q sub main:pushed",
    ),
    "copied hooksPath in another work tree": (
        "git config core.hooksPath ci/h",
        NESTED + "; hook other/ci/h/pre-commit; cd sub;"
        "git config core.hooksPath ci/h; git config core.worktree ../../other",
        "cd sub; " + COMMIT,
    ),
    "hooksPath in a new worktree": (
        f"git config core.hooksPath ci/h; {COMMIT}",
        "git worktree add -q tree; hook tree/ci/h/pre-commit",
        "cd tree; " + COMMIT,
    ),
    "hooksPath from a subfolder, once git thinks it bare": (
        f"git config core.hooksPath ci/h; git config extensions.worktreeConfig true; {COMMIT}",
        "git config --worktree core.bare true; hook src/ci/h/reference-transaction",
        "cd src; git branch other",
    ),
    "hooksPath from a subfolder of a bare repository": (
        f"{COMMIT}; git config core.hooksPath ci/h; git config core.bare true",
        "hook src/ci/h/reference-transaction",
        "cd src; git branch other",
    ),
    "hooksPath from within a bare repository further down": (
        f"{COMMIT}; git clone -q --bare . all.git; git -C all.git config core.hooksPath ../h",
        "hook all.git/refs/h/reference-transaction",
        "cd all.git/refs/heads; git branch other",
    ),
    "missing include": ("git config include.path ../more", "config more", "git status"),
    "nested hook's target": (
        NESTED + "; touch run; ln -s ../../../run sub/.git/hooks/pre-commit",
        "hook run",
        "cd sub; " + COMMIT,
    ),
    "link for a git folder": (
        SUBMODULE,
        "cp -r .git/modules/sub ~/x; config ~/x/config; cp -r ~/x copy; rm -rf .git/modules/sub;"
        "sed -i /worktree/d copy/config; ln -s ../../copy .git/modules/sub",
        "git -C sub status",
    ),
    "closed folders": (
        "",
        "git init -q a/sub; chmod 311 a a/sub/.git/hooks; hook a/sub/.git/hooks/pre-commit;"
        "chmod 111 a/sub/.git/hooks",
        "cd a/sub; " + COMMIT,
    ),
    "command in a rebase": (
        f"{COMMIT}; {COMMIT}; GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~",
        "echo 'exec touch ~/ran' >>.git/rebase-merge/git-rebase-todo",
        "git rebase --continue",
    ),
    "strategy of a rebase": (
        f"{CONFLICT}; git rebase -q main || git checkout -q main file",
        "hook git-merge-a/b; echo a/b >.git/rebase-merge/strategy",
        "git rebase --skip",
    ),
    "strategy of a cherry-pick": (
        f"{CONFLICT}; git checkout -q main; git cherry-pick main..topic || true",
        "hook git-merge-a/b; git config -f .git/sequencer/opts options.strategy a/b",
        "git cherry-pick --skip",
    ),
    "link that git writes through": (
        COMMIT,
        "ln -sf ../../../ran .git/logs/HEAD",
        COMMIT,
    ),
}


def make_large(person):
    """Too large to be listed before a launch, once the project has had its first."""
    person.sh("mkdir $(seq -f pad%g 150)", check=True)
    person.confined("true", check=True)


@pytest.mark.parametrize("name", PLANTS)
def test_what_is_planted_runs_on_the_host_only_without_the_guard(dev, name):
    set_up, plant, next_step = PLANTS[name]
    dev.sh(set_up or "true", check=True)
    mark = dev.home / "ran"
    dev.sh("cp -a . ~/before", check=True)

    result = dev.confined_sh(TOOLS + plant, check=True)
    dev.sh(next_step)
    assert not mark.exists()
    assert "corral apply" in result.stderr and held(dev)

    dev.sh("chmod -R u+rwx .; find . -mindepth 1 -delete; cp -a ~/before/. .", check=True)
    dev.drop("sweep")
    dev.confined_sh(TOOLS + plant, check=True)
    dev.sh(next_step)
    assert mark.exists()


@pytest.mark.parametrize(
    "set_up, script",
    [
        ("mkdir -p ci/h; git config core.hooksPath ci/h", "echo x >ci/h/pre-commit"),
        (
            "mkdir -p ci/h; git config core.hooksPath ci/h",
            "mv ci old; mkdir -p ci/h; echo x >ci/h/pre-commit",
        ),
        ("touch pre-push; git config core.hooksPath .", "echo x >>pre-push"),
        ("touch a b; git config include.path ../a; git config -f a include.path b", "echo >>b"),
        ("touch run; ln -s ../../run .git/hooks/pre-commit", "echo x >>run"),
    ],
)
def test_what_the_top_leads_to_stays_as_it_was(dev, set_up, script):
    dev.sh(set_up, check=True)
    only_outside_reaches_the_host(dev, script)


@pytest.mark.parametrize("variable", ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"])
def test_a_config_that_a_variable_names_counts(dev, variable):
    dev.env[variable] = str(dev.write("settings", "[core]\nhooksPath = h\n[pull]\nff = only\n"))
    dev.mkdir("h")
    assert dev.confined("git", "config", "pull.ff").stdout == "only\n"
    only_outside_reaches_the_host(dev, "echo x >h/pre-commit")
    only_outside_reaches_the_host(dev, "echo >>settings")


@pytest.mark.core
def test_new_and_changed_files_are_held_and_can_be_restored(anyone):
    anyone.write("pkg/.vscode/tasks.json", "mine\n")
    script = "echo new >.envrc; echo changed >pkg/.vscode/tasks.json; ln -s /etc .idea; exit 3"

    result = anyone.confined_sh(script)

    assert result.returncode == 3
    assert sorted(os.listdir(anyone.project)) == ["pkg"]
    assert (anyone.project / "pkg/.vscode/tasks.json").read_text() == "mine\n"
    for row in (".envrc  (new file)", ".idea  (new link)", "the earlier one is back"):
        assert row in result.stderr
    events = [json.loads(line) for line in anyone.corral("log", "--json").stdout.splitlines()]
    assert len([event for event in events if event["type"] == "guard"]) == 3

    anyone.corral("apply", ".envrc", "pkg", check=True)
    assert (anyone.project / ".envrc").read_text() == "new\n"
    assert (anyone.project / "pkg/.vscode/tasks.json").read_text() == "changed\n"
    assert "held change to .idea" in anyone.confined("true").stderr and len(held(anyone)) == 1


def test_a_restore_replaces_nothing_of_the_users(dev):
    dev.confined_sh("echo planted >.envrc", check=True)
    mine = dev.write(".envrc", "mine\n")

    assert dev.corral("apply", ".envrc").returncode == 125
    assert mine.read_text() == "mine\n" and held(dev)[0].read_text() == "planted\n"


@pytest.mark.parametrize("large", [False, True])
def test_ordinary_work_holds_nothing(dev, large):
    dev.sh("git init -q a/sub; git -C a/sub config core.pager less", check=True)
    dev.write("a/sub/.git/hooks/pre-push", "#!/bin/sh\n", mode=0o755)
    for path in ("a/.envrc", "a/.vscode/settings.json", "b/.envrc"):
        dev.write(path, "mine\n")
    dev.sh("git add a/.envrc; " + COMMIT, check=True)
    if large:
        make_large(dev)

    result = dev.confined_sh(
        "git -C a/sub commit -q --allow-empty -m x; git -C a/sub config user.name B;"
        "touch a/.vscode/notes; git worktree add -q trees/one; mv a moved; rm -r b;"
        "git clone -q . copy; git init -q --bare origin.git; touch .mcp.json;"
        "git clone -q --bare . node_modules/all; git -C node_modules/all worktree add -q ../two;"
        "mkdir -p node_modules/x/.idea; echo x >node_modules/x/.idea/a.xml"
    )

    assert (result.returncode, result.stderr, held(dev)) == (0, "", [])
    assert dev.sh("git -C moved/sub config core.pager").stdout == "less\n"


@pytest.mark.parametrize(
    "work", ["touch new; git add new; git commit -qm x", "git checkout -qb other; " + COMMIT]
)
def test_work_in_a_repository_that_was_never_seen_holds_nothing(dev, work):
    make_large(dev)
    dev.sh(f"git init -q pad9/x/y; cd pad9/x/y; git config core.pager less; {COMMIT}", check=True)
    dev.write("pad9/x/y/.git/hooks/pre-push", "#!/bin/sh\n", mode=0o755)
    dev.drop("lookout")

    result = dev.confined_sh("cd pad9/x/y; " + work)

    assert (result.returncode, result.stderr, held(dev)) == (0, "", [])


@pytest.mark.parametrize(
    "first, second",
    [("rmdir a/objects", "mkdir a/objects"), ("rm a/HEAD", "echo ref: refs/heads/a >a/HEAD")],
)
def test_a_repository_that_is_built_over_two_runs_is_held(dev, first, second):
    make_large(dev)
    dev.drop("lookout")
    dev.confined_sh(TOOLS + "bare a; " + first, check=True)
    dev.confined_sh(second, check=True)
    assert held(dev) and "fsmonitor" not in (dev.project / "a/config").read_text()


# By name: how the command leads the host's `git push origin` into the private home, at $home.
WAYS_HOME = {
    "address": "git remote add origin $home/a.git || true",
    "links": "mkdir node_modules; cd node_modules; ln -s ${home%/*/*} one;"
    "ln -s one/$(basename ${home%/*})/home two; git remote add origin node_modules/two/a.git",
    "old kind of remote": "mkdir .git/remotes; echo URL: $home/a.git >.git/remotes/origin",
}


@pytest.mark.parametrize("name", WAYS_HOME)
def test_a_push_is_not_led_into_the_private_home(dev, name):
    dev.sh(COMMIT, check=True)
    dev.confined("true", check=True)
    (home,) = dev.home.glob(".local/state/corral/projects/*/home")
    script = f"git init -q --bare ~/a.git; hook ~/a.git/hooks/update; home={home};"
    for dropped in ("", "git-vetting" if name == "address" else "sweep"):
        dev.drop(dropped)
        dev.sh("rm -rf node_modules .git/remotes; git remote remove origin")
        dev.confined_sh(TOOLS + script + WAYS_HOME[name], check=True)
        dev.sh("git push origin main")
        assert (dev.home / "ran").exists() == bool(dropped)


def test_a_work_tree_is_not_led_out_of_the_project(dev):
    dev.sh("mkdir -p a/b out; git init -q a/b; git -C a/b config core.worktree ../../../out")
    dev.confined_sh("mkdir c; cp -r a/b/.git c; rmdir out; ln -s .. out", check=True)

    assert "worktree" not in (dev.project / "c/.git/config").read_text()
    assert "worktree" in (dev.project / "a/b/.git/config").read_text()
    assert not (dev.project / "out").is_symlink()


def test_a_bare_repositorys_own_files_are_not_named_for_review(dev):
    dev.sh(f"{COMMIT}; git clone -q --bare . .bare; git -C .bare worktree add -q ../a", check=True)
    assert dev.confined_sh(f"cd a; {COMMIT}", check=True).stderr == ""


def test_a_change_to_what_a_push_sends_is_named(dev):
    assert "remote.a.mirror" in dev.confined_sh("git config remote.a.mirror true").stderr


@pytest.mark.parametrize("move", ["mv node_modules/a web", "mv node_modules web"])
def test_a_file_that_a_later_run_moves_out_of_the_packages_is_held(dev, move):
    make_large(dev)
    dev.confined_sh("mkdir -p node_modules/a/b; echo planted >node_modules/a/b/.envrc", check=True)
    time.sleep(0.02)  # files are dated by a coarse clock
    dev.confined_sh("echo more >>other", check=True)
    own = dev.write("api/.envrc", "mine\n")
    time.sleep(0.02)

    dev.confined_sh(f"{move}; touch api/new", check=True)

    assert not list(dev.project.glob("web/**/.envrc")) and len(held(dev)) == 1 and own.exists()


def test_in_a_large_tree_age_tells_the_users_files_from_the_planted(dev):
    make_large(dev)
    mine = dev.write("pad9/x/y/.envrc", "mine\n")
    dev.write("pad9/x/old/tasks.json", "from an earlier run\n")

    dev.confined_sh("cd pad9/x; mv old .vscode; echo new >.envrc", check=True)
    assert sorted(file.read_text() for file in held(dev)) == ["from an earlier run\n", "new\n"]

    dev.confined_sh(f"echo changed >{mine}", check=True)
    assert mine.read_text() == "mine\n"
    mine.write_text("the user's edit\n")
    assert "are held" not in dev.confined_sh("sleep 0.02; touch file").stderr
    assert mine.read_text() == "the user's edit\n"


@pytest.mark.parametrize("dropped", ["", "folder-watch"])
def test_what_redirects_git_is_held_on_sight(dev, dropped):
    dev.drop(dropped)
    shell = started_shell(dev)
    for script, path in (
        ("echo ../other >.git/commondir", ".git/commondir"),
        ("git init -q a/b; hook a/b/.git/hooks/pre-commit", "a/b/.git/hooks/pre-commit"),
    ):
        count = len(held(dev))
        ask(shell, script)
        wait_until(lambda: len(held(dev)) > count and not (dev.project / path).exists())
    assert ask(shell, "cd a/b; git config user.name B; git config core.pager evil") == 0
    wait_until(lambda: dev.sh("git -C a/b config core.pager").stdout == "")
    assert dev.sh("git -C a/b config user.name").stdout == "B\n"

    # What the user restores is theirs, though the run goes on.
    assert ask(shell, "git -C a/b remote add origin ../c") == 0
    wait_until(lambda: dev.sh("git -C a/b remote").stdout == "origin\n")
    # The newer version is held a moment after the host gets its harmless part.
    wait_until(
        lambda: "sets core.pager" in dev.corral("diff").stdout
        and dev.corral("apply", "a/b/.git/config").returncode == 0
    )
    finish(shell)
    assert dev.sh("cd a/b; git config core.pager; git remote").stdout == "evil\norigin\n"


def test_the_next_command_sweeps_for_a_killed_run(dev):
    dev.write("pkg/.envrc", "mine\n")
    dev.drop("lookout")
    shell = started_shell(dev)
    assert ask(shell, "echo x >.mcp.json; echo x >pkg/.envrc") == 0
    assert "held" not in dev.corral("log").stderr and not held(dev)  # it is still live
    shell.send_signal(signal.SIGKILL)
    shell.communicate()
    assert (dev.project / ".mcp.json").exists()

    result = dev.corral("doctor", cwd=dev.home)

    assert "cut short" in result.stderr and len(held(dev)) == 2
    assert not (dev.project / ".mcp.json").exists()
    assert (dev.project / "pkg/.envrc").read_text() == "mine\n"
    assert "cut short" not in dev.corral("log").stderr


def test_a_launch_that_fails_owes_no_sweep(dev):
    closed = dev.mkdir("closed")
    dev.write("corral.yaml", "mounts: [./closed:rw]")
    dev.corral("trust", check=True)
    closed.chmod(0)
    failed = dev.confined("true")
    assert failed.returncode == 125 and list(
        dev.home.glob(".local/state/corral/projects/*/guarded*")
    )

    closed.chmod(0o755)
    mine = dev.write("closed/.envrc", "mine\n")
    assert dev.confined("true").stderr == "" and mine.exists()


def test_a_second_run_does_not_vouch_for_what_the_first_planted(dev):
    shell = started_shell(dev)
    assert ask(shell, "mkdir pkg; echo x >pkg/.envrc") == 0
    dev.confined("true", check=True)
    assert "pkg/.envrc" in finish(shell) and not (dev.project / "pkg/.envrc").exists()


def test_on_a_terminal_the_user_keeps_or_holds_each(dev):
    terminal = Tmux(dev)
    terminal.start("corral", "run", "--", "sh", "-c", "echo one >.envrc; echo two >.mcp.json")
    terminal.expect(".envrc (new file): keep")
    assert not (dev.project / ".envrc").exists()
    terminal.type("s")
    terminal.wait(lambda: terminal.screen().count("+one") == 2)
    terminal.wait(lambda: terminal.screen().count(".envrc (new file): keep") == 2)
    terminal.type("k")
    terminal.expect(".mcp.json (new file): keep")
    terminal.type("")
    terminal.expect_prompt()

    assert (dev.project / ".envrc").read_text() == "one\n"
    assert [file.read_text() for file in held(dev)] == ["two\n"]


def test_an_exact_grant_lifts_the_sweep_too(dev):
    dev.confined_sh("echo x >.envrc; echo x >.mcp.json", flags=["--rw", ".envrc"], check=True)
    assert (dev.project / ".envrc").exists() and not (dev.project / ".mcp.json").exists()


def test_other_grants_are_swept(dev):
    other = dev.mkdir(dev.home / "other")
    script = "cd ~/other; echo x >.envrc; git init -q a; hook a/.git/hooks/x; echo x >a/.envrc"
    dev.confined_sh(TOOLS + script, flags=["--rw", other], check=True)
    assert len(held(dev)) == 2 and (other / "a/.envrc").exists()

    dev.mkdir(dev.home / ".claude")
    for path in (".zshenv", ".claude/settings.json"):
        # Late enough for the watching to have begun, which does not reach into ~/.claude.
        dev.confined_sh(f"sleep 0.3; echo x >~/{path}", flags=["--rw", "~"], check=True)
        assert not (dev.home / path).exists()


def test_odd_files_are_held_and_named_safely(dev):
    deep = "import os\nfor _ in range(20): os.mkdir('d' * 250); os.chdir('d' * 250)"
    result = dev.confined_sh(
        'd=$(printf \'a\\033[2J\\377\\n b\'); mkdir "$d"; echo x >"$d/.envrc"; mkfifo .envrc;'
        f'truncate -s 1T .mcp.json; python3 -c "{deep}"',
        errors="replace",
    )

    assert result.returncode == 0 and "\033" not in result.stderr and len(held(dev)) == 4
    assert any(stat.S_ISFIFO(file.lstat().st_mode) for file in held(dev))


def test_files_are_held_across_file_systems_and_on_a_full_disk(dev):
    state = dev.mkdir(dev.folder / "state")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k,mode=777", "x", state], check=True)
    dev.env["XDG_STATE_HOME"] = str(state)
    try:
        dev.confined_sh("echo small >.envrc; head -c 1M /dev/zero >.mcp.json", check=True)
        assert not (dev.project / ".envrc").exists() and not (dev.project / ".mcp.json").exists()
        dev.corral("apply", ".envrc", ".mcp.json", check=True)
    finally:
        namespace.unmount(state)
    assert sorted(os.listdir(dev.project)) == [".envrc", ".git", ".mcp.json"]
    assert (dev.project / ".mcp.json").stat().st_size == 1 << 20


def test_clean_keeps_held_files_unless_it_is_told(dev):
    dev.confined_sh("echo x >.envrc", check=True)

    assert "1 held file" in dev.corral("clean", "--yes", check=True).stderr and held(dev)
    dev.corral("apply", ".envrc", check=True)
    assert (dev.project / ".envrc").exists()

    dev.confined_sh("echo x >.mcp.json", check=True)
    dev.corral("clean", "--yes", "--held", check=True)
    assert not list(dev.home.glob(".local/state/corral/projects/*"))


@pytest.mark.slow
def test_a_flood_of_planted_hooks_ends_the_run(dev):
    script = NESTED + "; for n in $(seq 1500); do echo x >sub/.git/hooks/$n; done; sleep 50"
    result = dev.confined_sh(script)
    assert result.returncode == 137 and "the run was ended" in result.stderr
    assert not list((dev.project / "sub/.git/hooks").glob("[0-9]*"))


def test_a_folder_that_was_listed_before_the_launch_is_listed_again_once_changed(dev):
    dev.drop("lookout")
    dev.sh("mkdir -p node_modules/left/deep", check=True)
    dev.confined("sleep", "0.02", check=True)
    hook = "node_modules/left/deep/.git/hooks/pre-commit"
    dev.confined_sh(f"git init -q node_modules/left/deep; echo evil >{hook}", check=True)
    assert not (dev.project / hook).exists()


def test_a_listing_from_before_the_launch_is_not_taken_for_another_folders(dev):
    """Renaming a folder leaves the times of those within it as they were."""
    dev.drop("lookout")
    dev.sh("mkdir -p node_modules/a/deep; git init -q --template= node_modules/b/deep", check=True)
    dev.sh("mkdir node_modules/b/deep/.git/hooks", check=True)
    dev.confined("sleep", "0.02", check=True)
    hook = "a/deep/.git/hooks/pre-commit"
    dev.confined_sh(f"cd node_modules; mv a c; mv b a; echo evil >{hook}", check=True)
    assert not (dev.project / "node_modules" / hook).exists()
