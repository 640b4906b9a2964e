"""Does a job again and again, each time with one system call failed or one process killed.

To point it at another command, subclass Job, and give it to sweep().
"""

import collections
import errno
import functools
import os
import random
import re
import shutil
import signal
import subprocess
import time
import traceback

from support.injector import KILL, Trace
from support.records import record_files, state_of

# The kernel never fails these, or only for a wrong argument.
INFALLIBLE = """arch_prctl brk exit exit_group futex getegid geteuid getgid getpid getppid gettid
    getuid rseq rt_sigaction rt_sigprocmask rt_sigreturn sched_yield set_robust_list
    set_tid_address umask uname""".split()
NEED_NO_MEMORY = "alarm clock_nanosleep kill shutdown wait4 waitid".split()
PATIENCE = 20
SECONDS_TO_SETTLE = 2.5

INJECTED = os.strerror(errno.ENOMEM)
ADVICE = re.compile(r"(?m)^  ([^:\n]+):  +\S.*")
# Advice that guesses at no cause.
FOR_ANY_CAUSE = {
    *("check this host", "see how", "see its record", "list the live runs", "see the live runs"),
    *("before you use it", "the run goes on", "to see them", "to restore one", "to restore all"),
    *("refused", "failed"),  # rows of a list of what happened
}
# The C library gives EAGAIN for any of these.
STARTS_A_THREAD = ("clone", "clone3", "mmap", "mprotect")
# A helper has only its link to tell corral an error by, and the libraries in it hide some. Then
# corral must say which one has failed.
NAMES_OF_HELPERS = {
    "corral-gateway": "gateway did not start|the gateway stopped|the bridge closed",
    "corral-broker": "corral-broker",
    "corral-editor": "corral-editor",
    "corral-worker": "corral-worker",
}


def blame(trace, said):
    """What is wrong with the reason that corral gave for a failed call, if anything. It must carry
    the error's text, and give no advice for another cause."""
    name, program = trace.failed.name, trace.places[trace.failed].program
    reasons = [INJECTED] + ["cannot start a thread"] * (name in STARTS_A_THREAD)
    reasons += [NAMES_OF_HELPERS[program]] if program in NAMES_OF_HELPERS else []
    texts = re.split(r"(?m)^(?=corral: )", said)
    messages = [text for text in texts if re.search("|".join(reasons), text)]
    if not messages:
        return "BLAMES ANOTHER"
    return "ADVISES WRONGLY" if set(ADVICE.findall("".join(messages))) - FOR_ANY_CAUSE else None


def one_from_each_place(trace, calls, but=()):
    """In a seeded order. CORRAL_FAULTS cuts the list, and CORRAL_FAULTS_FROM skips its start."""
    dice, by_place = random.Random(1), collections.defaultdict(list)
    for call in calls:
        if trace.places[call].depth is not None and trace.places[call] not in but:
            by_place[trace.places[call]].append(call)
    # Not a shuffle, which one place more or less would change throughout.
    order = sorted(by_place, key=lambda place: random.Random(repr(place)).random())
    chosen = [dice.choice(by_place[place]) for place in order]
    print(len(calls), "calls from", len(chosen), "places")
    first = int(os.environ.get("CORRAL_FAULTS_FROM", 0))
    return chosen[first:][: int(os.environ.get("CORRAL_FAULTS", len(chosen)))]


def tally(judge, calls, but=()):
    """A verdict in capitals fails the test, but for those that are named."""
    outcomes = collections.defaultdict(list)
    for call in calls:
        verdict, evidence = judge(call)
        outcomes[verdict].append(evidence)
        print(verdict, evidence, flush=True)
    print(len(calls), "calls:", {verdict: len(cases) for verdict, cases in outcomes.items()})
    wrong = {it: cases for it, cases in outcomes.items() if it.isupper() and it not in but}
    assert not wrong, wrong
    return outcomes


class Job:
    """A shell script that uses `corral`, and what must hold after it. The script must stop what it
    starts, and end with 0 only if each step said that it succeeded."""

    script = ""
    need_no_memory = []  # more calls that are not failed in this job

    def __init__(self, user):
        self.user = user
        self.usual = set()  # what corral says without a fault
        user.env["PATH"] = f"{user.corral_path.parent}:{user.env['PATH']}"

    def reset(self):
        """Puts things as they were before the first time."""
        for folder in ("runs", "held", "reviews"):
            for path in state_of(self.user).glob(f"projects/*/{folder}"):
                remove_tree(path)

    def check_safe(self, trace):
        """Asserts what no fault may change."""

    def check_done(self, trace):
        """Asserts the result of a script that ended with 0."""

    def said(self, trace):
        """Where the user finds the reason for a failure."""
        records = (path.read_text() for path in record_files(self.user))
        return trace.stderr + "".join(f"corral: log: {text}" for text in records)

    def trace(self, fault=None, code=errno.ENOMEM, **options):
        self.reset()
        command = ["sh", "-ec", self.script]
        return Trace(self.user, command, fault, code, PATIENCE, whole=True, **options)

    def judge(self, call, code):
        trace = self.trace(call, code)
        verdict, detail = self.verdict(trace)
        where = f"{trace.places[trace.failed].program if trace.failed else ''} {call[:3]}"
        return verdict, f"{where} {trace.subject}: {trace.status} {detail} {trace.stderr!r:.900}"

    def verdict(self, trace):
        if trace.hung or trace.crashes:
            return "HUNG" if trace.hung else "CRASHED", trace.hung or trace.crashes
        if complaint := complaint_of(self.check_safe, trace):
            return "UNSAFE", complaint
        if trace.status == 0:
            if complaint := complaint_of(self.check_done, trace):
                # corral may carry on with less, if it says why.
                return ("SILENT", complaint) if self.blame(trace) else ("lesser", "")
            return "harmless" if trace.failed else "not reached", ""
        return self.blame(trace) or "failed", ""

    def blame(self, trace):
        said = self.said(trace)
        if trace.code == KILL:  # a shell names the signal that ended its own child
            is_plain = trace.status == 128 + signal.SIGKILL or "Killed" in said
            return None if is_plain or remarks(trace.stderr) - self.usual else "UNEXPLAINED"
        return blame(trace, said) if trace.failed else "FAILS WITHOUT A FAULT"


def remarks(said):
    return set(re.findall(r"corral: (.{,24})", said))


def complaint_of(check, trace):
    try:
        return check(trace)
    except (AssertionError, OSError, ValueError, subprocess.CalledProcessError) as error:
        return f"{traceback.extract_tb(error.__traceback__)[1].line} {error!s:.200}"


def remove_tree(folder):
    for work in folder.glob("**/work/work"):
        work.chmod(0o700)
    shutil.rmtree(folder)


def sweep(job, *codes, most=None, but=()):
    """One fault at each place in the code that the job reaches, but for those of a plain launch,
    or at the first `most` of them. Each code is an error's number, or KILL."""
    if most is None:
        # Calls are counted, so each time must be like the last. The first makes what later ones
        # find, and the scan remembers a file once it has settled.
        job.trace()
        time.sleep(SECONDS_TO_SETTLE)
    # A slow time has calls that a quicker one never makes.
    trace = min((job.trace() for _ in range(3)), key=lambda it: len(it.calls))
    assert job.verdict(trace)[0] == "not reached", (job.verdict(trace), trace.stderr)
    job.usual = remarks(trace.stderr)
    job.reset()
    plain = Trace(job.user, [job.user.corral_path, "run", "--", "/nonexistent"])
    launch = {place for place in plain.places.values() if place.program != "corral-worker"}
    for code in codes:
        never = () if code == KILL else INFALLIBLE + NEED_NO_MEMORY + job.need_no_memory
        calls = [call for call in trace.calls if call.name not in never]
        chosen = one_from_each_place(trace, calls, launch)[:most]
        outcomes = tally(functools.partial(job.judge, code=code), chosen, but)
        assert len(outcomes["not reached"]) <= len(chosen) / 4, "the job differs too much each time"
