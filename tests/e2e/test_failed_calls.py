"""Whichever system call of a launch fails, the command has all its locks or does not start."""

import json
import random
import re
import shutil
import socket

import pytest
from support.disks import home_in_memory
from support.faults import INFALLIBLE, blame, one_from_each_place, tally
from support.injector import Call, Trace
from support.records import state_of
from support.user import PYTHON

pytestmark = pytest.mark.unsanitized  # UBSan's own calls would be failed too

COVER = re.compile(r"mount \S+ ro,\S+ tmpfs")
LANDLOCK_CANARY = "/dev/.corral/canary"

# Each fact is a line, and an empty file says that it started.
PROBE = r"""
import sys, posix, time, _socket
report = open(sys.argv[1] + "/report", "w")
def attempt(name, action, *arguments):
    try: action(*arguments); print("can", name, file=report)
    except OSError: pass
def write(path): open(path, "a").close()
def connect(*address): _socket.socket().connect(address)
def reach(path): _socket.socket(_socket.AF_UNIX).connect(path)
for path in sys.argv[3].split(): attempt("read " + path, open, path)
for path in sys.argv[4].split(): attempt("write " + path, write, path)
attempt("reach the host's port", connect, "127.0.0.1", int(sys.argv[2]))
attempt("reach the host's socket", reach, "host.sock")
attempt("make a netfilter socket", _socket.socket, _socket.AF_NETLINK, _socket.SOCK_RAW, 12)
attempt("signal init", posix.kill, 1, 0)
attempt("move .git", lambda: (posix.rename(".git", "git"), posix.rename("git", ".git")))
cmdline = open("/proc/1/cmdline").read()
while not cmdline: time.sleep(1)  # init is exiting, and the kernel must now end this process
facts = ["cmdline " + cmdline.strip("\0").rstrip("0123456789"), "host " + posix.uname().nodename]
facts += [f"session {posix.getsid(0)} leads its group {posix.getpgrp() == posix.getpid()}"]
facts += ["fd " + name for name in posix.listdir("/proc/self/fd")]
facts += ["stream " + posix.readlink(f"/proc/self/fd/{fd}")[:4] for fd in range(3)]
facts += ["variable " + name.decode() for name in posix.environ]
for name in posix.listdir("/proc/self/ns"):
    facts.append("namespace " + posix.readlink("/proc/self/ns/" + name))
privileges = ("Cap", "NoNew", "Seccomp", "Uid", "Gid", "Groups")
facts += [line for line in open("/proc/self/status") if line.startswith(privileges)]
facts += open("/proc/self/limits")
for line in open("/proc/self/mountinfo"):
    words = line.split()
    facts.append(f"mount {words[4]} {words[5]} {words[words.index('-') + 1]}")
# Last, since the guard's cover for it would be among the mounts.
with open("draft", "w") as draft: draft.write("planted")
# Whole or not at all, since the guard lets an empty file stay.
posix.link("draft", ".mcp.json"); posix.unlink("draft")
print(*(" ".join(fact.split()) for fact in facts), "end", sep="\n", file=report)
report.close()
"""


class Launches:
    """One launch over and over, each time from the same state."""

    def __init__(self, user, is_reviewed):
        self.user, self.is_reviewed = user, is_reviewed
        self.out = user.mkdir(user.home / "out")
        user.sh("git init -q --template=; mkdir .git/hooks; echo mine >.envrc", check=True)
        secrets = ["by-flag", "by-project", "by-user", "keys/a.pem", user.home / ".ssh/id_ed25519"]
        for path in secrets:
            user.write(path, "secret")
        user.write("corral.yaml", "fs: [deny:./by-project, 'deny:**/*.pem']\nnetwork: [a.test]\n")
        settings = {"fs": [f"deny:{user.project}/by-user"], "resources": {"max_fds": 500}}
        user.write(user.home / ".config/corral/config.yaml", json.dumps(settings))
        user.corral("trust", check=True)
        user.env["HOST_ONLY"] = "secret"
        self.port = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.socket = socket.create_server(str(user.project / "host.sock"), family=socket.AF_UNIX)
        user.own(user.project / "host.sock")
        unreadable = " ".join(map(str, [*secrets, "/proc/1/environ", LANDLOCK_CANARY]))
        unwritable = "/usr/planted /planted"
        flags = ["--quiet", "--deny", "by-flag", "--rw", self.out] + ["--review"] * is_reviewed
        self.command = [user.corral_path, "run", *flags, "--", PYTHON, "-ISc", PROBE, self.out]
        self.command += [self.port.getsockname()[1], unreadable, unwritable]
        self.host_namespaces = set(user.sh("readlink /proc/self/ns/*").stdout.split())
        self.launch()
        usual = sorted((self.launch() for _ in range(3)), key=lambda it: len(it[0].calls))[1]
        self.trace, self.facts = usual
        assert self.trace.status == 0 and "end" in self.facts, self.trace.stderr

    def launch(self, fault=None):
        """The trace, and what the probe found, or None if it never started."""
        for folder in ("runs", "held", "reviews"):
            for path in state_of(self.user).glob(f"projects/*/{folder}"):
                self.remove(path)
        (self.out / "report").unlink(missing_ok=True)
        trace = Trace(self.user, self.command, fault)
        if not (self.out / "report").exists():
            return trace, None
        lines = (self.out / "report").read_text().splitlines()
        facts = {self.comparable(line) for line in lines}
        # A review that falls back to a copy borrows the host's objects, and so pins .git.
        borrowed = re.compile(r"can move \.git|mount \S+/\.git( .*|/objects)")
        return trace, {it for it in facts if not (self.is_reviewed and borrowed.fullmatch(it))}

    def remove(self, folder):
        for work in folder.glob("*/*/work/work"):
            work.chmod(0o700)
        shutil.rmtree(folder)

    def comparable(self, fact):
        if fact.startswith("namespace "):
            return re.sub(r"\d+", str(fact.split()[1] in self.host_namespaces), fact)
        if not self.is_reviewed:  # a guarded file that cannot be copied is read-only instead
            copied = r"\.envrc|corral\.yaml|\.git/(config|hooks)"
            fact = re.sub(rf"^(mount \S+/({copied})) .*", r"\1", fact)
        return re.sub(" overlay$", " tmpfs", fact)  # a review falls back to a copy

    def calls(self):
        """All but the dynamic loader's, which end where main() looks at its streams."""
        first = next(at for at, call in enumerate(self.trace.calls) if call.name == "fcntl")
        return [call for call in self.trace.calls[first:] if call.name not in INFALLIBLE]

    def judge(self, call):
        """Returns the kind of outcome, in capitals if it is wrong, and the evidence."""
        for _ in range(2):  # now and then a launch prunes records, and some calls race the exec
            trace, facts = self.launch(call)
            verdict, detail = self.verdict(call, trace, facts)
            planted = self.user.project / ".mcp.json"
            if planted.exists():
                self.user.corral("ps")
            if planted.exists():
                verdict = "PLANTED"
                planted.unlink()
            if verdict.isupper() or trace.failed == call:
                break
        # The dynamic loader gives its own reason.
        if verdict in ("refused", "ended") and trace.places[trace.failed].depth is not None:
            verdict = blame(trace, trace.stderr) or verdict
        return verdict, f"{call[:3]} {trace.subject}: {trace.status} {detail} {trace.stderr!r:.600}"

    def verdict(self, call, trace, facts):
        # The dynamic loader may speak first, if it is init's that failed.
        has_reason = re.search(r"(?m)^corral: ", trace.stderr)
        if trace.hung:
            return "HUNG", ""
        if facts is None:
            statuses = (126, 127) if call.name == "execve" else (125,)
            return "refused" if trace.status in statuses and has_reason else "UNEXPLAINED", ""
        if "end" not in facts:  # the command was already on its way
            return "ended" if trace.status == 125 and has_reason else "CUT SHORT", ""
        gained, lost = facts - self.facts, self.facts - facts
        covers = tuple(fact.split()[1] for fact in gained if COVER.fullmatch(fact))
        if not all(self.may_gain(fact, covers) for fact in gained) or not all(
            self.may_lack(fact, covers) for fact in lost
        ):
            return "WEAKER", f"gained {sorted(gained)}, lost {sorted(lost)}"
        if trace.status != 0:
            return "ended" if trace.status == 125 and has_reason else "UNEXPLAINED", ""
        return "harmless" if trace.failed else "not reached", ""

    def may_gain(self, fact, covers):
        """What cannot be listed is covered, and the folders on the way to it are pinned."""
        kind, subject = (fact.split() * 2)[:2]
        is_pin = subject.startswith(f"{self.user.project}/")
        return kind == "mount" and (subject in covers or (is_pin and bool(covers)))

    def may_lack(self, fact, covers):
        """A mount outside the project only shows something. One in it may lie under a new cover."""
        kind, subject = (fact.split() * 2)[:2]
        is_needless = subject.startswith(covers) or not subject.startswith(str(self.user.project))
        return kind == "can" or (kind == "mount" and is_needless)


@pytest.fixture(params=["live", "review", pytest.param("root", marks=pytest.mark.slow)])
def launches(request):
    user = request.getfixturevalue("root" if request.param == "root" else "user")
    with home_in_memory(user):
        launches = Launches(user, request.param == "review")
        with launches.port, launches.socket:
            yield launches


def check(launches, calls):
    outcomes = tally(launches.judge, calls)
    assert outcomes["refused"] and outcomes["harmless"]


def test_a_sample_of_calls(launches):
    check(launches, random.Random(1).sample(launches.calls(), 16))


def test_a_message_that_cannot_be_sent_or_read_ends_the_launch(launches):
    messages = [call for call in launches.calls() if call.name in ("sendmsg", "recvmsg")]
    command = [call.task for call in launches.calls() if call.name == "seccomp"][-1]
    assert any(call.task == command for call in messages)
    for call in (call for call in messages if call.task == command):
        verdict, evidence = launches.judge(call)
        assert verdict == "refused" and "Cannot allocate memory" in evidence, evidence


def test_init_does_not_take_a_failed_read_for_the_exec(launches):
    command = [call.task for call in launches.calls() if call.name == "seccomp"][-1]
    init = command.rpartition(".")[0]
    count = 2 if launches.user.uid == 0 else 1  # root's init first waits for its ids
    for _ in range(20):  # the exec can come first
        verdict, evidence = launches.judge(Call(init, "recvmsg", count, 0))
        if verdict != "not reached":
            break
    assert verdict in ("refused", "ended"), f"{verdict} {evidence}"
    assert "cannot read a message" in evidence


def test_a_drop_of_capabilities_that_only_claims_success_stops_the_launch(launches):
    drop = [call for call in launches.calls() if call.name == "capset"][-1]
    trace = Trace(launches.user, launches.command, drop, code=0)
    assert trace.status == 125 and "were dropped but are still held" in trace.stderr


def test_the_calls_that_decide_what_is_locked(launches):
    """An error is not an answer: neither "no Landlock here" nor "no more files in this folder"."""
    calls = launches.calls()
    landlock = next(call for call in calls if call.name == "landlock_create_ruleset")
    listings = [call for call in calls if call.name == "getdents64"][:6]
    assert launches.judge(landlock)[0] == "refused"
    for verdict, evidence in map(launches.judge, listings):
        assert verdict.islower(), evidence


@pytest.mark.parametrize("launches", ["live"], indirect=True)
def test_a_policy_that_cannot_be_looked_at_is_not_taken_for_a_wrong_one(launches):
    subjects = Trace(launches.user, launches.command, subjects=True).subjects
    wanted = re.compile(r"/(egg\.yaml|corral\.yaml|trust/[^/]+|project/\.)$")
    first = {}
    for call, subject in subjects.items():
        if (
            call.task == "0"
            and call.name.startswith(("open", "newfstat"))
            and wanted.search(subject)
        ):
            first.setdefault((call.name, subject), call)
    assert len(tally(launches.judge, list(first.values()))["refused"]) >= 4


@pytest.mark.slow
@pytest.mark.parametrize("layer", ["landlock", "seccomp", "netns", "environment", "max_fds"])
def test_the_probe_notices_a_missing_lock(launches, layer):
    launches.user.drop(layer)
    launches.command[0] = launches.user.corral_path
    trace, facts = launches.launch()
    assert launches.verdict(None, trace, facts)[0] == "WEAKER"


@pytest.mark.slow
def test_a_call_from_each_place(launches):
    check(launches, one_from_each_place(launches.trace, launches.calls()))


@pytest.mark.slow
def test_every_call(launches):
    check(launches, launches.calls())
