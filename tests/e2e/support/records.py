"""Reading a user's records, and a run that takes commands one at a time."""

import contextlib
import json
import os
import pty
import select

FETCH = "curl -s -o /dev/null -w '%{http_code}\\n' --max-time 50"


def state_of(user):
    return user.home / ".local/state/corral"


def record_files(user):
    return sorted(state_of(user).glob("projects/*/runs/*.jsonl"))


def logged(user, *words, **options):
    result = user.corral("log", "--json", *words, check=True, **options)
    return [json.loads(line) for line in result.stdout.splitlines()]


def of_type(lines, kind):
    return [line for line in lines if line["type"] == kind]


def read_until(fd, wanted):
    text = ""
    while wanted not in text:
        assert select.select([fd], [], [], 60)[0], f"{wanted!r} did not come after {text!r}"
        byte = os.read(fd, 1)
        assert byte, f"{wanted!r} did not come in {text!r}"
        text += byte.decode(errors="replace")
    return text


@contextlib.contextmanager
def on_terminal(user, *words):
    """Runs corral on a terminal. Gives the process and the user's end of the terminal."""
    keyboard, line = pty.openpty()
    try:
        yield user.start(user.corral_path, *words, stdin=line, stderr=line), keyboard
    finally:
        os.close(keyboard)
        os.close(line)


class LiveRun:
    """A confined shell."""

    def __init__(self, user, *flags, **options):
        self.process = user.start_confined("sh", flags=flags, **options)
        assert self.ask("echo ready") == "ready"
        self.id = logged(user, **options)[0]["id"]

    def send(self, script):
        self.process.stdin.write(script + "\n")
        self.process.stdin.flush()

    def reply(self):
        return read_until(self.process.stdout.fileno(), "\n").strip()

    def ask(self, script):
        self.send(script)
        return self.reply()

    def fetch(self, host):
        return self.ask(f"{FETCH} http://{host}/")

    def end(self):
        """Returns what is left of standard error."""
        return self.process.communicate("exit 0\n", 60)[1]
