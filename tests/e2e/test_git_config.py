"""git can save its config in the sandbox, but only harmless settings reach the host."""

import random

import pytest
from support.guard import held
from support.user import ask, wait_until

IDENTITY = "[user]\n\tname = Ada Tester\n\temail = ada@example.test\n"

WORK = """
git config user.name 'Grace "G" Tester'
git init -q --bare origin.git
git remote add origin "$PWD/origin.git"
git push -q -u origin main
git push -q origin main:topic
git checkout -q topic
git branch -m topic renamed
git remote add spare git@host.test:a/b.git
git remote rename spare upstream
git config pull.rebase true
git config --unset pull.rebase
git -c protocol.file.allow=always submodule -q add -b main "$PWD/origin.git" lib
git sparse-checkout set docs
git init -q fresh
git clone -q -b main origin.git cloned
git -C cloned branch -m other
"""


def make_repository(person):
    person.write(person.home / ".gitconfig", IDENTITY)
    person.sh(
        "git init -q -b main; git commit -q --allow-empty -m first; git config core.pager less;"
        "echo '# a note of mine' >>.git/config",
        check=True,
    )
    return person.project / ".git/config"


def test_everyday_settings_reach_the_host(anyone):
    config = make_repository(anyone)

    result = anyone.confined_sh(WORK, check=True)

    settings = anyone.sh("git config --local --list; git -C cloned config --local --list").stdout
    for line in (
        'user.name=Grace "G" Tester',
        "branch.main.remote=origin",
        "branch.renamed.merge=refs/heads/topic",
        "remote.upstream.url=git@host.test:a/b.git",
        "submodule.lib.active=true",
        "branch.other.merge=refs/heads/main",
        "core.pager=less",
    ):
        assert line in settings.splitlines()
    assert "pull.rebase" not in settings and "# a note of mine" in config.read_text()
    assert not (anyone.project / ".git/config.lock").exists()
    assert "held" not in result.stderr and "remote.upstream.url to git@host" in result.stderr
    anyone.sh("git status; git -C lib log; git -C fresh status", check=True)


def test_a_linked_worktree_saves_the_shared_config(user):
    make_repository(user)
    user.sh("git worktree add -q ../linked", check=True)
    user.confined("git", "config", "user.name", "B", cwd=user.home / "linked", check=True)
    assert user.sh("git config --local user.name").stdout == "B\n"


RISKY = [
    "git config core.fsmonitor ./x",
    "git config core.hooksPath hooks",
    "git config core.pager more",
    "git config --unset core.pager",
    "git config core.worktree /",
    "git config core.bare true",
    "git config alias.st '!x'",
    "git config include.path ../x",
    "git config filter.a.clean x",
    "git config credential.helper x",
    "git config remote.a.uploadpack x",
    "git config submodule.a.update '!x'",
    "git config branch.main.mergeOptions '-s x'",
    "git remote add a 'ext::sh -c x'",
    "git remote add a helper://x",
    "git remote add a 'ssh://$(x)/a'",
    r"printf '[user]\nname x\n' >>.git/config",
]


@pytest.mark.parametrize("dropped", ["", "git-vetting"])
def test_settings_that_could_run_a_program_wait_for_the_user(user, dropped):
    config = make_repository(user)
    before = config.read_text()
    user.drop(dropped)
    shell = user.start_confined("sh")
    assert ask(shell, "cp .git/config ~/before") == 0
    for script in RISKY[: -1 if dropped else None]:
        assert ask(shell, f"{script}; ! cmp -s .git/config ~/before") == 0, script
        if dropped:
            wait_until(lambda: config.read_text() != before, lambda: script)
        else:
            wait_until(lambda: held(user), lambda: script)
            added = config.read_text().removeprefix(before)
            assert added == "" or added.split()[:3] == ["[remote", '"a"]', "fetch"], script
        assert ask(shell, "cat ~/before >.git/config") == 0
        wait_until(lambda: not held(user) and config.read_text() == before, lambda: script)


def test_a_harmless_setting_lands_beside_one_that_waits(user):
    make_repository(user)
    script = "git config alias.st status; git config diff.renameLimit 9; git st"
    assert "(sets alias.st)" in user.confined_sh(script, check=True).stderr
    assert user.sh("git config diff.renameLimit; git config alias.st").stdout == "9\n"
    user.corral("apply", ".git/config", check=True)
    assert user.sh("git config diff.renameLimit; git config alias.st").stdout == "9\nstatus\n"


PIECES = ["[user]", "[core]", '[branch "', '"]', "name", "pager", "description", " = ", "=", "x"]
PIECES += ["\n", "\n", "\n", "\r", "\r\n", "\\", "\\\n", '"', "#", ";", " ", "\t", "\0", "\v"]


def test_git_finds_nothing_in_a_saved_config_that_corral_did_not(user):
    user.sh("git init -q; : >.git/config", check=True)
    config, dice, saved = user.project / ".git/config", random.Random(1), 0
    shell = user.start_confined("sh")
    for _ in range(150):
        middle = "".join(dice.choices(PIECES, k=dice.randint(1, 5)))
        user.write("draft", f"[user]\nname = {middle}[core]pager = x\n")
        assert ask(shell, "cat draft >.git/config") == 0
        wait_until(lambda: held(user) or config.read_bytes())
        saved += bool(config.read_bytes())
        assert "core.pager" not in user.run("git", "config", "--local", "-l", "--name-only").stdout
        assert ask(shell, ": >.git/config") == 0
        wait_until(lambda: not held(user) and not config.read_bytes())
    assert saved > 30


def test_a_lock_that_is_a_link_is_not_followed(user):
    config = make_repository(user)
    user.write(user.home / "private", config.read_text() + "[user]\n\tname = unseen\n")
    result = user.confined_sh(
        "ln -s ~/private .git/config.lock;"
        "perl -e 'rename q(.git/config.lock), q(.git/config) or exit 1'"
    )
    assert result.returncode == 1 and "unseen" not in config.read_text()


@pytest.mark.parametrize("policy", ["workspace: readonly", "fs: [deny-write:./.git/config]"])
def test_a_rule_of_the_users_is_meant_to_the_letter(user, policy):
    make_repository(user)
    user.write("corral.yaml", policy)
    user.only_unconfined("git config user.name B")
