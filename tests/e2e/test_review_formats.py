"""Reviews, journals and undo data that corral 0.1.0 stored open whole."""

import struct

import pytest
from support import tools
from support.records import state_of
from support.reviews import LINES, changes, git, make_repository, snapshot, stage

pytest_plugins = ["support.released"]

FILE = 1


def text(value):
    value = value if isinstance(value, bytes) else str(value).encode()
    return struct.pack(">I", len(value)) + value


def items(*parts):
    return struct.pack(">I", len(parts)) + b"".join(parts)


def entry(path, content):
    status, digest = path.stat(), 0xCBF29CE484222325
    for byte in content.encode():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    times = (status.st_mtime_ns, status.st_ctime_ns)
    owner = (status.st_uid, status.st_gid)
    return struct.pack(
        ">BIQQQQIIQ", FILE, 0o644, len(content), *times, status.st_ino, *owner, digest
    )


@pytest.fixture
def store(user):
    """Gives a function that writes a file of version 1 into the project's state folder."""
    user.confined("true", check=True)
    (state,) = state_of(user).glob("projects/*")

    def write(name, *parts, header=b"corral-review 1\n"):
        return user.write(state / name, header + b"".join(parts))

    return write


def test_a_review_of_version_1_is_applied_even_after_a_rename(user, store):
    path = user.write("file", "old\n")
    layer = text("project") + text(user.project) + b"\0"
    started = struct.pack(">QB", path.stat().st_ctime_ns + 1, True)
    about = text("job"), items(text("0123abcd")), started, items(layer), items()
    store("reviews/0123abcd/about", *about, text(""), text(""), items())
    base = text("file") + entry(path, "old\n") + struct.pack(">BIQQ", True, 0, 0, 0)
    store("reviews/0123abcd/project/bases", items(base))
    store("reviews/0123abcd/project/tree/file", b"new\n", header=b"")
    user.project = user.project.rename(user.home / "renamed")
    user.corral("apply", "job", check=True)
    assert (user.project / "file").read_text() == "new\n"


@pytest.mark.parametrize(
    "name, command", [("00000001/journal", "undo"), ("pending/planned", "diff")]
)
def test_a_journal_of_version_1_is_undone_or_rolled_back(user, store, name, command):
    path = user.write("file", "new\n")
    old = store("applied/00000001/old/0", b"old\n", header=b"")
    if command == "diff":
        user.write(".corral-token-0.old", "old\n")
    step = b"\1" + text(user.project) + text("file") + entry(old, "old\n") + entry(path, "new\n")
    store("applied/" + name, text("token"), text("0123abcd"), text(""), b"\0", items(), items(step))
    user.corral(command, check=True)
    assert {path.name: path.read_text() for path in user.project.iterdir()} == {"file": "old\n"}


@pytest.mark.slow
@pytest.mark.parametrize("commits", ["released", "current"])
def test_a_review_that_the_released_program_began_undoes_no_commit(user, current, commits):
    make_repository(user)
    stage(user, "echo r >r; git add r", "--name", "job")
    user.sh("echo h >h; git add h; git commit -qm h", check=True)
    if commits == "current":
        user.corral_path = current
    stage(user, "git commit -qm r", "--name", "job")
    user.corral_path = current
    user.corral("apply", check=True)
    assert git(user, "show @:h; cat r; git log --all --format=%s -- r") == "h\nr\nr"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["", "copy"], ids=["overlay", "copy"])
def test_what_the_released_program_itself_stored(user, current, method):
    tools.require("strace")
    user.env["CORRAL_REVIEW_METHOD"] = method
    make_repository(user)
    user.sh("chmod 555 src/deep", check=True)
    start = snapshot(user.project, with_times=True, without=[".git"])
    stage(user, "echo applied >>b.txt; rm src/main.c; git commit -qam applied; touch ~/cache")
    user.corral("apply", check=True)
    work = "echo s >>b.txt; git stash -q; sed -i '3s/.*/theirs/' a.txt; git commit -qam pending"
    stage(user, work + "; echo run >.envrc; echo new >new", "--name", "job")
    earlier = changes(user)["files"]
    kill = ["-e", "trace=syncfs", "-e", "inject=syncfs:signal=KILL"]
    user.run("strace", "-o", "/dev/null", *kill, user.corral_path, "apply")

    user.corral_path = current
    assert "rolled back" in user.corral("diff", "--list").stderr
    assert changes(user)["files"] == earlier
    user.sh("echo mine >>a.txt", check=True)
    stage(user, "echo more >>new", "--name", "job")
    user.corral("apply", check=True)
    assert git(user, "log --format=%s; git show stash:b.txt | tail -1").split() == [
        *("pending", "applied", "start", "s")
    ]
    assert (user.project / "a.txt").read_text().endswith(LINES[LINES.index("line 3") :] + "mine\n")
    for _ in range(2):
        user.corral("undo", check=True)
    now = snapshot(user.project, with_times=True, without=[".git"])
    assert {path for path in {*now, *start} if now.get(path) != start.get(path)} == {"a.txt"}
    assert git(user, "log --format=%s; git status --short") == "start\n M a.txt"
