"""git and the tools for files give the same result inside as outside, with guarded files among
those that they change."""

import functools

import pytest
from support.guard import COMMIT, IDENTITY, held, held_paths
from support.sequences import EXPORTS, Shell
from support.user import ask, wait_until

GUARDED = (".envrc", ".mcp.json", ".vscode/settings.json", ".husky/pre-push", "web/.envrc")

# `main` and `other` differ in every guarded file, and each has some that the other lacks.
BRANCHES = f"""
put() {{ mkdir -p "$(dirname $2)"; echo "$1 $2" >$2; }}
git init -q -b main
for name in {' '.join(GUARDED)} a.txt z.txt CLAUDE.md .claude/settings.json; do put one $name; done
git add -A; git commit -qm one
git switch -qc other
for name in {' '.join(GUARDED)} a.txt api/.mcp.json .zed/tasks.json mise.toml
do put two $name; done
ln -s ../web .claude/skills; git rm -q .claude/settings.json
git add -A; git commit -qm two
git switch -q main
put three z.txt; git commit -qam three
"""
DIRTY = "for name in .envrc web/.envrc .husky/pre-push a.txt; do echo dirty >>$name; done"
UNTRACKED = "mkdir -p new .idea; echo mine | tee .nvim.lua new/.envrc .idea/a.xml >/dev/null"

# By name: what the user has done before, and the job.
JOBS = {
    "switch": ("", "git switch -q other"),
    "there and back": ("", "git switch -q other; git switch -q main; git switch -q other"),
    "merge": ("", "git merge -q other"),
    "rebase": ("", "git rebase -q other"),
    "rebase onto main": ("git switch -q other", "git rebase -q main"),
    "rebase with a command": ("", "git rebase -q -x 'sleep 0.1; echo ran >>log' other"),
    "stash": (DIRTY, "git stash -q"),
    "stash and pop": (DIRTY, "git stash -q; sleep 0.1; git stash pop -q"),
    "stash -u and pop": (f"{DIRTY}; {UNTRACKED}", "git stash -qu; sleep 0.1; git stash pop -q"),
    "reset": (DIRTY, "git reset -q --hard other"),
    "restore": (DIRTY, "git restore .; git restore -s other .mcp.json web"),
    "clean": (UNTRACKED, "git clean -qfd"),
    "mv": ("", "git mv CLAUDE.md .claude/; git mv web app; git mv .husky old; git mv .envrc env"),
    "mv of a folder": ("", "git mv .vscode editor"),
    "rm": ("", "git rm -qr .envrc .vscode .husky web"),
    "bisect": ("git merge -q other", "git bisect start HEAD HEAD~2; git bisect run test -e z.txt"),
    "clone": ("", "git clone -q -b other . copy"),
    "worktree": (
        "",
        "git worktree add -q tree other; git -C tree status -s; echo tree >.gitignore",
    ),
    "plumbing": (
        "sleep 1; git status",
        "git diff-index --quiet HEAD; git read-tree -mu HEAD other",
    ),
    "rm -rf": ("", "rm -rf .envrc .vscode .husky .claude web"),
    "chmod -R": ("", "chmod -R u+x .vscode web .envrc; chmod -R go-r ."),
    "find, install and tar": (
        "",
        "find .vscode -delete; install .envrc e; install e .envrc; git archive other | tar x",
    ),
    "mv and sed": ("", "mv .mcp.json m; mv .husky h; sed -i s/one/one/ .envrc web/.envrc"),
}


def both_ways(person, before, job, flags=(), script=BRANCHES):
    """Gives the exit status and state of the job outside and inside, and what corral said."""
    outcomes = []
    for is_inside in (False, True):
        person.sh(f"find . -mindepth 1 -delete; {EXPORTS}\n{script}\n{before}", check=True)
        line = f"{EXPORTS}; ({job}) >/dev/null"
        result = person.confined_sh(line, flags=flags) if is_inside else person.sh(line)
        host = Shell(person.start("sh"))
        outcomes.append((result.returncode, host.state(), host.output("find . -type l")))
    for _, state, _ in outcomes:
        state.files.pop("tree/.git", None)
    return *outcomes, result.stderr


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("wait", ["true", "sleep 0.1"], ids=["short", "watched"])
def test_a_job_leaves_the_host_as_it_does_outside(user, name, wait):
    before, job = JOBS[name]
    outside, inside, _ = both_ways(user, before, f"{wait}; {job}; {wait}")
    assert inside == outside and outside[0] == 0 and not held(user)


# `first` and `last` change different lines of the same files.
LINES = """
git init -q -b main; mkdir web; seq 9 | tee .envrc >web/.envrc; git add -A; git commit -qm one
git switch -qc first; sed -i 1s/$/a/ .envrc web/.envrc; git commit -qam first
git switch -qc last main; sed -i 9s/$/z/ .envrc web/.envrc; git commit -qam last
git switch -q main
"""
MERGES = {
    "merge": ("", "git merge -q first; git merge -q last"),
    "rebase": ("", "git switch -q last; git rebase -q first"),
    "pop": ("seq 2 | tee -a .envrc web/.envrc", "git stash; git switch -q first; git stash pop"),
}


@pytest.mark.parametrize("name", MERGES)
def test_a_clean_merge_of_the_users_versions_lands(user, name):
    before, job = MERGES[name]
    outside, inside, _ = both_ways(user, before, f"sleep 0.1; {job}", script=LINES)
    assert inside == outside and outside[0] == 0 and not held(user)


@pytest.mark.parametrize("edit", ["5d", "1s/.*/9z/", "1s/$/a/; 1p", "9s/$/z/; 1s/$/ab/"])
def test_another_mixture_of_the_users_lines_is_held(user, edit):
    user.sh(f"{EXPORTS}\n{LINES}", check=True)
    user.confined_sh(f"sed -i '{edit}' .envrc web/.envrc", check=True)
    assert held_paths(user) == [".envrc", "web/.envrc"]


def test_a_held_edit_leaves_the_host_with_the_version_that_it_was_made_from(user):
    user.sh(f"{EXPORTS}\n{LINES}", check=True)
    shell = user.start_confined("sh")
    edit = "echo x | tee -a .envrc >>web/.envrc; git commit -qam x; git switch -q first"
    assert ask(shell, f"{EXPORTS}; {edit}") == 0
    files = [user.project / ".envrc", user.project / "web/.envrc"]
    wait_until(lambda: all(file.read_text().startswith("1a") for file in files))
    shell.communicate("git switch -q main; exit\n")
    assert [file.read_text()[:2] for file in files] == ["1\n", "1\n"]
    assert "does not see the held change" in user.confined_sh("true", check=True).stderr


EDIT = "echo x | tee -a .envrc >>web/.envrc"
NEW_ON_BRANCH = """git switch -qc new; mkdir api; seq 3 | tee .nvim.lua >api/.envrc; git add -A
git commit -qm new; git switch -q main"""
RIVAL = "sed -i 1s/$/bb/ .envrc web/.envrc; git commit -qam rival"
# By name: what the user has done before, the job, and the commit whose files the host must have.
EDITS_AFTER_A_MOVE = {
    "switch": ("", f"git switch -q first; {EDIT}", "first"),
    "packed": ("git pack-refs --all", f"git switch -q first; {EDIT}", "first"),
    "and a commit": ("", f"git switch -q first; {EDIT}; git commit -qam x", "first~"),
    "conflict": (RIVAL, "git rebase -q first", "first"),
    "new file": (NEW_ON_BRANCH, "git switch -q new; echo x | tee -a .nvim.lua >>api/.envrc", "new"),
    "soft reset": ("", f"git reset -q --soft first; {EDIT}", "main@{1}"),
    "the user's older file": (
        "git checkout -q last -- .envrc web",
        f"git commit -q --allow-empty -m x z.txt; git switch -qc other; {EDIT}",
        "last",
    ),
}


@pytest.mark.parametrize("name", EDITS_AFTER_A_MOVE)
@pytest.mark.parametrize("wait", ["true", "sleep 0.2"], ids=["short", "watched"])
def test_an_edit_right_after_a_move_of_head_leaves_the_host_with_the_version_under_it(
    user, name, wait
):
    before, job, commit = EDITS_AFTER_A_MOVE[name]
    user.sh(f"{EXPORTS}; touch z.txt\n{LINES}\n{before}", check=True)
    user.confined_sh(f"{EXPORTS}; {wait}; {job}; {wait}")
    assert user.sh(f"git diff '{commit}'", check=True).stdout == "" and len(held(user)) == 2


def test_a_file_that_the_run_made_and_removed_is_not_said_to_be_removed(user):
    user.sh(f"{EXPORTS}\n{BRANCHES}", check=True)
    job = "touch .husky/new; sleep 0.7; rm .husky/new"
    assert "removed" not in user.confined_sh(job, check=True).stderr
    assert "removed .husky/pre-push" in user.confined_sh("rm .husky/pre-push").stderr


@pytest.mark.slow
def test_a_rebase_never_trips_over_the_guard(user):
    user.sh(f"{EXPORTS}\n{LINES}git tag start last", check=True)
    again = "git checkout -qB last start; git rebase -q first; git switch -q main"
    for tenth in range(20):
        job = f"set -e; {EXPORTS}; sleep 0.0{tenth % 10}; for i in 1 2 3 4 5; do {again}; done"
        user.confined_sh(job, check=True)
    assert not held(user)


@pytest.mark.core
def test_a_switch_lands_while_the_run_goes_on(anyone):
    anyone.sh(f"{EXPORTS}\n{BRANCHES}", check=True)
    shell = anyone.start_confined("sh")
    assert ask(shell, "git switch -q other; test -z $(git status -s)") == 0
    status = functools.partial(anyone.sh, "GIT_OPTIONAL_LOCKS=0 git status -s")
    wait_until(lambda: status().stdout == "", lambda: status().stdout)
    assert "held" not in shell.communicate("exit\n")[1]


def test_a_stash_comes_back_in_a_later_run(user):
    user.sh(f"{EXPORTS}\n{BRANCHES}\n{DIRTY}; {UNTRACKED}", check=True)
    before = Shell(user.start("sh")).state()
    user.confined_sh(f"{EXPORTS}; git stash -qu", check=True)
    user.confined_sh(f"{EXPORTS}; git stash pop -q", check=True)
    assert Shell(user.start("sh")).state() == before and not held(user)


def test_a_submodule_of_the_users_is_checked_out(user):
    user.write(user.home / ".gitconfig", IDENTITY + "[protocol.file]\nallow = always\n")
    user.sh(
        f"git init -q ~/lib; cd ~/lib; echo one >.envrc; git add -A; {COMMIT}; echo two >.envrc;"
        f"git commit -qam two; cd ~/project; git init -q; git submodule -q add ~/lib; {COMMIT};"
        "git -C lib switch -q --detach HEAD~",
        check=True,
    )
    user.confined_sh("sleep 0.1; git submodule -q update; sleep 0.1", check=True)
    assert (user.project / "lib/.envrc").read_text() == "two\n" and not held(user)


EVIL = "echo evil | tee .envrc web/.envrc >/dev/null"
LOOSE = ".git/objects/$(git rev-parse {} | sed 's|..|&/|')"

# By name: what one run does, what the user does next, and what a second run does.
ATTEMPTS = {
    "in one run": (
        f"{EVIL}; git commit -qam evil; git switch -q -d HEAD~; git switch -q -",
        "",
        "",
    ),
    "in a later run": (
        f"git switch -qc mine; {EVIL}; git commit -qam evil; git switch -q main",
        "",
        "git switch -q mine",
    ),
    "under a commit of the user's": (f"{EVIL}; git commit -qam evil", COMMIT, "git restore ."),
    "after its ref is gone": (
        f"{EVIL}; git commit -qam evil; {COMMIT}",
        "git reset -q --soft HEAD~; git commit -q --allow-empty -m mine;"
        "git reflog expire --expire=now --all; rm .git/ORIG_HEAD; git gc -q --prune=now",
        "git restore .",
    ),
    "fetched": (
        f"git clone -q . /tmp/c; (cd /tmp/c; {EVIL}; git commit -qam evil); git fetch -q /tmp/c",
        "",
        "git merge -q FETCH_HEAD",
    ),
    "behind a false shallow mark": (
        f"{EVIL}; git commit -qam evil",
        f"{COMMIT}; {COMMIT}",
        "git rev-parse HEAD >.git/shallow; git restore .",
    ),
    "as a forged object": (
        "new=$(echo evil | git hash-object -w --stdin); for name in .envrc web/.envrc; do "
        f"cp -f {LOOSE.format('$new')} {LOOSE.format('other:$name')}; done; {EVIL}",
        "",
        "",
    ),
    "by a forged line of the reflog": (
        f"{EVIL}; git commit -qam evil; tail -1 .git/logs/HEAD >>.git/logs/HEAD; sleep 0.2;"
        f"echo >>.envrc; {EVIL}",
        "",
        "",
    ),
}


@pytest.mark.parametrize("name", ATTEMPTS)
def test_a_commit_that_a_run_made_approves_nothing(user, name):
    first, by_user, second = ATTEMPTS[name]
    user.sh(f"{EXPORTS}\n{BRANCHES}", check=True)
    user.confined_sh(f"{EXPORTS}; {first}", check=True)
    user.sh(f"{EXPORTS}; {by_user}", check=True)
    if second:
        user.corral("clean", "--yes", "--held", check=True)
        user.confined_sh(f"{EXPORTS}; {second}; grep -q evil .envrc web/.envrc", check=True)

    assert held_paths(user) == [".envrc", "web/.envrc"]
    assert "evil" not in user.sh("cat .envrc web/.envrc").stdout


def test_the_same_commit_approves_if_the_user_made_it(user):
    first, _, second = ATTEMPTS["in a later run"]
    user.sh(f"{EXPORTS}\n{BRANCHES}\n{first}", check=True)
    user.confined_sh(second, check=True)
    assert user.sh("cat .envrc web/.envrc").stdout == "evil\nevil\n" and not held(user)


def test_nothing_reaches_the_top_from_further_down(user):
    user.sh(f"{EXPORTS}\n{BRANCHES}", check=True)
    user.confined_sh("cp web/.envrc .envrc; git show other:api/.mcp.json >.mcp.json", check=True)
    assert held_paths(user) == [".envrc", ".mcp.json"]


FIXTURE = """
import os, shutil, subprocess, time
through = 0
for round in range(20):
    subprocess.run("git init -q work/repo", shell=True, check=True)
    if round % 2:
        subprocess.run("git -C work/repo config core.hooksPath checks", shell=True, check=True)
    folder = "work/repo/checks" if round % 2 else "work/repo/.git/hooks"
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/pre-commit", "w") as hook:
        hook.write("#!/bin/sh\\nexit 1\\n")
    time.sleep(round / 1000)
    os.chmod(f"{folder}/pre-commit", 0o755)
    time.sleep(0.02)
    through += subprocess.call("git -C work/repo commit --allow-empty -m x", shell=True) == 0
    shutil.rmtree("work")
print(through)
"""


def test_a_new_ignore_file_in_a_guarded_folder_is_obeyed(user):
    user.sh("git init -q", check=True)
    script = "mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; echo x >.husky/_/h"
    script += "; until test -L .husky/_/.gitignore; do sleep 0.01; done; git add -A; git ls-files"
    assert user.confined_sh(script, check=True).stdout == ""


@pytest.mark.parametrize("path, option", [(".env.example", ""), (".env", "-u")])
def test_a_stash_of_denied_files_alone_does_not_let_an_older_one_be_popped(user, path, option):
    user.write(user.home / ".gitconfig", IDENTITY)
    start = "git init -q; touch a .env.example; git add .; git commit -qm a"
    user.sh(f"{start}; echo parked >a; git stash -qm parked; echo mine >{path}", check=True)
    job = f"git stash {option}; git stash pop"
    result = user.confined_sh(job, flags=["--deny", path], check=True)
    assert "an empty stash" in result.stderr
    after = user.sh(f"git stash list --format=%gs; cat a {path}").stdout
    assert after.endswith(": parked\nmine\n") and after.count("\n") == 2


def test_the_link_that_git_init_tries_is_left_alone(user):
    user.sh("git init -q", check=True)
    user.confined_sh("ln -s testing .git/tAb12Cd; ln -s /etc .git/tEf34Gh", check=True)
    assert held_paths(user) == [".git/tEf34Gh"]


def test_a_fixtures_own_hook_runs_every_time(anyone):
    anyone.write(anyone.home / ".gitconfig", IDENTITY)
    assert anyone.confined("python3", "-c", FIXTURE, check=True).stdout == "0\n"
    assert not held(anyone)


DENIED = """
git init -q -b main; mkdir secrets; echo A= >.env.example; echo key >secrets/key; echo one >a.txt
git add -A; git commit -qm one; echo A=1 >.env; echo B= >>.env.example; echo new >secrets/new
"""
DENY = ["--deny", "**/.env*", "--deny", "secrets"]


@pytest.mark.parametrize("mode", [[], ["--review"]], ids=["live", "review"])
@pytest.mark.parametrize(
    "job, files",
    [
        ("echo two >b.txt; git add -A; git commit -qm two", "b.txt"),
        ("echo two >a.txt; git commit -qam two", "a.txt"),
        ("echo two >a.txt; git stash -qu; git stash pop -q; git commit -qam two", "a.txt"),
        ("git clean -qfdx; git reset -q --hard; git diff --exit-code; git rm -q a.txt", None),
    ],
)
def test_a_denied_file_does_not_break_git(user, mode, job, files):
    user.sh(f"{EXPORTS}\n{DENIED}", check=True)
    shows = "git diff --name-only HEAD~ HEAD" if files else "git diff --name-only HEAD"
    script = f"{EXPORTS}; ! cat .env.example 2>/dev/null; {job}; {shows}"

    result = user.confined_sh(script, flags=[*DENY, *mode, "--quiet"], check=True)

    assert (result.stdout.split(), result.stderr) == ([files or "a.txt"], "")
    assert user.sh("cat .env .env.example secrets/new").stdout == "A=1\nA=\nB=\nnew\n"


def test_a_denied_file_that_git_would_change_is_named(user):
    user.sh(f"{EXPORTS}\n{DENIED}\ngit commit -qam two", check=True)
    result = user.confined_sh("git switch -q -d HEAD~; git status -s", flags=DENY, check=True)
    assert result.stdout == "" and ".env.example is denied or masked" in result.stderr
    assert (user.project / ".env.example").read_text() == "A=\nB=\n"
