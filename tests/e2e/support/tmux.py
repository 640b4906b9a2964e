"""A user's shell in a real terminal emulator."""

import shlex
import time

from support.tools import require
from support.user import wait_until

PROMPT = "host$"


class Tmux:
    def __init__(self, user, env=None):
        require("tmux")
        self.user = user
        self.socket = user.folder / "tmux"
        self.finished = 0
        path = f"{user.corral_path.parent}:{user.env['PATH']}"
        self.env = {"PATH": path, "SHELL": "/bin/bash", **(env or {})}
        settings = user.write(
            user.folder / "tmux.conf",
            "set -g set-clipboard on\nset -g status off\nset -g default-terminal screen-256color\n",
        )
        self.server = user.start("tmux", "-S", self.socket, "-f", settings, "-D", env=self.env)
        wait_until(self.socket.exists)
        shell = ["env", f"PS1={PROMPT} ", "HISTFILE=", "bash", "--norc"]
        self.command("new-session", "-d", "-x", "120", "-y", "40", *shell)
        self.expect_prompt()

    def command(self, *words):
        process = self.user.start("tmux", "-S", self.socket, *words, env=self.env)
        out, err = process.communicate(timeout=60)
        assert process.returncode == 0, err
        return out

    def screen(self, *flags):
        return self.command("capture-pane", "-p", "-J", *flags)

    def lines(self):
        return [line.rstrip() for line in self.screen().splitlines() if line.strip()]

    def show(self, template):
        return self.command("display-message", "-p", template).strip()

    def press(self, *keys):
        self.command("send-keys", *keys)

    def press_until(self, keys, condition, tries=20):
        """For a program that drops the keys which come while it is still drawing itself."""
        for _ in range(tries):
            self.press(*keys)
            deadline = time.monotonic() + 8
            while time.monotonic() < deadline:
                if condition(self.screen()):
                    return
                time.sleep(0.2)
        raise AssertionError(f"{keys} had no effect\n{self.screen()}")

    def type(self, line):
        self.command("send-keys", "-l", line + "\r")

    def start(self, *command):
        self.type(shlex.join(str(word) for word in command))

    def wait(self, condition):
        return wait_until(condition, self.screen)

    def expect(self, text):
        self.wait(lambda: text in self.screen())

    def expect_line(self, line):
        self.wait(lambda: line in self.lines())

    def expect_prompt(self, prompt=PROMPT):
        self.wait(lambda: self.lines()[-1:] == [prompt])

    def run(self, line):
        """Types a line and waits for its end. Returns its exit status."""
        self.finished += 1
        mark = f"end{self.finished}="
        self.type(f"{line}; echo end$(({self.finished}))=$?.")
        self.wait(lambda: mark in self.screen())
        return int(self.screen().split(mark)[1].split(".")[0])
