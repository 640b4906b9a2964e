"""Tracers that stop a program at a system call, or make one call of one descendant fail.

strace counts calls in each process apart, so its Nth `openat` would fail in all of them at once.
"""

import collections
import contextlib
import ctypes
import errno
import functools
import os
import platform
import re
import signal
import struct
import threading
from pathlib import Path
from typing import NamedTuple

import pytest
from support.namespace import libc

TRACE_ME, PEEK_USER, POKE_USER, CONTINUE, DETACH, TO_NEXT_CALL = 0, 3, 6, 7, 17, 24
SET_OPTIONS, GET_EVENT_MESSAGE, GET_CALL = 0x4200, 0x4201, 0x420E
OPTIONS = 0x10001F  # mark calls; follow fork, vfork, clone and exec; kill all if the tracer dies
MARK_CALLS = 1
EXEC_EVENT, CALL_STOP, ENTRY = 4, signal.SIGTRAP | 0x80, 1
ANY_TRACEE = 0x40000000 | 0x20000000  # __WALL | __WNOTHREAD
RESULT_REGISTER, NUMBER_REGISTER = 10 * 8, 15 * 8  # in x86-64's user_regs_struct
ARGUMENT_REGISTERS = 14 * 8, 13 * 8, 12 * 8
CALL_TABLES = "/usr/include/x86_64-linux-gnu/asm/unistd_64.h", "/usr/include/asm/unistd_64.h"
LOADER_ADDRESS, LOADER_SIZE = 7, 0x30000  # AT_BASE, and more than the loader's code
CRASHES = signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGSYS
KILL = "kill"  # in place of an error's number

ptrace = ctypes.CFUNCTYPE(*[ctypes.c_long] * 5)(("ptrace", libc))


class CallInfo(ctypes.Structure):
    _fields_ = [
        ("stage", ctypes.c_uint8),
        ("instruction", ctypes.c_uint64),
        ("stack", ctypes.c_uint64),
        ("number", ctypes.c_uint64),
        ("arguments", ctypes.c_uint64 * 6),
    ]


class Call(NamedTuple):
    task: str  # "0" is the program, and "0.2" the second process or thread that it starts
    name: str
    count: int  # among the task's calls of that name
    position: int  # among all the task's calls


def auxiliary_vector(pid):
    return dict(struct.iter_unpack("QQ", Path(f"/proc/{pid}/auxv").read_bytes()))


class Program(NamedTuple):
    name: str
    loader: int
    stack: int = 0  # at its first call

    @staticmethod
    def of(pid):
        name = Path(os.readlink(f"/proc/{pid}/exe")).name
        return Program(name, auxiliary_vector(pid)[LOADER_ADDRESS])

    @property
    def is_corrals(self):
        return self.name.startswith("corral")


class Place(NamedTuple):
    """Where in the code a call is made, as far as the depth of the stack tells."""

    program: str
    name: str
    depth: int | None  # None in the dynamic loader


@functools.cache
def call_names():
    if platform.machine() != "x86_64":
        pytest.skip("the injector knows only the registers of x86-64")
    header = next(filter(Path.exists, map(Path, CALL_TABLES))).read_text()
    return {int(number): name for name, number in re.findall(r"__NR_(\w+) (\d+)", header)}


def path_among(pid, arguments):
    """For the reader of a failed test."""
    no_address = contextlib.suppress(OSError, ValueError, OverflowError)
    for address in arguments[:2]:
        with no_address, open(f"/proc/{pid}/mem", "rb", 0) as memory:
            memory.seek(address)
            if text := re.match(rb"([ -~]{2,})\0", memory.read(256)):
                return text[1].decode()
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{arguments[0]}")
    return ""


def start_traced(user, command):
    """Tracing begins before the user changes, or newuidmap would lose its set-id bit."""

    def prepare():
        ptrace(TRACE_ME, 0, 0, 0)
        if os.geteuid() != user.uid:
            os.setgroups([])
            os.setgid(user.gid)
            os.setuid(user.uid)

    return user.start(*command, preexec_fn=prepare, user=None, group=None, extra_groups=None)


class Trace:
    """Runs the command to the end of its last descendant, and lists in `calls` what they call
    until one of them has executed a program other than corral's init or worker. With `whole`, it
    lists what each of corral's programs calls, to its end. With a `fault`, only its task is
    watched, and that call fails with `code`, or its process is killed there. `subjects` has it
    note the path that each call is about.
    """

    def __init__(
        self, user, command, fault=None, code=errno.ENOMEM, seconds=60, whole=False, subjects=False
    ):
        self.names = call_names()
        self.fault, self.code, self.whole = fault, code, whole
        self.subjects = {} if subjects else None
        self.programs, self.places, self.crashes = {}, {}, []
        self.calls, self.failed, self.subject, self.hung = [], None, "", False
        self.is_watching, self.failing, self.workers = True, None, set()
        self.counts, self.info = collections.Counter(), CallInfo()
        self.process = start_traced(user, command)
        self.tasks, self.stopped_once = {self.process.pid: "0"}, set()
        self.unnamed = set()
        watchdog = threading.Timer(seconds, self.give_up)
        watchdog.start()
        self.reaper = threading.Timer(3, self.kill_unnamed)
        try:
            while self.tasks:
                self.on_change(*os.waitpid(-1, ANY_TRACEE))
        finally:
            watchdog.cancel()
            self.reaper.cancel()
        self.end_unnamed()
        self.stdout, self.stderr = self.process.communicate()
        self.status = self.process.returncode
        user.started.remove(self.process)

    def kill_unnamed(self):
        """Or one of them would keep the others' links open."""
        for pid in list(self.unnamed):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def end_unnamed(self):
        """A child whose parent was killed as it forked is never named, and so never resumed."""
        for pid in self.unnamed:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, ANY_TRACEE)

    def give_up(self):
        self.hung = sorted({self.programs[task].name for task in list(self.tasks.values())})
        for pid in list(self.tasks):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def resume(self, pid, number=0):
        matters = not self.fault or self.tasks.get(pid) == self.fault.task
        matters = matters and self.tasks.get(pid) not in self.workers
        if self.whole and pid in self.tasks:
            matters = matters and self.programs[self.tasks[pid]].is_corrals
        ptrace(TO_NEXT_CALL if self.is_watching and matters else CONTINUE, pid, 0, number)

    def on_change(self, pid, status):
        if not os.WIFSTOPPED(status):
            if os.WIFSIGNALED(status) and os.WTERMSIG(status) in CRASHES:
                self.note_crash(pid, os.WTERMSIG(status))
            self.tasks.pop(pid, None)
            self.unnamed.discard(pid)
            if pid == self.process.pid:
                self.process.returncode = os.waitstatus_to_exitcode(status)
        elif pid not in self.stopped_once:
            self.stopped_once.add(pid)
            ptrace(SET_OPTIONS, pid, 0, OPTIONS)
            if pid == self.process.pid:
                self.programs["0"] = Program.of(pid)
            if pid in self.tasks:
                self.resume(pid)
            else:
                self.unnamed.add(pid)  # it waits for its parent to name it
        elif os.WSTOPSIG(status) == CALL_STOP:
            self.on_call(pid)
            self.resume(pid)
        elif event := status >> 16:
            self.on_exec(pid) if event == EXEC_EVENT else self.on_birth(pid)
            self.resume(pid)
        elif os.WSTOPSIG(status) in (signal.SIGSEGV, signal.SIGBUS):  # they end no traced pid 1
            self.note_crash(pid, os.WSTOPSIG(status))
            ptrace(DETACH, pid, 0, os.WSTOPSIG(status))
            if pid != self.process.pid:
                self.tasks.pop(pid)
        else:
            self.resume(pid, os.WSTOPSIG(status))

    def note_crash(self, pid, number):
        if pid in self.tasks and (program := self.programs[self.tasks[pid]]).is_corrals:
            self.crashes.append(f"{program.name}: {signal.Signals(number).name}")

    def on_exec(self, pid):
        with contextlib.suppress(OSError, KeyError):  # it has been killed
            self.programs[self.tasks[pid]] = Program.of(pid)
        if self.whole:
            return
        words = Path(f"/proc/{pid}/cmdline").read_bytes()
        if words.endswith(b"corral-worker\0"):  # it sets no lock of the command's
            self.workers.add(self.tasks[pid])
            self.calls = [call for call in self.calls if call.task not in self.workers]
        if words.startswith(b"corral-init") or self.tasks[pid] in self.workers:
            return
        self.is_watching = self.failing is not None

    def on_birth(self, parent):
        child = ctypes.c_ulong()
        if ptrace(GET_EVENT_MESSAGE, parent, 0, ctypes.addressof(child)) < 0:
            return
        task = self.tasks[parent]
        self.counts[task, "children"] += 1
        self.tasks[child.value] = f"{task}.{self.counts[task, 'children']}"
        is_thread = os.path.exists(f"/proc/{parent}/task/{child.value}")
        program = self.programs[task]
        self.programs[self.tasks[child.value]] = program._replace(stack=0) if is_thread else program
        if child.value in self.stopped_once:
            self.unnamed.discard(child.value)
            self.resume(child.value)

    def on_call(self, pid):
        if pid == self.failing:
            ptrace(POKE_USER, pid, RESULT_REGISTER, -self.code)
            self.is_watching, self.failing = False, None
        if not self.is_watching or self.failed:
            return
        info = self.info
        if ptrace(GET_CALL, pid, ctypes.sizeof(info), ctypes.addressof(info)) < 0:
            return
        if info.stage != ENTRY:
            return
        task, name = self.tasks[pid], self.names.get(info.number, str(info.number))
        self.counts[task, name] += 1
        self.counts[task] += 1
        call = Call(task, name, self.counts[task, name], self.counts[task])
        self.calls.append(call)
        if self.subjects is not None:
            self.subjects[call] = path_among(pid, info.arguments)
        program = self.programs[task]
        if not program.stack:
            program = self.programs[task] = program._replace(stack=info.stack)
        is_loaders = 0 <= info.instruction - program.loader < LOADER_SIZE
        depth = None if is_loaders else program.stack - info.stack
        self.places[call] = Place(program.name, name, depth)
        if self.fault and call[:3] == self.fault[:3]:
            self.fail(pid, call)

    def fail(self, pid, call):
        self.failed, self.failing = call, pid
        self.subject = path_among(pid, self.info.arguments)
        if self.code == KILL:
            self.is_watching, self.failing = False, None
            os.kill(pid, signal.SIGKILL)
            self.reaper.start()
        elif call.name != "close":  # which frees the descriptor, whatever it returns
            harmless = next(number for number, name in self.names.items() if name == "getppid")
            ptrace(POKE_USER, pid, NUMBER_REGISTER, harmless)


class Stepper:
    """Starts a command, and lets its first thread go on a system call at a time."""

    def __init__(self, user, *command, **options):
        self.process = user.start(*command, preexec_fn=lambda: ptrace(TRACE_ME, 0, 0, 0), **options)
        os.waitpid(self.process.pid, 0)
        ptrace(SET_OPTIONS, self.process.pid, 0, MARK_CALLS)

    def step(self, calls):
        """Returns how many it made, which is fewer if it has ended."""
        pid, stops, number = self.process.pid, 0, 0
        while stops < 2 * calls and self.process.returncode is None:  # into each, and out of it
            ptrace(TO_NEXT_CALL, pid, 0, number)
            status = os.waitpid(pid, 0)[1]
            if not os.WIFSTOPPED(status):
                self.process.returncode = os.waitstatus_to_exitcode(status)
            number = 0 if os.WSTOPSIG(status) == CALL_STOP else os.WSTOPSIG(status)
            stops += number == 0
        return stops // 2

    def substitute(self, name, *arguments):
        """Makes this call in place of the next, and gives its result or its error's negative."""
        pid, number = self.process.pid, {v: k for k, v in call_names().items()}[name]
        ptrace(TO_NEXT_CALL, pid, 0, 0)
        os.waitpid(pid, 0)
        for register, value in zip((NUMBER_REGISTER, *ARGUMENT_REGISTERS), (number, *arguments)):
            ptrace(POKE_USER, pid, register, value)
        ptrace(TO_NEXT_CALL, pid, 0, 0)
        os.waitpid(pid, 0)
        return ptrace(PEEK_USER, pid, RESULT_REGISTER, 0)

    def release(self):
        if self.process.returncode is None:
            ptrace(DETACH, self.process.pid, 0, 0)
