"""On a full disk corral says so, loses nothing, and works again once there is room."""

import itertools

import pytest
from support.disks import filled, small_disk
from support.records import LiveRun, logged, state_of
from support.reviews import REVIEW, changes, snapshot, stage

EDITS = "echo new >>a.txt; rm -r src; echo file >src; mkdir -p lib/x; seq 3000 >lib/x/numbers"
PLANT = "echo planted >.mcp.json; echo planted >>pkg/.envrc"
QUICK = [("state", "pages"), ("both", "files")]
CASES = [
    pytest.param(case, id="-".join(case), marks=[] if case in QUICK else [pytest.mark.slow])
    for case in itertools.product(["state", "project", "both"], ["pages", "files"])
]


@pytest.fixture(params=CASES)
def full(request, user):
    """Gives a function that fills the disk of the state folder, the project or both."""
    where, of = request.param
    folders = {"state": user.home / ".local/state", "project": user.project, "both": user.home}
    with small_disk(user, folders[where], "1m") as disk:
        for path in ("a.txt", "src/main.c", "pkg/.envrc"):
            user.write(path, "mine\n" * 1000)
        yield lambda spare=0: filled(disk, of, spare)


def files(user):
    return snapshot(user.project, with_times=True, without=["filler"])


def assert_says_full(result):
    assert result.returncode == 125 and "No space left" in result.stderr, result


def with_ever_more_room(full, attempt, step):
    """Yields each failure, with the disk no longer full, until the attempt succeeds."""
    for spare in range(0, 200, step):
        with full(spare):
            result = attempt()
        if result.returncode == 0:
            return
        yield result
    raise AssertionError("there was never room enough")


STEPS = [7, pytest.param(1, marks=pytest.mark.slow)]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("flags", [[], REVIEW], ids=["live", "review"])
def test_a_launch_is_refused_or_whole(user, full, flags, step):
    user.write("secret", "secret")
    start, flags = files(user), ["--deny", "secret", *flags]

    def launch():
        result = user.confined_sh("echo started; ! cat secret", flags=flags)
        assert result.stdout == ("started\n" if result.returncode == 0 else "")
        return result

    for result in with_ever_more_room(full, launch, step):
        assert_says_full(result)
    assert launch().returncode == 0 and files(user) == start
    user.corral("log", "--list", check=True)


@pytest.mark.parametrize("is_killed", [False, True], ids=["at-its-end", "after-a-kill"])
def test_a_sweep_still_holds_and_says_what_it_could_not_put_back(user, full, is_killed):
    user.drop("lookout")  # or it would hold them before the disk is full
    run = LiveRun(user)
    assert run.ask(PLANT + "; echo done") == "done"
    with full():
        if is_killed:
            run.process.kill()
            run.process.communicate()
        said = user.corral("ps", check=True).stderr if is_killed else run.end()
    earlier = user.project / "pkg/.envrc"
    assert ".mcp.json  (" in said and not (user.project / ".mcp.json").exists()
    assert ("the earlier one is back" in said) == earlier.exists()
    assert earlier.read_text() == "mine\n" * 1000 if earlier.exists() else "not be put back" in said
    kept = [*user.project.rglob("corral-held-*"), *state_of(user).glob("projects/*/held/*.file")]
    assert [path.read_text().endswith("planted\n") for path in kept] == [True, True]
    later = user.confined("true", check=True).stderr.splitlines()
    assert [line for line in later if "this run does not see the held change" not in line] == []


def test_a_review_that_ends_on_a_full_disk_keeps_its_changes(user, full):
    start = files(user)
    run = LiveRun(user, *REVIEW)
    assert run.ask(EDITS + "; echo done") == "done"
    with full():
        assert "review " + run.id in run.end()
    assert run.process.returncode == 0 and files(user) == start
    assert "lib/x/numbers" in [file["path"] for file in changes(user)["files"]]
    user.corral("apply", check=True)
    assert (user.project / "a.txt").read_text().endswith("mine\nnew\n")


@pytest.mark.parametrize("step", STEPS)
def test_apply_and_undo_change_all_or_nothing(user, full, step):
    start = files(user)
    stage(user, EDITS)
    for command in ("apply", "undo"):
        before = files(user)
        for result in with_ever_more_room(full, lambda: user.corral(command), step):
            assert_says_full(result)
            assert files(user) == before
        assert (user.project / "lib/x/numbers").exists() == (command == "apply")
    assert files(user) == start


@pytest.mark.parametrize("words", [["discard"], ["clean", "--yes", "--pending"]], ids="-".join)
def test_what_makes_room_needs_none(user, full, words):
    stage(user, EDITS)
    with full():
        user.corral(*words, check=True)
    assert not list(state_of(user).glob("projects/*/reviews/*"))
    user.confined("true", check=True)
    assert logged(user)[-1]["outcome"] == "exited"
