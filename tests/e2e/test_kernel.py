"""Corners of the kernel's interfaces, and hosts that are set up in unusual ways."""

import json

import pytest
from support.tools import require
from support.user import PYTHON, ask, wait_until

# As WSL's mirrored networking does to every process.
LISTENER = """
import ctypes, subprocess, sys
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
call = seccomp.seccomp_syscall_resolve_name(b"acct")
assert seccomp.seccomp_rule_add(rules, NOTIFY, call, 0) == 0 and seccomp.seccomp_load(rules) == 0
sys.exit(subprocess.call(sys.argv[1:]))
"""

# glibc asks for both kinds of address in one sendmmsg, and reads back how much was sent.
CLOSED_TO_DEBUGGERS = """
import ctypes, os, socket, threading, time
PR_SET_DUMPABLE = 4
assert ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
print(socket.getaddrinfo("a.test", 443)[0][4][0])
name = f"/proc/self/fd/{os.open('.', 0)}/own"
server = socket.socket(socket.AF_UNIX)
server.bind(name); server.listen()
socket.socket(socket.AF_UNIX).connect(name)
"""

# Each signal comes while the receiver has taken only a part.
INTERRUPTED_SEND = """
import os, signal, socket, threading, time
signal.signal(signal.SIGUSR1, lambda *_: None)
signal.siginterrupt(signal.SIGUSR1, False)
here, there = socket.socketpair()
data, received = os.urandom(2 << 20), bytearray()
def receive():
    for _ in range(3):
        received.extend(there.recv(1 << 16))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        time.sleep(0.02)
    while piece := there.recv(1 << 20): received.extend(piece)
receiver = threading.Thread(target=receive)
receiver.start()
sent = 0
while sent < len(data): sent += here.sendmsg([data[sent:]])
here.close(); receiver.join()
print(len(received), received == data)
"""


def with_answer(user, call, answer, *words):
    """Runs corral on a kernel that gives this answer to the call, and does nothing."""
    require("strace")
    tracing = ["strace", "-fqqo", "/dev/null", f"--trace={call}", f"--inject={call}:{answer}"]
    return user.run(*tracing, user.corral_path, *words)


@pytest.mark.parametrize("call", ["landlock_restrict_self", "mount_setattr"])
def test_a_lock_that_only_claims_success_stops_the_launch(user, call):
    result = with_answer(user, call, "retval=0", "run", "--", "touch", "started")
    assert result.returncode == 125 and " but " in result.stderr
    assert not (user.project / "started").exists()


def test_without_landlock_the_mounts_hold_and_explain_says_so(user):
    file = user.write(user.folder / "shown/file", "old\n")

    def old_kernel(*words):
        return with_answer(user, "landlock_create_ruleset", "error=ENOSYS", *words)

    def mechanisms(result):
        return {row["rule"]: row["enforced_by"] for row in json.loads(result.stdout)["rules"]}

    change = ["--", "sh", "-c", f"cat {file}; echo new >{file}"]
    assert old_kernel("run", "--ro", file.parent, *change).stdout == file.read_text() == "old\n"
    assert old_kernel("run", "--rw", file.parent, *change).returncode == 0
    assert file.read_text() == "new\n"
    without = mechanisms(old_kernel("explain", "--json"))
    assert "lacks it" in without["Landlock"] and "Landlock" not in "".join(without.values())
    assert "Landlock" in mechanisms(user.corral("explain", "--json"))["rw"]


@pytest.mark.parametrize("option", ["noatime", "strictatime", "nodiratime"])
def test_proc_is_mounted_with_the_hosts_rule_for_access_times(root, option):
    """The kernel refuses a user namespace any other."""
    remount = f'mount -o remount,bind,{option} /proc; exec "$@"'
    host = ["unshare", "-m", "sh", "-ec", remount, "-", root.corral_path]
    assert root.run(*host, "run", "--", "cat", "/proc/1/comm").stdout == "corral-init\n"
    assert root.run(*host, "doctor").returncode == 0


def test_another_programs_seccomp_listener_is_named(user):
    result = user.run(PYTHON, "-c", LISTENER, user.corral_path, "learn", "--", "touch", "started")
    assert result.returncode == 125 and "networkingMode=nat" in result.stderr
    assert not (user.project / "started").exists()


def test_a_program_that_is_closed_to_debuggers_still_has_its_sockets(user):
    user.drop("socket-right")
    result = user.confined(PYTHON, "-c", CLOSED_TO_DEBUGGERS, flags=["--allow", "a.test"])
    assert result.stdout.startswith("198.18.") and result.returncode == 0


def test_a_signal_does_not_make_a_send_start_again(user):
    """Before Linux 5.19 a signal restarts a call that the supervisor has half carried out."""
    user.drop("socket-right,patient-calls")
    assert user.confined(PYTHON, "-c", INTERRUPTED_SEND).stdout == f"{2 << 20} True\n"


def test_a_guarded_file_that_is_only_cut_short_is_held(user):
    """truncate(2) opens nothing, so fanotify reports no close."""
    file = user.write("a/.envrc", "rm -rf /a/cache\n")
    user.confined("true", check=True)
    shell = user.start_confined("sh")
    assert ask(shell, "true") == 0

    def watches():
        listing = user.sh(f"cat /proc/{shell.pid}/fdinfo/* || true").stdout
        return listing.count("fanotify ino:")

    wait_until(lambda: watches() == 2)
    assert ask(shell, "sleep 0.1; perl -e 'truncate q(a/.envrc), 9 or die'") == 0
    assert "a/.envrc" in shell.communicate("exit\n", 60)[1]
    assert file.read_text() == "rm -rf /a/cache\n"
