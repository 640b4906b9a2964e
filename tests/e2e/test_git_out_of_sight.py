"""git inside leaves alone what it cannot see, and says so."""

import pytest
from support.tools import require
from support.user import ask

START = """git init -q; git config user.name Ada; git config user.email ada@example.com
echo .env >.gitignore; git add -A; git commit -qm first"""


@pytest.mark.parametrize(
    "job",
    ["git worktree prune", "git -c gc.worktreePruneExpire=now gc -q", "git worktree remove other"],
)
def test_a_work_tree_outside_keeps_its_record(user, job):
    user.sh(f"{START}; git worktree add -q ../other; cd ../other; touch a; git add a", check=True)
    result = user.confined_sh(job)
    assert "other is outside this sandbox" in result.stderr
    assert (result.returncode != 0) == ("remove" in job)
    assert user.sh("git -C ../other status -s").stdout == "A  a\n"


def test_a_work_tree_that_the_user_adds_during_the_run_keeps_its_record(user):
    user.sh(START, check=True)
    shell = user.start_confined("sh")
    assert ask(shell, "true") == 0
    user.sh("git worktree add -q ../other; cd ../other; touch a; git add a", check=True)
    assert "other is outside this sandbox" in shell.communicate("git worktree prune\n")[1]
    assert user.sh("git -C ../other status -s").stdout == "A  a\n"


def test_a_git_without_the_library_keeps_the_record_too(user):
    require("runsc")
    user.sh(f"{START}; git worktree add -q ../other; cd ../other; touch a; git add a", check=True)
    job = "git worktree prune; ! git worktree remove --force other"
    user.confined_sh(job, flags=["--runtime", "gvisor"], check=True)
    assert user.sh("git -C ../other status -s").stdout == "A  a\n"


def test_a_remote_that_is_a_folder_outside_is_named(user):
    user.sh(f"{START}; git init -q --bare ../up.git; git remote add up ../up.git", check=True)
    server = user.project.parent / "up.git"
    assert f"--rw {server}" in user.confined_sh("git push -q up HEAD").stderr
    assert "outside" not in user.confined_sh("git merge no").stderr
    assert "outside" not in user.confined_sh("git push up no", flags=["--rw", server]).stderr


def test_a_work_tree_that_is_gone_is_pruned(user):
    user.sh(f"{START}; git worktree add -q within; rm -r within", check=True)
    job = "sleep 0.1; git worktree add -q /tmp/own; rm -r /tmp/own; git worktree prune"
    assert "outside" not in user.confined_sh(job, check=True).stderr
    assert len(user.sh("git worktree list").stdout.splitlines()) == 1


@pytest.mark.parametrize(
    "job, is_said",
    [
        ("git clean -fdx", True),
        ("git add -Af", True),
        ("git clean -fd", False),
        ("echo x >new; git stash -qa", True),
    ],
)
def test_a_masked_file_that_git_passes_over_is_named(user, job, is_said):
    user.sh(f"{START}; echo DB_PASSWORD=decoy-8f3Kq0Zt71 >.env", check=True)
    user.write("corral.yaml", "scan: mask\n")
    result = user.confined_sh(job, check=True)
    assert (".env is masked in this sandbox, so git" in result.stderr) == is_said
    assert "decoy" in (user.project / ".env").read_text()
