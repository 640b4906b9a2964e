"""Reviews follow a project that moves, and the state of one that is deleted can be freed."""

import re
import shutil

import pytest
from support.records import state_of
from support.reviews import REVIEW, changes, git, make_repository, stage
from support.user import ask, listing


def move_project(user, name="renamed"):
    user.project = user.project.rename(user.mkdir(user.home / "elsewhere") / name)


@pytest.mark.parametrize("method", ["", "copy"], ids=["overlay", "copy"])
def test_reviews_and_undo_follow_a_renamed_project(user, method):
    user.env["CORRAL_REVIEW_METHOD"] = method
    make_repository(user)
    stage(user, "echo earlier >b.txt; echo login >~/token")
    user.corral("apply", check=True)
    stage(user, "echo first >a.txt; git commit -qm first a.txt", "--name", "job")
    old = user.project
    move_project(user)
    user.mkdir(old)
    stage(user, "echo second >>a.txt", "--name", "job")
    assert not user.corral("diff", "--list", cwd=old).stdout
    old.rmdir()
    move_project(user, "again")
    user.corral("apply", check=True)
    assert git(user, "log -1 --format=%s; cat a.txt") == "first\nfirst\nsecond"
    for _ in range(2):
        user.corral("undo", check=True)
    assert git(user, "log -1 --format=%s; git status --short") == "start" and not old.exists()


def test_the_private_home_follows_with_a_review(user):
    user.confined_sh("echo login >~/token", check=True)
    stage(user, "touch file; echo more >>~/token")
    move_project(user)
    user.corral("apply", check=True)
    assert user.confined_sh("cat ~/token").stdout == "login\nmore\n"


def test_a_project_may_be_renamed_while_the_run_goes_on(user):
    user.write("file", "old\n")
    shell = user.start_confined("sh", flags=REVIEW)
    assert ask(shell, "echo new >>file") == 0
    move_project(user)
    assert "is kept in review" in shell.communicate("")[1]
    user.corral("apply", check=True)
    assert (user.project / "file").read_text() == "old\nnew\n"


@pytest.mark.parametrize("method", ["", "copy"], ids=["overlay", "copy"])
def test_a_new_project_at_the_old_path_gets_neither_the_review_nor_the_undo(user, method):
    user.env["CORRAL_REVIEW_METHOD"] = method
    make_repository(user)
    stage(user, "echo earlier >early")
    user.corral("apply", check=True)
    stage(user, "echo r >r; git add r; git commit -qm r")
    old = user.project.rename(user.project.with_name("project.old"))
    user.mkdir(user.project)
    user.sh("git init -q; echo earlier >early", check=True)

    assert user.corral("apply").returncode == user.corral("undo").returncode == 125

    assert {path.name for path in user.project.iterdir()} == {".git", "early"}
    user.project = old
    user.corral("apply", check=True)
    assert git(user, "log -1 --format=%s") == "r"


def test_a_project_that_is_cloned_again_gets_its_review_by_id(user):
    make_repository(user)
    stage(user, "echo r >r")
    review = changes(user)["review"]
    user.sh("cp -r project copy; rm -rf project; mv copy project", cwd=user.home, check=True)
    refused = user.corral("apply")
    assert refused.returncode == 125 and f"corral diff {review}" in refused.stderr
    user.corral("apply", review, check=True)
    assert (user.project / "r").exists()


def test_a_copy_of_a_project_gets_its_review_only_by_id_and_once_that_is_gone(user):
    user.write("file", "old\n")
    stage(user, "echo new >>file")
    review, copy = changes(user)["review"], user.home / "copy"
    user.sh(f"cp -r . {copy}", check=True)
    assert user.corral("apply", review, cwd=copy).returncode == 125
    shutil.rmtree(user.project)
    user.project = copy
    refused = user.corral("apply")
    assert refused.returncode == 125 and f"corral diff {review}" in refused.stderr
    user.corral("apply", review, check=True)
    assert (copy / "file").read_text() == "old\nnew\n"


def test_a_run_that_wrote_only_in_its_home_can_be_applied_by_its_id(user):
    stage(user, "touch file")
    said = stage(user, "echo login >~/token").stderr
    assert "changed nothing in the project" in said
    user.corral("apply", check=True)
    assert (user.project / "file").exists() and user.confined_sh("cat ~/token").returncode != 0
    user.corral("apply", re.search(r"corral apply (\w+)", said)[1], check=True)
    assert user.confined_sh("cat ~/token").stdout == "login\n"


def test_a_run_that_writes_nothing_leaves_no_review(user):
    make_repository(user)
    assert "corral apply" not in stage(user, "git status").stderr
    assert not list(state_of(user).glob("projects/*/reviews/*"))


def test_undo_leaves_what_later_runs_wrote_in_the_home(user):
    stage(user, "touch file; echo first | tee ~/history ~/cache")
    user.corral("apply", check=True)
    user.confined_sh("echo later >>~/history", check=True)
    user.corral("undo", check=True)
    assert (
        user.confined_sh("cat ~/history; test ! -e ~/cache", check=True).stdout == "first\nlater\n"
    )


def mentions(user, word):
    files = [path for path in state_of(user).rglob("*") if path.is_file()]
    return [name for name in listing(state_of(user)) if word in name] + [
        str(path) for path in files if word.encode() in path.read_bytes()
    ]


def test_clean_all_frees_all_the_state_of_a_deleted_project(user):
    work = user.mkdir(user.home / "work")
    user.confined("true", flags=["--rw", user.mkdir(work / "wide")], check=True)
    folders = [work / "doomed1", work / "wide/doomed2", work / "doomed3", work / "living"]
    for folder in folders:
        user.mkdir(folder)
        if folder.name != "doomed2":
            user.write(folder / "corral.yaml", "network: [a.test]\n")
            user.sh(f"git init -q; {user.corral_path} trust", cwd=folder, check=True)
        user.confined_sh("touch ~/cache", cwd=folder, check=True)
    user.corral("clean", "--yes", cwd=folders[1], check=True)
    user.confined_sh("touch file", flags=REVIEW, cwd=folders[2], check=True)
    for folder in folders[:3]:
        shutil.rmtree(folder)

    said = user.corral("clean", "--all", "--yes", check=True).stderr
    assert "doomed3 (deleted or moved) has pending changes" in said and mentions(user, "doomed3")
    assert mentions(user, "doomed1") + mentions(user, "doomed2") == []
    user.corral("clean", "--all", "--yes", "--pending", check=True)
    assert mentions(user, "doomed") == []
    user.confined("true", cwd=folders[3], check=True)


def test_a_changed_byte_in_a_review_is_seen(user):
    user.write("file", "old\n")
    stage(user, "echo new >file")
    (bases,) = state_of(user).glob("projects/*/reviews/*/project/bases")
    bases.write_bytes(bases.read_bytes().replace(b"file", b"fila"))
    assert "is damaged" in user.corral("apply").stderr
