"""Python programs that use up a resource. Each stops by itself, so a failed limit does no harm."""

import contextlib
import subprocess
import textwrap
from pathlib import Path

from support import namespace
from support.user import PYTHON

PRELUDE = """
import ctypes, mmap, os, signal, sys, threading, time
MB = 1 << 20
libc = ctypes.CDLL(None)
def filled(megabytes): return bytearray(b"x") * (megabytes * MB)
def fill(fd, megabytes):
    for _ in range(megabytes): os.write(fd, b"x" * MB)
def touch(memory):
    for at in range(0, len(memory), 4096): memory[at] = 1
def burn(seconds):
    while time.process_time() < seconds: pass
def child(work):
    pid = os.fork()
    if pid == 0:
        work()
        os._exit(0)
    return pid
def linger(): time.sleep(float(sys.argv[1]))
"""
UNTIL_STOPPED = 20


def hog(body, linger=UNTIL_STOPPED):
    """A command that runs `body`, holds on to what it took for a while, and prints "survived"."""
    ending = "\nlinger()\nprint('survived', flush=True)\nos._exit(0)"
    return [PYTHON, "-SE", "-c", PRELUDE + textwrap.dedent(body) + ending, str(linger)]


def assert_survived(result):
    assert (result.returncode, result.stdout.split()[-1:]) == (0, ["survived"])


def assert_stopped(result, key, status=137):
    assert result.returncode == status
    assert "survived" not in result.stdout
    assert f"was stopped at its {key} limit" in result.stderr
    assert f"--{key.replace('_', '-')} " in result.stderr


def has_cgroup_v2():
    return Path("/sys/fs/cgroup/cgroup.controllers").exists()


@contextlib.contextmanager
def no_cgroup():
    """Hides cgroup v2 from the tests' own mount namespace, so that corral uses its watchdog."""
    if not has_cgroup_v2():
        yield
        return
    namespace.mount("tmpfs", "/sys/fs/cgroup", "tmpfs")
    try:
        yield
    finally:
        namespace.unmount("/sys/fs/cgroup")


def start_waiting(person, *flags):
    """A run that has started, and ends when its input does."""
    run = person.start_confined(
        "sh", "-c", "echo ready; cat", flags=flags, stderr=subprocess.STDOUT
    )
    assert run.stdout.readline() == "ready\n"
    return run
