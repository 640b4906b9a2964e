"""A deny glob, and the files that come to match it while the command runs."""

import pytest
from support.user import ask, wait_until

GLOB = ["--deny", "**/.env*"]
GIT = "git -c user.name=t -c user.email=t@example.test"


def start_shell(user, flags):
    shell = user.start_confined("sh", flags=flags)
    assert ask(shell, "true") == 0
    return shell


def wait_for_denial(shell, path):
    wait_until(lambda: ask(shell, f"cat {path} 2>&1 | grep -q 'Permission denied'") == 0)


@pytest.mark.parametrize("mode", ["live", "review", "no-watches", "named"])
def test_a_match_that_the_host_makes_is_covered(anyone, mode):
    if mode == "no-watches":
        anyone.drop("folder-watch")
    anyone.mkdir("old/node_modules")
    flags = [*GLOB, "--deny", "keys/*/id", *(["--review"] if mode == "review" else [])]
    flags += ["--name", "one"] if mode == "named" else []
    shell = start_shell(anyone, flags)
    paths = [".env", "old/node_modules/.env", "a/b/c/.env.local", ".env.d/one", "keys/a/id"]
    for path in paths:
        anyone.write(path, "plain words")
    anyone.write(anyone.home / "ready/in/.env", "plain words")
    (anyone.home / "ready").rename(anyone.project / "moved")
    anyone.write("a/b/c/open", "plain words")

    for path in [*paths, "moved/in/.env"]:
        wait_for_denial(shell, path)
    assert ask(shell, "cat a/b/c/open") == 0
    anyone.write("draft", "other words").rename(anyone.project / ".env")
    wait_for_denial(shell, ".env")
    assert "denied or masked when they appeared: .env" in shell.communicate()[1]


def test_a_secret_is_covered_while_the_command_keeps_writing(user):
    shell = start_shell(user, GLOB)
    assert ask(shell, "(while :; do date > busy; sleep 0.01; done) >/dev/null 2>&1 &") == 0
    user.write("web/.env", "DB_PASSWORD=hunter2\n")
    wait_for_denial(shell, "web/.env")


@pytest.mark.parametrize("mode", [[], ["--review"]], ids=["live", "review"])
def test_git_works_beside_matches_that_the_host_makes_or_replaces(user, mode):
    user.write("web/.env.tracked", "one")
    user.write("f", "one")
    user.sh(f"git init -q; git add -A; {GIT} commit -qm a", check=True)
    shell = start_shell(user, [*GLOB, *mode])
    user.write("draft", "two").rename(user.project / "web/.env.tracked")
    user.write("new/.env", "two")
    wait_for_denial(shell, "web/.env.tracked")
    wait_for_denial(shell, "new/.env")

    for step in [
        f"echo 2 >>f && git add -A && {GIT} commit -qm b",
        f"echo 3 >>f && {GIT} commit -qam c",
        f"echo 4 >>f && {GIT} stash -q && git stash pop -q",
        f"{GIT} stash -uq && git stash pop -q",
        'test "$(git diff --name-only HEAD~2)" = f',
    ]:
        assert ask(shell, step) == 0, (step, shell.communicate())
    shell.communicate()
    for path in ("web/.env.tracked", "new/.env"):
        assert (user.project / path).read_text() == "two"


def test_a_grant_of_one_path_still_wins(user):
    user.write(".env.d/a", "x")
    shell = start_shell(user, [*GLOB, "--rw", ".env.d"])
    user.write(".env.d/b", "x")
    user.write(".env", "x")
    wait_for_denial(shell, ".env")
    assert ask(shell, "cat .env.d/b") == 0


def test_a_match_of_deny_write_becomes_read_only(user):
    user.write("corral.yaml", 'fs: ["deny-write:**/*.lock"]')
    shell = start_shell(user, [])
    user.write("a/b.lock", "x")
    wait_until(lambda: ask(shell, "test -w a/b.lock") == 1)
    assert ask(shell, "cat a/b.lock") == 0


def test_the_commands_own_matches_and_gits_stay_usable(user):
    user.sh(
        f"git init -qb main; {GIT} commit -qm a --allow-empty; git switch -qc other", check=True
    )
    user.write("web/.env.test", "API_KEY=test\n")
    user.sh(f"git add -A; {GIT} commit -qm b; git switch -q main", check=True)
    shell = start_shell(user, GLOB)
    script = (
        "git switch -q other && echo A=1 > .env.local && touch .env.empty &&"
        "mkdir -p node_modules/x && echo KEY=abc > node_modules/x/.env"
    )
    assert ask(shell, script) == 0
    # Files are judged in the order in which they come.
    user.write("last/.env", "KEY=abc\n")
    wait_for_denial(shell, "last/.env")

    assert ask(shell, "cat web/.env.test && git switch -q main && echo B=2 >> .env.local") == 0
    assert ask(shell, "cat .env.local .env.empty && rm -r .env.local node_modules") == 0


def test_every_match_in_a_tree_that_takes_several_threads_is_covered(user):
    user.sh(
        "for n in $(seq 300); do mkdir -p $n/in; echo shut >$n/in/.env; echo open >$n/in/a; done",
        check=True,
    )
    result = user.confined_sh("cat */in/.env */in/a", flags=GLOB)
    assert result.stdout == "open\n" * 300


def test_a_project_that_cannot_be_listed_is_named_as_that(user):
    user.project.chmod(0o300)
    result = user.confined("true", flags=GLOB)

    assert result.returncode == 125 and f"cannot list {user.project}" in result.stderr
