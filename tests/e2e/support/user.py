"""A user with a scratch home and project, who runs commands with and without corral."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
PYTHON = "/usr/bin/python3"
SANITIZER_REPORT = re.compile(r"(Address|UndefinedBehavior)Sanitizer:")


class User:
    def __init__(self, folder, uid, gid, corral):
        self.uid, self.gid = uid, gid
        self.folder = folder  # outside the home and the project
        self.home = folder / "home"
        self.project = self.home / "project"
        self.corral_path = corral
        self.testing_path = corral.parents[1] / "testing/bin/corral"
        self.env = {"HOME": str(self.home), "PATH": SYSTEM_PATH, "TERM": "xterm", "LANG": "C.UTF-8"}
        self.started = []
        self.own(folder)
        self.mkdir(self.project)

    def own(self, path):
        os.chown(path, self.uid, self.gid, follow_symlinks=False)
        return path

    def mkdir(self, path):
        path = self.project / path
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir()
            self.own(path)
        return path

    def write(self, path, content="", mode=0o644):
        """A relative path starts at the project."""
        path = self.project / path
        self.mkdir(path.parent)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return self.own(path)

    def link(self, path, target):
        path = self.project / path
        self.mkdir(path.parent)
        path.symlink_to(target)
        return self.own(path)

    def start(self, *command, cwd=None, env=None, **options):
        """Starts a command on the host. It is killed when the test ends."""
        if os.geteuid() != self.uid:
            options = {"user": self.uid, "group": self.gid, "extra_groups": [], **options}
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        options.setdefault("text", True)
        options.setdefault("start_new_session", True)
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd or self.project,
            env={**self.env, **(env or {})},
            **options,
        )
        self.started.append(process)
        return process

    def run(self, *command, input=None, timeout=60, check=False, **options):
        """Runs a command on the host, unconfined."""
        process = self.start(*command, **options)
        out, err = process.communicate(input, timeout)
        print(f"$ {process.args} -> {process.returncode}\n{err!s:.4000}", file=sys.stderr)
        assert not (os.environ.get("CORRAL_SANITIZED") and SANITIZER_REPORT.search(str(err))), err
        result = subprocess.CompletedProcess(process.args, process.returncode, out, err)
        if check:
            result.check_returncode()
        return result

    def sh(self, script, **options):
        return self.run("sh", "-ec", script, **options)

    def corral(self, *words, **options):
        return self.run(self.corral_path, *words, **options)

    def confined(self, *command, flags=(), **options):
        return self.corral("run", *flags, "--", *command, **options)

    def confined_sh(self, script, **options):
        return self.confined("sh", "-ec", script, **options)

    def start_confined(self, *command, flags=(), **options):
        return self.start(self.corral_path, "run", *flags, "--", *command, **options)

    def drop(self, layers):
        """From now on, uses the test-only binary with these layers left out."""
        if os.environ.get("CORRAL_PACKAGED"):
            pytest.skip("a package has no test-only binary")
        self.corral_path = self.testing_path
        self.env["CORRAL_TEST_DROP"] = layers

    def only_unconfined(self, script, **options):
        """The script must start and then fail in the sandbox, and succeed outside it."""
        inside = self.confined_sh("echo started; " + script, **options)
        assert inside.stdout.startswith("started") and inside.returncode != 0, inside
        options.pop("flags", None)
        self.sh(script, check=True, **options)
        return inside

    def stop_all(self):
        for process in self.started:
            process.kill()
            process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                if stream and not stream.closed:
                    try:
                        stream.close()
                    except BrokenPipeError:
                        pass


def wait_until(condition, describe=lambda: "", seconds=60):
    """Returns the condition's first true value. `describe` says what there was instead."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"it never happened\n{describe()}"
        time.sleep(0.02)
    return result


def ask(shell, line):
    """Runs a line in a started `sh`, and returns its exit status."""
    shell.stdin.write(f"({line}) >&2; echo $?\n")
    shell.stdin.flush()
    return int(shell.stdout.readline())


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))
