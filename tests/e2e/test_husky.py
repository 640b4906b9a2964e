"""`npm install` works in a project that uses husky, and the host runs nothing that it wrote."""

import shutil

import pytest
from support.agents import NPM_PREFIX
from support.tools import missing
from support.user import listing

IDENTITY = "[user]\n\tname = Ada Tester\n\temail = ada@example.test\n"
COMMIT = "git commit -q --allow-empty -m next"

# What husky 9 does to a project, with a hook that marks the home of whoever commits.
SET_UP = """
test "$HUSKY" != 0 || exit 0
git config core.hooksPath $1/_
rm -f $1/_/pre-commit; mkdir -p $1/_
echo '*' >$1/_/.gitignore
printf '#!/bin/sh\\ntouch ~/%s\\n' $2 >$1/_/pre-commit; chmod +x $1/_/pre-commit
"""


def make_project(person, folder=".husky"):
    person.write(person.home / ".gitconfig", IDENTITY)
    person.write("set-up", SET_UP)
    person.write(f"{folder}/pre-commit", "touch ~/checked\n")
    person.sh(f"git init -q; git add -A; {COMMIT}", check=True)


def marks(person):
    return [name for name in ("checked", "planted") if (person.home / name).exists()]


@pytest.mark.parametrize("folder", [".husky", "web/.husky"])
def test_its_folder_is_a_copy_that_the_host_never_runs(anyone, folder):
    make_project(anyone, folder)
    anyone.sh(f"sh -e set-up {folder} checked", check=True)
    work = f"{COMMIT}; ls ~; sh -e set-up {folder} planted; {COMMIT}; ls ~; git status -s"

    result = anyone.confined_sh(work, check=True)

    assert result.stdout.split() == ["checked", "project", "checked", "planted", "project"]
    assert result.stderr == ""
    anyone.sh(COMMIT, check=True)
    assert marks(anyone) == ["checked"]
    anyone.confined_sh(work, flags=["--rw", folder, "--rw", f"{folder}/_"], check=True)
    anyone.sh(COMMIT, check=True)
    assert marks(anyone) == ["checked", "planted"]


def test_where_it_was_never_set_up_it_is_skipped(user):
    make_project(user)
    user.sh("git config core.hooksPath .husky/_", check=True)  # as in a new worktree
    assert user.confined_sh("sh -e set-up .husky planted", check=True).stderr == ""
    assert user.confined_sh("HUSKY=1 sh -e set-up .husky planted").returncode != 0
    assert listing(user.project / ".husky") == ["pre-commit"]
    assert "HUSKY=0" in user.corral("explain").stdout


@pytest.mark.parametrize("denied", [".husky", ".husky/_", ".husky/_/pre-commit"])
def test_the_copy_shows_nothing_that_is_denied(user, denied):
    make_project(user)
    user.sh("sh -e set-up .husky checked", check=True)
    user.only_unconfined("grep touch .husky/_/pre-commit", flags=["--deny", denied])


@pytest.mark.parametrize("named", [".husky", ".husky/_"])
def test_a_read_only_rule_gets_no_writable_copy(user, named):
    make_project(user)
    user.sh("sh -e set-up .husky checked", check=True)
    user.only_unconfined("echo true >>.husky/_/pre-commit", flags=["--ro", named])


@pytest.mark.slow
@pytest.mark.parametrize("is_set_up", [False, True])
def test_npm_install_with_the_real_husky(user, is_set_up):
    package = NPM_PREFIX / "lib/node_modules/husky"
    if not package.exists():
        missing(f"there is no {package}: scripts/test --slow installs it")
    make_project(user)
    shutil.copytree(package, user.project / "tool")
    user.write("package.json", '{"scripts": {"prepare": "node tool/bin.js"}}')
    install = "npm install --offline --no-audit --no-fund --no-update-notifier"
    if is_set_up:
        user.sh(install, check=True)
    before = listing(user.project / ".husky")

    result = user.confined_sh(f"{install} >&2; {COMMIT}; ls ~", check=True)

    assert ("checked" in result.stdout) == is_set_up and "error" not in result.stderr
    assert listing(user.project / ".husky") == before
