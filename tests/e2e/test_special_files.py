"""The host's named pipes and privileged programs, paths that cannot be covered, and core dumps."""

import os
import stat

import pytest
from support.user import PYTHON, ask, wait_until

READ_ONLY = {
    "ro": lambda user: (user.mkdir(user.folder / "data"), ["--ro", user.folder / "data"]),
    "deny-write": lambda user: (user.mkdir("data"), policy(user, "fs: [deny-write:./data]")),
    "workspace": lambda user: (user.project, policy(user, "workspace: readonly")),
}
SCRIBBLE = "import mmap, sys; f = open(sys.argv[1], 'r+b'); mmap.mmap(f.fileno(), 0)[:4] = b'evil'"
CAPABILITY = b"\0\0\0\2" + bytes(8) + b"\10" + bytes(7)  # CAP_WAKE_ALARM


def policy(user, text):
    return ["--policy", user.write("policy.yaml", text)]


def host_pipe(user, path):
    """The host holds both ends, so no open of it waits."""
    user.mkdir(path.parent)
    os.mkfifo(path)
    user.own(path).chmod(0o666)
    return open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0)


@pytest.mark.core
@pytest.mark.parametrize("grant", READ_ONLY)
def test_a_hosts_pipe_in_a_read_only_grant_stays_closed(anyone, grant):
    folder, flags = READ_ONLY[grant](anyone)
    path = folder / "deep/er/pipe"
    with host_pipe(anyone, path) as pipe:
        pipe.write(b"a")
        anyone.only_unconfined(f"head -c1 {path}", flags=flags)
        anyone.only_unconfined(f"printf b >{path}", flags=flags)
        assert pipe.read(10) == b"b"
    anyone.confined_sh(f"test -p {path}; tar cf /dev/null {folder}", flags=flags, check=True)


def test_a_pipe_that_the_host_makes_later_is_covered(user):
    folder, flags = READ_ONLY["ro"](user)
    shell = user.start_confined("sh", flags=flags)
    assert ask(shell, "true") == 0
    for path in (folder / "first", folder / "second", folder / "new/folder/third"):
        with host_pipe(user, path):
            wait_until(lambda: ask(shell, f"true <{path}") != 0)
            user.sh(f"true <{path}", check=True)


def test_a_pipe_that_is_named_or_in_a_writable_grant_works(user):
    folder, flags = READ_ONLY["ro"](user)
    for path, more in ((folder / "pipe", ["--ro", folder / "pipe"]), (user.project / "pipe", [])):
        with host_pipe(user, path) as pipe:
            pipe.write(b"a")
            assert user.confined("head", "-c1", path, flags=flags + more).stdout == "a"


@pytest.mark.core
@pytest.mark.parametrize("privilege", [stat.S_ISUID, stat.S_ISGID, "capability"])
def test_roots_command_cannot_change_a_privileged_program(root, privilege):
    program = root.write("bin/tool", "good", 0o755)
    if privilege == "capability":
        os.setxattr(program, "security.capability", CAPABILITY)
    else:
        program.chmod(0o755 | privilege)
    refused = root.confined(PYTHON, "-c", SCRIBBLE, program)
    assert program.read_text() == "good" and f"--rw {program}" in refused.stderr
    root.confined(PYTHON, "-c", SCRIBBLE, program, flags=["--rw", program], check=True)
    assert program.read_text() == "evil"


def test_where_the_host_pipes_core_dumps_their_limit_is_fixed_at_one(user):
    """kernel.core_pattern is the whole machine's, so the test-only binary pretends."""
    code = "from resource import *; setrlimit(RLIMIT_CORE, (0, 0)); print(getrlimit(RLIMIT_CORE))"
    assert user.run(PYTHON, "-c", code).stdout == "(0, 0)\n"
    user.drop("core-files")
    assert user.confined(PYTHON, "-c", code).stdout == "(1, 1)\n"


def test_apply_holds_a_deny_write_path_that_a_reviewed_run_created(user):
    flags = ["--review", *policy(user, "fs: [deny-write:./notes.txt]")]
    script = "echo new >notes.txt; echo new >other.txt"
    user.confined_sh(script, flags=flags, check=True)
    user.corral("apply")
    assert (user.project / "other.txt").exists() and not (user.project / "notes.txt").exists()
