"""git under the macOS launcher, where .git/config is read-only and corral saves its settings."""

import os
from pathlib import Path

import pytest
from support.sbpl import Profile
from test_mac_launcher import mac  # noqa: F401

pytest_plugins = ["support.lab", "support.github"]

START = """git init -q --bare ../server.git; git init -q -b main
    git config user.name a; git config user.email a@example.com; git config alias.co checkout
    echo one > file; git add .; git commit -qm one; git remote add origin ../server.git
    git push -q origin main main:topic main:other"""
WORK = """set -e
    git config user.name 'A "b" c'; git config --get user.name; git config --get no.such || echo $?
    git config --show-origin user.email; mkdir -p sub; git -C sub config pull.rebase true
    git remote add up ../server.git; git remote rename up stream; git remote set-url stream ../x
    git co -q topic; git switch -q other; git checkout -q -b new origin/main; git checkout -q -B new
    git branch -m renamed; git branch -q -D other; git branch -q -u origin/topic; git branch -vv
    git push -q -u origin renamed; git remote remove stream; git config --unset pull.rebase
    sh -lc 'git config push.default current'"""
HOOKS = """mkdir .githooks; git config core.hooksPath .githooks; cd .githooks
    for hook in pre-commit post-checkout post-merge pre-push; do
      printf '#!/bin/sh\\n. git-sh-setup; git config --add user.name "%s $(%s)"\\n' $hook \\
        'git config core.hooksPath; git config color.ui || :' >$hook
      chmod +x $hook
    done
    git config alias.name '!git config user.email'"""
FROM_GIT = """git -c color.ui=never commit -q --allow-empty -m two; git name b@example.com
    git -c color.ui=never push -q -u origin main; git switch -q topic; git pull -q origin main
    git rebase -q --exec 'git config pull.rebase true' HEAD~; git config --get-all user.name"""
RARER = """git init -q; GIT_EDITOR='echo [pull] ff = only >>' git config --edit
    git fetch -q --set-upstream origin other; git worktree add -q -b new tree origin/topic
    git -C tree status -sb; git worktree remove tree"""
INCLUDES = """printf '[remote "shared"]\\nurl = ../server.git\\n' >.shared
    printf '[branch]\\nautoSetupRebase = always\\n' >.git/config.local
    git config include.path ../.shared; git config --add include.path config.local"""
# What the host does first, and what is then done inside.
WORKS = {
    "everyday": ("", WORK),
    "from hooks and aliases": (HOOKS, FROM_GIT),
    "rarer": ("", RARER),
    "with includes": (INCLUDES, "git push -q -u shared main; git switch -q topic"),
}
STATE = (
    "git config --local --list | sort; git status -sb; git show-ref; git reflog | wc -l; ls .git"
)
DATES = {f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")}


def profiles_of(person, *words, **options):
    folder = person.mkdir(person.folder / "profiles")
    result = person.confined(*words, env={"CORRAL_TEST_PROFILES": str(folder)}, **options)
    return result, [Profile(path.read_text()) for path in folder.iterdir()]


def lock_config(person):
    """The stand-in for Seatbelt has no denials. Like one, this keeps git from the config."""
    return person.write(".git/config.lock")


@pytest.mark.parametrize("work", WORKS)
@pytest.mark.parametrize("git", ["system", pytest.param("newest", marks=pytest.mark.slow)])
def test_commands_that_change_settings_end_as_they_do_outside(mac, git, work):  # noqa: F811
    start, script = WORKS[work]
    env, flags = dict(DATES), ["--rw", "../server.git"]
    if git == "newest":
        prefix = Path(os.environ["CORRAL_CONDA_PREFIX"], "conda-slow")
        env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
        flags += ["--ro", prefix]
    twin = mac.mkdir(mac.folder / "twin/project")
    for folder in (twin, mac.project):
        mac.sh(f"{START}\n{start}", cwd=folder, env=env, check=True)
    outside = mac.sh(script, cwd=twin, env=env, check=True)
    lock = lock_config(mac)

    inside = mac.confined_sh(script, flags=flags, env=env)

    lock.unlink()
    assert (inside.returncode, inside.stdout) == (0, outside.stdout), inside.stderr
    assert "error" not in inside.stderr and "held" not in inside.stderr
    assert mac.sh(STATE).stdout == mac.sh(STATE, cwd=twin).stdout


def test_the_config_itself_stays_read_only(mac):  # noqa: F811
    mac.sh(START, check=True)
    lock_config(mac)

    result, (profile,) = profiles_of(mac, "/usr/bin/git", "config", "user.name", "b")

    assert result.returncode != 0 and profile.access(mac.project / ".git/config") == "r"


def test_a_setting_that_runs_a_program_is_held(mac):  # noqa: F811
    mac.sh(START, check=True)
    script = "git config core.fsmonitor ./evil || echo $?; git config user.name b; git config -l"
    lock = lock_config(mac)

    result = mac.confined_sh(script)

    lock.unlink()
    assert result.stdout.startswith("1\n") and "fsmonitor" not in result.stdout
    assert "the change to core.fsmonitor is held" in result.stderr
    assert mac.sh("git config user.name; git config core.fsmonitor").stdout == "b\n"
    mac.corral("apply", "--held", "--yes", check=True)
    assert mac.sh("git config user.name; git config core.fsmonitor").stdout == "b\n./evil\n"


@pytest.mark.parametrize("flags", [["--ro", ".git/config"], ["--ro", ".git"], ["--ro", "."]])
def test_a_config_that_the_user_made_read_only_is_not_saved(mac, flags):  # noqa: F811
    mac.sh(START, check=True)
    lock_config(mac)

    assert mac.confined("git", "config", "user.name", "b", flags=flags).returncode != 0
    assert mac.sh("git config user.name").stdout == "a\n"


def test_a_request_for_another_file_or_with_no_config_is_refused(mac):  # noqa: F811
    mac.sh(START, check=True)
    other = mac.write("../config", "[user]\nname = a\n")
    ask = """cd $CORRAL_GIT_HELP/..; mkdir -p 1.work/git 2.work/git; : >1.work/before >2.work/before
        echo '[user] name = b' >1.work/git/config; mkfifo 2.work/git/config
        printf '1 %s\\0002 %s\\000' "$0" "$1" >removals
        until test -L 2; do sleep 0.01; done; readlink 1 2"""

    result = mac.confined("sh", "-c", ask, other, mac.project / ".git/config")

    assert result.stdout.count("not saved") == 2 and other.read_text() == "[user]\nname = a\n"


def test_a_hook_runs_and_works_in_another_repository(mac):  # noqa: F811
    mac.sh(START, check=True)
    hook = (
        'cd "$TMPDIR"; git init -q; git config user.name test; git config core.hooksPath; echo $3'
    )
    mac.write(".git/hooks/post-checkout", f"#!/bin/sh\n{hook}\n", 0o755)
    lock_config(mac)

    result = mac.confined("git", "switch", "-q", "topic", flags=["--quiet"])

    assert (result.returncode, result.stderr) == (0, "1\n")
    assert mac.sh("git config user.name; git config branch.topic.remote").stdout == "a\norigin\n"


def test_a_submodule_runs_its_own_hooks(mac):  # noqa: F811
    add = "git -c protocol.file.allow=always submodule -q add -b main ../server.git sub"
    move = (
        "git commit -qm two; git -C sub -c user.name=a -c user.email=a commit -qm x --allow-empty"
    )
    mac.sh(f"{START}; {add}; {move}", check=True)
    for folder, name in ((".git", "outer"), (".git/modules/sub", "inner")):
        mac.write(f"{folder}/hooks/post-checkout", f"#!/bin/sh\necho {name}\n", 0o755)
    lock_config(mac)

    script = "git submodule -q update; git submodule -q foreach 'git -C .. config user.name b'"
    result = mac.confined_sh(script, flags=["--quiet"])

    assert (result.returncode, result.stderr) == (0, "inner\n")
    assert mac.sh("git config user.name").stdout == "b\n"


def test_no_password_goes_to_the_systems_helper(mac):  # noqa: F811
    system = mac.write("system", '[credential]\nhelper = "!touch stored #"\n')
    approve = "printf 'url=http://corral:x@127.0.0.1:1\\n' | git credential approve"
    script = (
        f"GIT_CONFIG_NOSYSTEM=0 GIT_CONFIG_SYSTEM={system}; export GIT_CONFIG_SYSTEM; {approve}"
    )

    mac.confined_sh(script, check=True)
    assert not (mac.project / "stored").exists()
    mac.sh(script, check=True)
    assert (mac.project / "stored").exists()


def test_a_repository_with_guarded_files_is_cloned_and_pushed(github, mac):  # noqa: F811
    github.commit("acme/shop", "trunk", {".envrc": "x", ".husky/pre-commit": "x"})
    script = "pwd; git commit -q --allow-empty -m work; git push -q; git config branch.fix.remote"
    flags = ["--repo", "acme/shop", "--branch", "fix"]

    result, profiles = profiles_of(mac, "sh", "-c", script, flags=flags)

    clone, remote = result.stdout.split()
    assert remote == "origin" and "refs/heads/fix" in github.refs()
    # Of those that may write the clone, all but the command's are for corral's own git.
    writers = [profile for profile in profiles if profile.access(f"{clone}/README") == "rw"]
    guarded = sorted(profile.access(f"{clone}/.envrc") for profile in writers)
    assert guarded[0] == "r" and set(guarded[1:]) == {"rw"}
