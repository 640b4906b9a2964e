"""What a reviewed run and the user each do in git is all there after an apply."""

import pytest
from support.reviews import LINES, REVIEW, changes, git, make_repository, snapshot, stage
from support.user import ask

JOB = ["--name", "job"]


@pytest.fixture(params=["", "copy"], ids=["overlay", "copy"])
def repository(request, user):
    user.env["CORRAL_REVIEW_METHOD"] = request.param
    make_repository(user)


def interleave(user, first, on_host, second, is_resumed=False):
    if is_resumed:
        stage(user, first, *JOB)
        user.sh(on_host, check=True)
        stage(user, second, *JOB)
        return
    shell = user.start_confined("sh", flags=REVIEW)
    assert ask(shell, f"set -e; {first}") == 0
    user.sh(on_host, check=True)
    assert ask(shell, f"set -e; {second}") == 0
    shell.communicate("")


def apply(user, *words):
    return user.corral("apply", *words, check=True).stderr


@pytest.mark.parametrize("is_resumed", [False, True], ids=["live", "resumed"])
def test_a_commit_of_the_run_does_not_undo_one_of_the_user(user, repository, is_resumed):
    mine = "echo h >h; echo mine >>a.txt; git rm -q b.txt; git add .; git commit -qm h"
    interleave(user, "echo r >r; git add r", mine, "git commit -qm r", is_resumed)
    apply(user)
    assert git(user, "ls-tree --name-only @").split() == [".gitignore", "a.txt", "h", "r", "src"]
    assert git(user, "show @:a.txt").endswith("mine") and git(user, "status --short") == ""


def test_the_first_commits_of_both_sides_are_merged(user, repository):
    user.sh("rm -rf .git; git init -q", check=True)
    interleave(
        user, "echo r >r; git add r", "echo h >h; git add h; git commit -qm h", "git commit -qm r"
    )
    apply(user)
    assert git(user, "ls-tree --name-only @") == "h\nr"


@pytest.mark.parametrize("editor", ["user", "run"])
def test_a_merge_that_git_gets_wrong_drops_no_edit(user, repository, editor):
    """git takes the twin for a rename on one side, and then keeps it as both sides added it."""
    twin = "sed '1s/.*/twin/' a.txt >twin; git add twin; "
    scripts = [twin + "git rm -q a.txt", twin + "echo edit >>a.txt"]
    theirs, mine = scripts if editor == "user" else scripts[::-1]
    stage(user, theirs + "; git commit -qam theirs")
    user.sh(mine + "; git commit -qam mine", check=True)
    said = user.corral("apply", "--overwrite", check=True).stderr
    is_in_main = user.sh("git grep -q ^edit main").returncode == 0
    assert is_in_main if editor == "user" else is_in_main or "on the side branch" in said


@pytest.mark.parametrize("end", ["git commit -qam a", "true"])
@pytest.mark.parametrize("attribute", ["-merge", "merge=ours", "-diff"])
def test_no_lines_are_merged_where_the_project_forbids_it(user, repository, attribute, end):
    user.write("src/.gitattributes", f"lock {attribute}\n")
    user.sh("seq 30 >src/lock; git add .; git commit -qm lock", check=True)
    stage(user, f"sed -i 3s/.*/run/ src/lock; {end}")
    user.sh(f"sed -i 20s/.*/mine/ src/lock; {end}", check=True)
    user.corral("apply")
    text = (user.project / "src/lock").read_text() + git(user, "show main:src/lock")
    assert "mine" in text and ("run" in text) == (attribute == "-diff")


@pytest.mark.parametrize("more", ["true", "echo a.txt >>.gitignore"])
def test_a_file_that_the_run_took_out_of_the_index_is_named(user, repository, more):
    user.sh("git rm -q --cached b.txt", check=True)
    result = user.confined_sh(f"git rm -q --cached a.txt; {more}", flags=["--review"], check=True)
    assert "git rm --cached of a.txt:" in result.stderr + user.corral("apply").stderr


def test_an_edit_follows_a_file_that_the_run_has_renamed(user, repository):
    stage(user, "git mv a.txt renamed; git commit -qm theirs")
    user.sh("echo edit >>a.txt; git commit -qam mine", check=True)
    assert "merged with yours" in apply(user, "--overwrite")
    assert git(user, "show main:renamed").endswith("edit")


def test_a_resumed_run_does_not_see_the_users_commits_as_edits(user, repository):
    mine = "echo mine >>a.txt; echo h >h; git rm -qr src; git add .; git commit -qm h"
    second = 'test -z "$(git status --short)"; git reset -q --hard; git clean -qfd; '
    interleave(user, "true", mine, second + "sed -i '3s/.*/theirs/' a.txt", is_resumed=True)
    apply(user)
    assert git(user, "status --short; git diff --numstat") == "M a.txt\n1\t1\ta.txt"


def test_a_branch_that_the_user_visits_during_the_run_reverts_nothing(user, repository):
    user.sh("git branch old; echo newer >>a.txt; git commit -qam newer", check=True)
    interleave(user, "true", "git switch -q old", "sed -i '3s/.*/theirs/' a.txt; git commit -qam x")
    git(user, "switch -q main")
    apply(user)
    assert git(user, "show main:a.txt").endswith("newer")
    assert {"theirs", "newer"} < set((user.project / "a.txt").read_text().split("\n"))
    assert "x" in git(user, "log --all --format=%s").split()


def test_the_users_stopped_merge_does_not_show_in_the_run(user, repository):
    mine = "git switch -qc x; touch x; git add x; git commit -qmx; git switch -q main; "
    mine += "git merge -q --no-ff --no-commit x; touch .git/index.lock"
    interleave(
        user, "true", mine, "git commit -qm r --allow-empty; ! git rev-parse -q --verify @^2"
    )


@pytest.mark.parametrize("how", ["", "--amend"])
def test_commits_that_the_user_has_dropped_do_not_come_back(user, repository, how):
    user.sh("echo key >key; git add key; git commit -qm oops", check=True)
    stage(user, f"echo r >r; git add r; git commit -qm r {how}")
    git(user, "reset -q --hard @~")
    assert "rewritten or dropped" in apply(user)
    assert git(user, "log --format=%s main") == "start" and (user.project / "r").exists()


def test_every_stash_arrives_and_goes_back(user, repository):
    user.sh("echo older >>b.txt; git stash -qm older; echo mine >>a.txt", check=True)
    stage(user, "git stash -qm first; echo theirs >>a.txt; git stash -qm second")
    before = snapshot(user.project, without=["objects"])
    apply(user)
    assert git(user, "stash list --format=%gs").split()[2::3] == ["second", "first", "older"]
    assert git(user, "show stash@{1}:a.txt").endswith("mine")
    user.corral("undo", check=True)
    assert snapshot(user.project, without=["objects"]) == before
    apply(user)
    assert git(user, "stash pop -q 'stash@{1}'; tail -1 a.txt") == "mine"


def test_a_stash_with_a_held_file_waits_until_that_is_named(user):
    make_repository(user)
    stage(user, "echo run >.envrc; git stash -qu")
    assert "side branch" in apply(user) and git(user, "stash list") == ""
    apply(user, ".envrc")
    assert git(user, "show stash^3:.envrc; git branch --list 'corral/*'") == "run"


FORK = "git switch -qc x; echo x >a.txt; git commit -qam x; git switch -q main; "
FORK += "echo m >a.txt; git commit -qam m"


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_a_stopped_operation_is_named(user, repository, operation):
    user.sh(FORK, check=True)
    said = f"the run's unfinished {operation}"
    assert said in stage(user, f"! git {operation} x").stderr
    assert said in user.corral("diff").stdout and said in apply(user)


def test_a_stopped_rebase_leaves_the_user_on_a_branch(user, repository):
    user.sh(FORK, check=True)
    stage(user, "! git rebase x")
    apply(user)
    assert git(user, "symbolic-ref HEAD") == "refs/heads/main"


def test_commits_on_a_branch_that_the_user_has_left_go_only_there(user, repository):
    stage(user, "mkdir d; echo r >d/r; git add d; git commit -qm r; echo loose >loose")
    git(user, "switch -qc other")
    assert "go only to that branch" in apply(user)
    assert git(user, "status --short") == "?? loose" and not (user.project / "d").exists()
    assert git(user, "switch -q main; cat d/r") == "r"
    assert not user.corral("diff", "--list").stdout


def test_an_edit_that_the_user_made_during_the_run_and_took_back_stays_away(user, repository):
    interleave(user, "true", "echo mine >>a.txt", "sed -i '3s/.*/theirs/' a.txt")
    git(user, "checkout a.txt")
    apply(user)
    assert git(user, "diff --numstat") == "1\t1\ta.txt"


def test_a_discard_says_that_commits_keep_the_change(user, repository):
    stage(user, "echo r | tee r >s; git add .; git commit -qm r")
    assert "commits stay as they are" in user.corral("discard", "s", check=True).stderr


def test_an_apply_says_what_it_moved_in_git(user, repository):
    work = "git commit -qm r --allow-empty; git tag v1; echo s >>a.txt; git stash -q"
    amount = "1 change, an update of branch main, the tag v1 and 1 stash"
    assert f"holds {amount};" in stage(user, work).stderr
    assert f"applied {amount} of review" in apply(user)


def test_a_work_tree_that_went_with_the_run_is_named_and_locks_no_branch(user, repository):
    work = "git worktree add -q /tmp/side; cd /tmp/side; git commit -qm r --allow-empty"
    assert "work tree at /tmp/side" in stage(user, work).stderr
    assert ".git" not in apply(user)
    assert git(user, "switch -q side; git log -1 --format=%s") == "r"


def test_the_edit_that_a_stopped_rebase_put_away_arrives_as_a_stash(user, repository):
    user.sh(FORK + "; echo mine >>b.txt", check=True)
    stage(user, "! git rebase --autostash x")
    apply(user)
    assert git(user, "show stash:b.txt").endswith("mine")


@pytest.mark.parametrize(
    "script",
    [
        "git switch -q --detach; echo kept >f; git add f; git commit -qm f; git switch -q main",
        "echo kept >f; git add f; rm f",
    ],
    ids=["detached", "index"],
)
def test_work_that_no_branch_or_file_has_arrives_on_a_side_branch(user, repository, script):
    assert "changed nothing" not in stage(user, script).stderr
    apply(user)
    side = git(user, "branch --list 'corral/*'")
    assert git(user, f"show {side}:f; git fsck --no-dangling; git status --short") == "kept"


def test_a_deleted_branch_and_a_dropped_stash_are_named(user, repository):
    user.sh("git branch old; echo mine >>a.txt; git stash -q", check=True)
    stage(user, "git branch -D old; git stash drop")
    first, second = changes(user)["not_kept"]
    assert "refs/heads/old" in first and "stash" in second


def test_the_run_can_commit_on_what_the_user_had_staged(user, repository):
    user.sh("echo mine >new; git add new", check=True)
    stage(user, "echo more >>new; git commit -qam new")
    apply(user)
    assert git(user, "show @:new; git status --short") == "mine\nmore"
    git(user, "status")
    user.corral("undo", check=True)
    assert git(user, "status --short; git show :new") == "A  new\nmine"


def test_undo_keeps_what_the_user_has_staged_since(user):
    make_repository(user)
    stage(user, "echo theirs >>a.txt; git commit -qam theirs")
    apply(user)
    user.sh("echo only-staged >b.txt; git add b.txt; echo later >b.txt", check=True)
    user.corral("undo", check=True)
    assert git(user, "show :b.txt; git status --short") == "only-staged\nMM b.txt"
    assert git(user, "show :a.txt") == f"// a.txt\n{LINES}".strip()


def test_a_rewritten_branch_keeps_its_old_commit_in_the_reflog(user):
    make_repository(user)
    stage(user, "git commit -q --amend -m amended")
    apply(user)
    assert git(user, "log --no-walk=unsorted --format=%s main main@{1}") == "amended\nstart"


@pytest.mark.parametrize("folder", [".git/modules", "lib/.git"])
def test_a_commit_on_both_sides_of_a_nested_repository_is_a_conflict(user, repository, folder):
    if folder == "lib/.git":
        git(user, "clone -q . lib")
    else:
        git(user, "clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ~/lib lib")
    mine = "cd lib; echo h >h; git add h; git commit -qm h"
    interleave(user, "cd lib; echo r >r; git add r", mine, "cd lib; git commit -qm r", True)
    before = snapshot(user.project / folder)
    assert user.corral("apply", folder).returncode == 1
    assert snapshot(user.project / folder) == before
    assert git(user, "-C lib log -1 --format=%s") == "h"
