"""An apply gives files as the run left them, beside the user's edits, and an undo as they were."""

import os
import signal

import pytest
from support import tools
from support.disks import small_disk
from support.reviews import LINES, REVIEW, changes, make_repository, snapshot, stage
from support.user import PYTHON, ask

# These two have the same 64-bit FNV-1a hash, and so have any two texts that go on from them alike.
TWINS = ("gMPflVXtwGDXbIhP73TX", "LtHf1prlU1bCeYZEdqWf")


@pytest.fixture(params=["", "copy"], ids=["overlay", "copy"])
def method(request, user):
    user.env["CORRAL_REVIEW_METHOD"] = request.param


def status(user, name):
    return (user.project / name).stat()


def test_read_only_folders_take_changes_and_stay_read_only(user, method):
    for name in ("mod/edit", "mod/remove", "gone/deep/file", "opened/file"):
        user.write(name, "old\n")
    user.sh("chmod 555 mod gone gone/deep opened; cp -a . ../twin", check=True)
    start = snapshot(user.project, with_times=True)
    work = """echo new >mod/edit; chmod -R u+w mod gone opened; rm -r mod/remove gone
        mkdir -p mod/new; echo new >mod/new/file; chmod 555 mod mod/new"""
    stage(user, work)
    user.sh(work, cwd=user.home / "twin", check=True)
    user.corral("apply", check=True)
    assert snapshot(user.project) == snapshot(user.home / "twin")
    user.corral("undo", check=True)
    assert snapshot(user.project, with_times=True) == start
    user.corral("discard", "mod/edit", "gone/deep/file", check=True)
    assert "mod/edit" not in [file["path"] for file in changes(user)["files"]]


def test_a_killed_apply_leaves_no_folder_writable(user):
    tools.require("strace")
    user.write("mod/file", "old\n")
    user.sh("chmod 555 mod", check=True)
    start = snapshot(user.project)
    stage(user, "echo new >mod/file")
    kill = ["-e", "trace=linkat", "-e", "inject=linkat:signal=KILL"]
    user.run("strace", "-o", "/dev/null", *kill, user.corral_path, "apply")
    assert status(user, "mod").st_mode & 0o200
    user.corral("diff", check=True)
    assert snapshot(user.project) == start


def test_times_arrive_as_the_run_left_them(user, method):
    names = ["edited", "touched", "epoch", "older", "z-built", "a-source"]
    user.write("edited", "1\n")
    user.write("touched", "1\n")
    start = snapshot(user.project, with_times=True)
    script = """echo 2 >edited; touch -d 2001-02-03 edited; touch touched; touch -d @0 epoch
        touch -d 1960-01-01T00:00:00.5 older; echo >z-built; sleep 0.02; echo >a-source"""
    listing = "; stat -c %y " + " ".join(names)
    inside = stage(user, script + listing).stdout
    assert changes(user)["retimed"] == ["touched"]
    user.corral("apply", check=True)
    assert user.sh("true" + listing).stdout == inside
    user.corral("undo", check=True)
    assert snapshot(user.project, with_times=True) == start


def test_a_build_that_the_user_made_before_an_apply_or_undo_is_stale(user, method):
    tools.require("make")
    user.write("Makefile", "out: in\n\tcp in out\n")
    user.write("in", "old\n")
    user.write(".gitignore", "out\n")
    stage(user, "echo new >in")
    user.sh("make", check=True)
    assert "dated now" in user.corral("apply", check=True).stderr
    assert user.sh("make -s; cat out").stdout == "new\n"
    user.corral("undo", check=True)
    assert user.sh("make -s; cat out").stdout == "old\n"


LARGE = 9 << 20
MAKE_LARGE = f"head -c {LARGE} /dev/urandom >"


def large_files_in_state(user):
    files = (user.home / ".local/state/corral").rglob("*")
    return [path for path in files if path.is_file() and path.stat().st_size >= LARGE]


def test_an_applied_review_keeps_no_copy_of_a_large_file_until_an_undo(user):
    user.write("data/old", "small\n")
    start = snapshot(user.project)
    stage(user, f"{MAKE_LARGE} data/old; mkdir new; {MAKE_LARGE} new/file; chmod 555 new")
    assert len(large_files_in_state(user)) == 2
    staged = changes(user)["files"]

    user.corral("apply", check=True)
    applied = snapshot(user.project)
    assert not large_files_in_state(user)

    user.corral("undo", check=True)
    assert snapshot(user.project) == start and changes(user)["files"] == staged
    user.corral("apply", check=True)
    assert snapshot(user.project) == applied and not large_files_in_state(user)


def test_a_large_file_in_the_home_is_kept_once(user):
    stage(user, f"echo one >small; {MAKE_LARGE} ~/cache")
    for command in ("apply", "undo", "apply"):
        user.corral(command, check=True)
        assert len(large_files_in_state(user)) == 1
    assert user.confined_sh("wc -c <~/cache").stdout == f"{LARGE}\n"


def test_a_second_apply_deletes_no_large_file(user, method):
    user.write("replaced/old", "small\n")
    stage(user, f"rm -r replaced; mkdir replaced; {MAKE_LARGE} replaced/new; {MAKE_LARGE} top")
    review = changes(user)["review"]
    user.corral("apply", check=True)
    applied = snapshot(user.project)

    user.corral("apply", review)

    assert snapshot(user.project) == applied


def test_a_review_that_is_undone_in_part_goes_on_with_its_large_files(user):
    stage(user, f"echo one >small; {MAKE_LARGE} kept; {MAKE_LARGE} gone")
    review = changes(user)["review"]
    user.corral("apply", check=True)
    (user.project / "gone").unlink()

    assert "no longer has gone" in user.corral("undo", review, "small", check=True).stderr

    user.write("kept", "the user's edit\n")
    assert [file["path"] for file in changes(user)["files"]] == ["small"]
    assert stage(user, "wc -c <kept", "--resume-review", review).stdout == f"{LARGE}\n"


def test_holes_are_kept_and_take_no_time(user, method):
    user.sh("truncate -s 200G old; echo end >>old", check=True)
    stage(user, "echo more >>old; echo start >new; truncate -s 300G new")
    user.corral("apply", check=True)
    assert user.sh("tail -c9 old; head -c6 new").stdout == "end\nmore\nstart\n"
    assert status(user, "new").st_size == 300 << 30
    assert status(user, "old").st_blocks + status(user, "new").st_blocks < 2000
    user.corral("undo", check=True)
    assert status(user, "old").st_size == (200 << 30) + 4 and status(user, "old").st_blocks < 1000


@pytest.mark.parametrize("script", ["echo new >a", "rm a", "echo 1 >a; echo 2 >sub/b"])
def test_undo_rejoins_hard_links(user, method, script):
    user.sh("mkdir sub; echo old >a; ln a sub/b", check=True)
    stage(user, script)
    user.sh(f"{user.corral_path} apply; {user.corral_path} undo", check=True)
    assert user.sh("test a -ef sub/b; stat -c %h a; cat a").stdout == "2\nold\n"


def test_undo_rejoins_hard_links_on_another_disk_than_the_state(user):
    with small_disk(user, user.project):
        user.sh("echo old >a; ln a b", check=True)
        stage(user, "echo new >a")
        user.sh(f"{user.corral_path} apply; {user.corral_path} undo; test a -ef b", check=True)


def test_the_runs_hard_links_arrive_but_none_to_a_held_file(user, method):
    user.write("old", "old\n")
    start = snapshot(user.project, with_times=True)
    stage(user, "ln old second; echo new >a; ln a b; ln a .envrc")
    user.corral("apply", ".", ".envrc", check=True)
    user.sh("test old -ef second; test a -ef b; test ! a -ef .envrc", check=True)
    user.corral("undo", check=True)
    assert snapshot(user.project, with_times=True) == start


def test_the_users_attributes_stay_and_the_runs_do_not_arrive(user):
    path = user.write("file", "old\n")
    os.setxattr(path, "user.mine", b"1")
    mark = "import os; os.setxattr('file', 'user.theirs', b'1')"
    stage(user, f'echo new >file; {PYTHON} -Sc "{mark}"')
    for command in ("apply", "undo"):
        user.corral(command, check=True)
        assert os.listxattr(path) == ["user.mine"]


@pytest.mark.parametrize("when", ["during", "after", "between"])
@pytest.mark.parametrize("is_tracked", [True, False], ids=["dirty", "untracked"])
def test_edits_to_a_file_that_git_never_held_are_merged(user, method, is_tracked, when):
    if is_tracked:
        make_repository(user)
    user.write("a.txt", LINES.replace("line 4\n", "dirty\n"))
    mine, theirs = "sed -i 's/line 20/mine/' a.txt", "sed -i 's/line 3$/theirs/' a.txt"
    if when == "between":
        stage(user, "true", "--name", "job")
        user.sh(mine, check=True)
    shell = user.start_confined("sh", flags=[*REVIEW, "--name", "job"])
    assert ask(shell, theirs) == 0
    if when == "during":
        user.sh(mine, check=True)
    shell.communicate("")
    if when == "after":
        user.sh(mine, check=True)
    user.corral("apply", check=True)
    merged = LINES.replace("line 3\nline 4\n", "theirs\ndirty\n").replace("line 20", "mine")
    assert (user.project / "a.txt").read_text() == merged


def test_the_twins_have_one_checksum():
    def checksum(text):
        value = 0xCBF29CE484222325
        for byte in text.encode():
            value = (value ^ byte) * 0x100000001B3 % 2**64
        return value

    assert checksum(TWINS[0]) == checksum(TWINS[1])


@pytest.mark.parametrize("keeps_time", [False, True])
def test_an_edit_that_keeps_the_checksum_is_shown(user, method, keeps_time):
    user.write("file", TWINS[0])
    time = "; touch -r /tmp/time file" if keeps_time else ""
    stage(user, f"touch -r file /tmp/time; printf {TWINS[1]} >file{time}")
    assert f"+{TWINS[1]}" in user.corral("diff").stdout
    user.write("file", "mine")
    assert user.corral("apply").returncode == 1


def test_the_users_edit_that_keeps_checksum_and_time_is_not_lost(user, method):
    swap = f"touch -r file ../time; printf {TWINS[1]} >file; touch -r ../time file"
    user.write("file", TWINS[0])
    stage(user, "echo theirs >file")
    user.sh(swap, check=True)
    assert user.corral("apply").returncode == 1
    stage(user, f"printf {TWINS[0]} >file")
    user.corral("apply", check=True)
    user.sh(swap, check=True)
    assert user.corral("undo").returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", ["apply", "undo"])
def test_a_signal_leaves_the_tree_whole(user, command, number):
    tools.require("strace")
    for name in "abcd":
        user.write(name, "old\n")
    stage(user, "echo new | tee a b c d")
    if command == "undo":
        user.corral("apply", check=True)
    before = snapshot(user.project, with_times=True)

    def interrupt_at(call, count):
        inject = ["-e", f"trace={call}", "-e", f"inject={call}:signal={number}:when={count}"]
        result = user.run("strace", "-o", "/dev/null", *inject, user.corral_path, command)
        assert result.returncode == -number
        return result.stderr

    assert "nothing was changed" in interrupt_at("linkat", 2)
    assert snapshot(user.project, with_times=True) == before
    assert "is complete" in interrupt_at("syncfs", 1)
    assert (
        user.sh("cat .corral* * 2>&-|| :").stdout
        == 4 * {"apply": "new\n", "undo": "old\n"}[command]
    )


def test_a_new_file_of_the_users_in_a_deleted_folder_is_not_called_changed(user, method):
    user.write("gone/old", "old\n")
    run = user.start_confined("sh", "-c", "rm -r gone; echo ready; cat", flags=["--review"])
    assert run.stdout.readline() == "ready\n"
    file = user.write("gone/new", "mine\n")
    run.communicate("")
    assert "you changed it" not in user.corral("apply").stderr and file.read_text() == "mine\n"
