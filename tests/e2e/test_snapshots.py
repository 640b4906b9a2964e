"""corral snapshot, and the forks of corral create --from."""

import json
import subprocess

import pytest
from support.reviews import git, make_repository
from support.user import wait_until

pytest_plugins = ["support.sandboxes"]

LINES = "".join(f"{number}\n" for number in range(20))
STATE = (
    "find . ~/made -path ./.git -prune -o -type f -printf '%p %m %T@ ' -exec cksum {} \\; | sort"
)


@pytest.fixture(params=["overlay", pytest.param("copy", marks=pytest.mark.slow)])
def person(request, user):
    if request.param == "copy":
        user.env["CORRAL_REVIEW_METHOD"] = "copy"
    for name in ("kept", "edited", "deleted", "folder/old"):
        user.write(name, LINES)
    user.sh("git init -q; git add .; git -c user.name=A -c user.email=a@b.test commit -qm first")
    return user


def store_of(person):
    return person.home / ".local/state/corral/snapshots.v1"


def listed(person):
    lines = person.corral("snapshot", "--list", "--json", check=True).stdout.splitlines()
    return [json.loads(line)["snapshot"] for line in lines]


def changed(person, box):
    report = json.loads(person.corral("diff", "--json", box.id, check=True).stdout)
    return {file["path"]: file["status"] for file in report["files"]}


def prepared(person, create):
    box = create(person, "--review")
    box.sh("echo base >>edited; rm -r deleted folder; mkdir folder; echo new >folder/new")
    box.sh("echo home >~/made; sleep 600 >/dev/null 2>&1 &")
    return box


def test_forks_have_the_files_of_that_moment_and_each_can_be_applied(person, create):
    source = prepared(person, create)
    state, snapshot = source.sh(STATE), source.snapshot()
    assert source.sh("echo later >later; ps -o stat= -C sleep").startswith("S")
    one, other = (create(person, "--from", snapshot) for _ in range(2))
    assert one.sh(STATE) == state and one.exec("pgrep", "sleep").returncode == 1
    one.sh("echo one >kept; rm folder/new; echo one >~/made")
    assert other.sh(STATE) == state
    other.sh("echo other >other")
    base = {"edited": "modified", "deleted": "deleted", "folder/old": "deleted"}
    assert changed(person, one) == {**base, "kept": "modified"}
    assert changed(person, other) == {**base, "folder/new": "added", "other": "added"}

    person.corral("apply", one.stop(), check=True)
    assert (person.project / "edited").read_text() == LINES + "base\n"
    assert create(person, "--from", snapshot).sh(STATE) == state
    person.corral("apply", other.stop(), check=True)
    assert (person.project / "kept").read_text() == "one\n"
    assert (person.project / "folder/new").read_text() == "new\n"
    person.corral("undo", check=True)
    person.corral("undo", check=True)
    assert git(person, "status --porcelain") == ""


def test_a_fork_of_a_fork_merges_with_the_users_later_edits_and_brings_commits(person, create):
    commit = "git -c user.name=A -c user.email=a@b.test commit -qm"
    person.write("untracked", LINES)
    source = prepared(person, create)
    source.sh(f"git add folder; {commit} second")
    first = create(person, "--from", source.snapshot())
    first.sh(f"echo fork >added; git add added; {commit} third")
    second = create(person, "--from", first.snapshot())
    for name in ("untracked", "edited", "kept"):
        person.write(name, "mine\n" + LINES)
    second.sh("echo end >>untracked")
    person.corral("apply", second.stop(), check=True)
    assert git(person, "log --format=%s").split() == ["third", "second", "first"]
    for name, end in (("untracked", "end\n"), ("edited", "base\n"), ("kept", "")):
        assert (person.project / name).read_text() == "mine\n" + LINES + end


def test_a_path_of_the_snapshots_can_be_discarded_in_a_fork(person, create):
    fork = create(person, "--from", prepared(person, create).snapshot())
    person.corral("discard", fork.stop(), "edited", "folder/new", "deleted", check=True)
    assert changed(person, fork) == {"folder/old": "deleted"}


def test_forks_share_storage_and_the_last_one_frees_a_removed_snapshot(anyone, create):
    def megabytes():
        words = ["du", "-sm", anyone.home / ".local/state"]
        return int(subprocess.run(words, capture_output=True, check=True).stdout.split()[0])

    source = create(anyone, "--scratch")
    source.sh("head -c 20M /dev/urandom >large")
    snapshot, before = source.snapshot(), megabytes()
    forks = [create(anyone, "--from", snapshot) for _ in range(2)]
    later = forks[0].snapshot()
    assert megabytes() < before + 5 and listed(anyone) == [snapshot, later]
    anyone.corral("snapshot", "--remove", snapshot, later, check=True)
    assert listed(anyone) == [] and anyone.corral("create", "--from", snapshot).returncode == 125
    for fork in forks:
        assert fork.sh("wc -c <large") == f"{20 << 20}\n"
        assert "scratch" in anyone.corral("apply", fork.stop()).stderr
        anyone.corral("discard", fork.id, check=True)
    assert not list(store_of(anyone).iterdir())


def test_what_the_sandbox_could_not_read_stays_out(user, create):
    make_repository(user)
    user.write("early.key", "private")
    user.write("shown", "public")
    source = create(user, "--review", "--deny", "**/*.key")
    user.write("late.key", "private")
    source.sh(f"ln -s {user.write(user.home / 'outside', 'private')} link")
    snapshot = source.snapshot()
    user.sh("rm early.key late.key shown", check=True)
    assert create(user, "--from", snapshot).sh("cat shown *.key link || :") == "public"
    assert user.run("grep", "-r", "private", store_of(user)).returncode == 1


def test_a_snapshot_is_whole_or_absent_after_a_kill(user, create):
    source = create(user, "--scratch")
    source.sh("seq 3000 | xargs touch; sleep 600 >/dev/null 2>&1 &")
    taker = user.start(user.corral_path, "snapshot", source.id)
    wait_until(lambda: list(store_of(user).glob("*/project/base")) or taker.poll() is not None)
    taker.kill()
    taker.wait()
    for snapshot in listed(user):
        assert create(user, "--from", snapshot).sh("ls | wc -l") == "3000\n"
    assert len(list(store_of(user).iterdir())) == len(listed(user))
    wait_until(lambda: source.sh("ps -o stat= -C sleep").startswith("S"))


def test_only_staged_files_have_a_snapshot_also_once_the_run_has_ended(user, create):
    assert "--review" in user.corral("snapshot", create(user).id).stderr
    user.confined("touch", "made", flags=["--review", "--name", "ended"], check=True)
    snapshot = user.corral("snapshot", "ended", check=True).stdout.strip()
    user.corral("discard", "ended", check=True)
    assert create(user, "--from", snapshot, cwd=user.home).sh("ls") == "made\n"


@pytest.mark.slow
def test_a_snapshot_has_what_sudo_installed(user, create):
    source = create(user, "--review", "--sudo", timeout=400)
    source.sh("sudo sh -c 'echo one >/usr/bin/first; rm /usr/bin/yes'")
    fork = create(user, "--from", source.snapshot())
    fork.sh("sudo sh -c 'echo two >/etc/second'")
    script = "cat /usr/bin/first /etc/second /usr/bin/yes || :"
    assert create(user, "--from", fork.snapshot()).sh(script) == "one\ntwo\n"
    assert source.sh(script) == "one\n"
    assert (
        create(user, "--review", "--sudo").sh("ls /usr/bin/first /usr/bin/yes || :")
        == "/usr/bin/yes\n"
    )


def test_clean_names_the_snapshots_that_it_keeps_and_removes_them_when_told(user, create):
    source = create(user, "--review")
    snapshot = source.snapshot()
    source.stop()

    assert "kept 1 snapshot" in user.corral("clean", "--yes").stderr and listed(user) == [snapshot]
    assert "removed 1 snapshot" in user.corral("clean", "--yes", "--pending").stderr
    assert listed(user) == []
