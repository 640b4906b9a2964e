"""Standard streams that are not a terminal."""

import os
import pty
import random
import socket
import stat

import pytest
from support.user import PYTHON

BINARY = bytes(range(256)) + b"\033]52;c;aGk=\a\r\n" + random.Random(1).randbytes(1 << 20)


def shell(user, script, **options):
    return user.run(
        "sh", "-c", f'run() {{ "$0" run --quiet -- "$@"; }}; {script}', user.corral_path, **options
    )


@pytest.mark.core
def test_pipes_and_files_are_binary_clean(anyone):
    assert anyone.confined("cat", input=BINARY, text=False).stdout == BINARY
    anyone.write("../in", BINARY)
    assert shell(anyone, "run cat <../in >../out").returncode == 0
    assert (anyone.home / "out").read_bytes() == BINARY


def test_pipes_and_files_can_be_reopened_by_name(anyone):
    copy = "run sh -c 'cat /dev/stdin >/dev/stdout'"
    assert shell(anyone, f"echo one | {copy} | cat").stdout == "one\n"
    assert shell(anyone, f"echo two >in; {copy} <in >out; cat out").stdout == "two\n"


def test_output_and_errors_keep_their_order_in_one_file(user):
    shell(user, "run sh -c 'for n in $(seq 200); do echo $n; echo $n >&2; done' >out 2>&1")
    assert (user.project / "out").read_text().split() == [str(n // 2) for n in range(2, 402)]


def test_unread_input_is_given_back(user):
    user.write("in", "".join(f"{n}\n" for n in range(100000)))
    result = shell(user, "{ read a; run sh -c 'read b; echo $b'; run true; head -n1; } <in")
    assert result.stdout == "1\n2\n"


def test_input_cannot_be_wound_back_before_its_start(user):
    user.write("in", "first\nsecond\n")
    stuff = "run sh -c 'echo 12345 >/dev/stdin'"
    assert shell(user, f"{{ read a; {stuff}; cat; }} <in").stdout == "second\n"


@pytest.mark.core
def test_a_redirected_file_cannot_be_reopened_or_changed(anyone):
    tamper = "sh -c 'echo changed >/dev/stdin; chmod 666 /dev/stdin' <../in"
    for prefix, expected in (("", ("changed\n", 0o666)), ("run", ("kept\n", 0o600))):
        path = anyone.write("../in", "kept\n", 0o600)
        assert shell(anyone, f"{prefix} {tamper}").returncode in (0, 1)
        assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == expected


def test_root_cannot_change_a_device_node_through_a_stream(root):
    node = root.folder / "null"
    probe = "import os, stat; print(stat.S_ISCHR(os.fstat(0).st_mode)); os.fchmod(0, 0o600)"
    os.mknod(node, stat.S_IFCHR | 0o644, os.makedev(1, 3))
    # The test's own node stands in for /dev/null, so that a failure harms nothing.
    cover = f'mount --bind {node} /dev/null; exec "$@" </dev/null'
    for prefix, mode in (([root.corral_path, "run", "--"], 0o644), ([], 0o600)):
        result = root.run("unshare", "-m", "sh", "-ec", cover, "-", *prefix, PYTHON, "-c", probe)
        assert result.stdout == "True\n"
        assert stat.S_IMODE(node.stat().st_mode) == mode


def test_a_folder_is_refused(user):
    result = shell(user, "run touch started <..")
    assert result.returncode == 125
    assert "descriptor 0 is a folder" in result.stderr
    assert not (user.project / "started").exists()


def test_only_a_socket_that_cannot_be_reconnected_is_passed(user):
    with socket.create_server(("127.0.0.1", 0)) as server:
        tcp = socket.create_connection(server.getsockname()), server.accept()[0]
    for (near, far), kind in (
        (socket.socketpair(), b"socket"),
        (socket.socketpair(type=socket.SOCK_DGRAM), b"fifo"),
        (tcp, b"fifo"),
    ):
        with near, far:
            user.confined("stat", "-Lc", "%F", "/dev/stdout", stdout=far, check=True)
            assert near.recv(99).strip() == kind


def test_a_closed_reader_reaches_the_command_as_a_broken_pipe(user):
    result = shell(user, "mkfifo fifo; head -n1 fifo & run yes >fifo; echo $?")
    assert result.stdout == "y\n141\n"


def test_a_failed_write_is_reported_even_if_the_command_missed_it(user):
    user.write("out")
    result = shell(user, "run echo lost 1<out")
    assert result.returncode == 125
    assert "cannot write the command's standard output" in result.stderr


def test_an_idle_input_does_not_hold_up_the_exit(user):
    assert shell(user, "mkfifo fifo; run true <>fifo").returncode == 0


def test_closed_streams_do_no_harm(user):
    assert shell(user, "run sh -c 'cat; echo ran >ran' <&- >&-").returncode == 0
    assert (user.project / "ran").read_text() == "ran\n"


def test_a_second_terminal_is_filtered_too(user):
    ends = [*pty.openpty(), *pty.openpty()]
    try:
        script = r"printf 'a\033]52;c;aGk=\007b' | tee /dev/stderr"
        user.confined(
            "sh", "-c", script, flags=["--quiet"], stdout=ends[1], stderr=ends[3], check=True
        )
        output, errors = (os.read(master, 999) for master in ends[::2])
        assert output == b"ab" and errors.startswith(b"ab\r\ncorral: blocked a copy")
        assert b"\033" not in errors
    finally:
        for end in ends:
            os.close(end)
