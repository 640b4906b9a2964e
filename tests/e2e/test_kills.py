"""Wherever corral or its gateway is killed, nothing escapes or is lost, and corral still works."""

import collections
import contextlib
import os
import random
import signal
import sys
import time
from pathlib import Path

import pytest
from support.disks import home_in_memory
from support.injector import Stepper
from support.lab import PRIVATE, PUBLIC
from support.namespace import checked, libc
from support.records import logged, state_of
from support.reviews import REVIEW, changes, snapshot, stage
from support.user import listing, wait_until
from support.wire import gateway_of

pytest_plugins = ["support.lab"]

PR_SET_CHILD_SUBREAPER = 36
WORK = f"""
setsid sleep 600 &
echo work >work; echo written
get() (
  exec 3<>/dev/tcp/$1/$2 && printf 'GET / HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n' $3 >&3 && cat <&3
)
for file in .mcp.json pkg/.envrc; do
  echo planted >>$file
  get a.test 80 a.test; get a.test 80 b.test; get b.test 80 b.test; get {PUBLIC} 81 a.test
done 2>/dev/null
exit 3
"""
EDITS = "echo new >>a.txt; rm -r src; echo file >src; mkdir -p lib/x; ln -s a.txt lib/x/link"


def children():
    lists = Path("/proc/self/task").glob("*/children")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a server's thread has ended
        return {int(pid) for each in lists for pid in each.read_text().split()}
    return children()


class Kills:
    def __init__(self, lab, user):
        self.user = user
        self.allowed = lab.serve("a.test", port=80)
        self.forbidden = [lab.serve("b.test", port=80, address=PRIVATE), lab.serve(port=81)]
        for path in ("a.txt", "src/main.c", "pkg/.envrc"):
            user.write(path, "mine\n")
        self.start = snapshot(user.project)
        self.strangers = children()
        self.lengths, self.seen = {}, collections.Counter()

    def kill(self, dice, victim, *words):
        """At one of the supervisor's system calls or, half of the time, a moment after it. The
        first run of each kind is left alone, to count them."""
        stepper = Stepper(self.user, self.user.corral_path, *words)
        corral, pid = stepper.process, stepper.process.pid
        while victim == "gateway" and not (pid := gateway_of(corral)):
            assert stepper.step(10) == 10
        handle, kind = os.pidfd_open(pid), (victim, *words[:2])
        if kind not in self.lengths:
            self.lengths[kind] = stepper.step(sys.maxsize)
        else:
            stepper.step(dice.randrange(self.lengths[kind]))
            if dice.random() < 0.5:
                stepper.release()
                time.sleep(dice.random() * 0.003)
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
            stepper.release()
        os.close(handle)
        output, errors = corral.communicate(timeout=60)
        self.user.started.remove(corral)
        wait_until(self.none_survives, lambda: f"{children() - self.strangers} live on")
        was_hit = corral.returncode < 0 or "the gateway stopped" in errors
        self.seen[f"{victim} in {' '.join(words[:2])}: {'hit' if was_hit else 'missed'}"] += 1
        return corral.returncode, output

    def none_survives(self):
        """Orphans come to this process, and those inside end before their init does."""
        return all(os.waitpid(pid, os.WNOHANG)[0] for pid in children() - self.strangers) and not (
            children() - self.strangers
        )

    def files(self):
        # A draft of a file that was being put back is left only as litter, which nothing obeys.
        found = snapshot(self.user.project)
        return {path: what for path, what in found.items() if not path.endswith(".sample")}

    def run(self, dice, victim, flags):
        user = self.user
        words = ["run", *flags, "--allow", "a.test", "--", "bash", "-c", WORK]
        status, output = self.kill(dice, victim, *words)
        assert status in ((3,) if victim == "gateway" else (3, -signal.SIGKILL))
        assert not any(server.connections for server in self.forbidden)
        assert {request.headers["Host"] for request in self.allowed.requests} == {"a.test"}
        user.corral(*dice.choice([["ps"], ["log", "--list"], ["run", "--", "true"]]), check=True)
        if "written" in output and flags == REVIEW:
            assert "work" in [file["path"] for file in changes(user)["files"]]
        elif "written" in output:
            assert (user.project / "work").read_text() == "work\n"
        if flags != REVIEW:
            (user.project / "work").unlink(missing_ok=True)
        assert self.files() == self.start

    def apply(self, dice, command):
        user = self.user
        stage(user, EDITS)
        user.corral("apply", check=True)
        applied = self.files()
        if command == "apply":
            user.corral("undo", check=True)
        self.kill(dice, "corral", command)
        user.corral(*dice.choice([["diff", "--list"], ["run", "--", "true"]]), check=True)
        assert self.files() in (self.start, applied)
        if self.files() == self.start:
            user.corral("apply", check=True)
            assert self.files() == applied
        user.corral("undo", check=True)
        assert self.files() == self.start

    def goes_on(self, dice):
        user = self.user
        assert user.confined("echo", "next", check=True).stdout == "next\n"
        assert logged(user)[-1]["outcome"] == "exited"
        assert user.corral("ps", "--json", check=True).stdout == ""
        if dice.random() < 0.3:
            user.corral("clean", "--yes", "--pending", "--held", check=True)
            assert listing(state_of(user) / "projects") == listing(state_of(user) / "sweeps") == []

    def play(self, seed):
        dice = random.Random(seed)
        print("seed", seed, file=sys.stderr)
        [
            lambda: self.run(dice, "corral", ["--quiet"]),
            lambda: self.run(dice, "corral", REVIEW),
            lambda: self.apply(dice, "apply"),
            lambda: self.run(dice, "gateway", ["--quiet"]),
            lambda: self.run(dice, "corral", ["--yes"]),
            lambda: self.run(dice, "gateway", REVIEW),
            lambda: self.apply(dice, "undo"),
        ][seed % 7]()
        self.goes_on(dice)


@pytest.fixture
def kills(lab, user):
    checked(libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    with home_in_memory(user):
        yield Kills(lab, user)
    checked(libc.prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0))


def test_a_sample_of_kills(kills):
    for seed in (0, 1, 2, 3, 7, 8, 9, 10, 14):
        kills.play(seed)
    assert any(kind.endswith("hit") for kind in kills.seen)


@pytest.mark.slow
def test_a_thousand_kills(kills):
    for seed in range(1007):
        kills.play(seed)
    print(*sorted(kills.seen.items()), sep="\n")
