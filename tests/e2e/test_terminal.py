"""The command's terminal, as a user sees it in tmux."""

import base64
import contextlib
import json
import os
import pty
import select
import signal
import termios
from pathlib import Path

import pytest
from support.agents import DUMMY_KEY
from support.messages_api import CLOSING_WORDS, MessagesApi
from support.tmux import PROMPT, Tmux
from support.user import PYTHON, wait_until

pytest_plugins = ["support.agents", "support.lab"]

RUN = "corral run --quiet --"
MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag}"


@pytest.fixture
def tmux(user):
    return Tmux(user)


def script(user, text, name="script.py"):
    user.write(
        name, f"#!{PYTHON}\nimport fcntl, os, select, signal, sys, termios, tty\n{text}", 0o755
    )
    return f"./{name}"


def gate(name):
    """Shell that waits, without reading the terminal, for the test to make a file."""
    return f"until test -e {name}; do sleep 0.02; done"


def start_inner_bash(tmux):
    tmux.type(f"{RUN} env PS1='in$ ' bash --norc")
    tmux.expect_prompt("in$")


def corral_pid(tmux):
    shell = tmux.show("#{pane_pid}")
    return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())


@pytest.mark.core
def test_bash_has_its_own_terminal_with_job_control(anyone):
    tmux = Tmux(anyone)
    tmux.run("stat -Lc %d /dev/stdin >outer")
    start_inner_bash(tmux)
    assert tmux.run("stat -Lc %d /dev/stdin >inner && echo by-$((1+1)) >/dev/tty") == 0
    tmux.expect_line("by-2")
    assert tmux.run("echo reopened >/dev/stdout && test -w $(tty)") == 0
    assert (anyone.project / "inner").read_text() != (anyone.project / "outer").read_text()
    tmux.type("sh -c 'echo going-$((1+1)); exec sleep 100'")
    tmux.expect_line("going-2")
    tmux.press("C-z")
    tmux.expect("Stopped")
    tmux.wait(lambda: tmux.lines()[-1].endswith("in$"))  # the echo of ^Z can come this late
    tmux.type("exec sh -c 'exit 7'")
    tmux.expect_prompt()
    assert tmux.run("(exit $?)") == 7


def test_vim_edits_suspends_and_returns(user, tmux):
    tmux.type(f"{RUN} vim -u NONE -i NONE -N note")
    tmux.expect("[New]")
    tmux.press("i", "héllo", "Escape")
    tmux.expect_line("héllo")
    tmux.press("C-z")
    tmux.expect("Stopped")
    assert tmux.show("#{alternate_on}") == "0"
    tmux.type("fg")
    tmux.expect_line("héllo")
    tmux.type(":wq")
    tmux.expect_prompt()
    assert (user.project / "note").read_text() == "héllo\n"


@pytest.mark.slow
def test_claude_code_runs_its_interactive_screen(user, lab, install_agents):
    install_agents(user, "claude")
    MessagesApi().serve(lab)
    settings = {
        "hasCompletedOnboarding": True,
        # The end of the placeholder that stands for the key.
        "customApiKeyResponses": {"approved": ["er-ANTHROPIC_API_KEY"]},
        "projects": {str(user.project): {"hasTrustDialogAccepted": True}},
    }
    user.confined_sh(
        "cat >~/.claude.json", input=json.dumps(settings), flags=["--agent", "claude"], check=True
    )
    tmux = Tmux(user, env={"ANTHROPIC_API_KEY": DUMMY_KEY})
    usual = tmux.show(MODES)
    tmux.run("stty -g >before")
    tmux.type("corral run -- claude")
    tmux.expect_line("─" * 120)
    tmux.press("-l", "say something")
    tmux.expect("say something")
    tmux.press("Enter")
    tmux.expect(CLOSING_WORDS)
    tmux.command("resize-window", "-x", "90", "-y", "30")
    tmux.expect_line("─" * 90)
    tmux.press("C-z")
    tmux.expect("Stopped")
    tmux.type("clear; fg")
    tmux.expect_line("─" * 90)
    tmux.press("C-c")
    tmux.expect("again to exit")
    tmux.press("C-c")
    tmux.expect_prompt()
    assert tmux.show(MODES) == usual
    assert tmux.run("stty -g | cmp - before") == 0


def test_resizing_reaches_the_command(user, tmux):
    program = script(
        user,
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])\n"
        "while True:\n"
        "    print('size', *os.get_terminal_size())\n"
        "    signal.sigwait([signal.SIGWINCH])\n",
    )
    tmux.type(f"{RUN} {program}")
    tmux.expect_line("size 120 40")
    tmux.command("resize-window", "-x", "90", "-y", "30")
    tmux.expect_line("size 90 30")


@pytest.mark.parametrize("setup", ["pass", "tty.setcbreak(0)"])
def test_ctrl_c_reaches_the_handler_once(user, tmux, setup):
    program = script(
        user,
        f"{setup}\ncaught = []\n"
        "signal.signal(signal.SIGINT, lambda *_: caught.append(os.write(1, b'caught\\n')))\n"
        "print('ready')\nsys.stdin.readline()\nprint('count', len(caught))\n",
    )
    tmux.type(f"{RUN} {program}")
    tmux.expect_line("ready")
    tmux.press("C-c")
    tmux.expect("caught")
    tmux.press("Enter")
    tmux.expect_line("count 1")


@pytest.mark.parametrize("setup", ["true", "stty -echoctl"])
@pytest.mark.parametrize("rest", ["", "| cat"])
def test_ctrl_z_stops_the_job_and_fg_continues_it(tmux, setup, rest):
    tmux.type(f"{RUN} sh -c '{setup}; echo ready >&2; read line; echo got-$line' {rest}")
    tmux.expect_line("ready")
    tmux.press("C-z")
    tmux.expect("Stopped")
    assert tmux.run("stty -a | grep -q ' icanon'") == 0
    tmux.type("fg")
    tmux.type("this")
    tmux.expect_line("got-this")


def test_lines_are_echoed_once_and_ctrl_d_ends_them(tmux):
    tmux.type(f"{RUN} sh -c 'echo ready; tr a-z A-Z; echo over'")
    tmux.expect_line("ready")
    tmux.type("first")
    tmux.expect_line("FIRST")
    tmux.press("C-d")
    tmux.expect_prompt()
    assert tmux.lines()[1:] == ["ready", "first", "FIRST", "over", PROMPT]


@pytest.mark.parametrize(
    "wait",
    [
        "select.select([0], [], [])",
        "waits = select.poll(); waits.register(0, select.POLLIN); waits.poll()",
        "waits = select.epoll(); waits.register(tty := open('/dev/tty'), 1); waits.poll()",
    ],
    ids=["select", "poll", "epoll"],
)
def test_a_command_that_polls_gets_its_line(user, tmux, wait):
    program = script(user, f"print('ready')\n{wait}\nprint('got', input())")
    tmux.type(f"{RUN} {program}")
    tmux.expect_line("ready")
    tmux.type("this")
    tmux.expect_line("got this")


def test_an_empty_line_reaches_a_command_that_never_waits(tmux):
    tmux.type(f"{RUN} bash -c 'echo ready; until read -t 0; do sleep 0.02; done; echo over'")
    tmux.expect_line("ready")
    tmux.press("Enter")
    tmux.expect_line("over")


def test_a_password_is_not_echoed(user, tmux):
    program = script(user, "import getpass\nprint('length', len(getpass.getpass('Word? ')))")
    tmux.type(f"{RUN} {program} </dev/null | cat")
    tmux.expect_line("Word?")
    tmux.type("hunter2")
    tmux.expect("length 7")
    assert "hunter2" not in tmux.screen()


def test_colours_titles_and_paste_work(user, tmux):
    program = script(
        user,
        "tty.setraw(0)\n"
        "os.write(1, '\\033]2;tïtle\\a\\033[?2004h\\033[31mready\\033[m\\r\\n'.encode())\n"
        "keys = b''\n"
        "while not keys.endswith(b'201~'): keys += os.read(0, 4096)\n"
        "open('keys', 'wb').write(keys)\n",
    )
    tmux.type(f"{RUN} {program}")
    tmux.expect_line("ready")
    assert "\033[31mready" in tmux.screen("-e")
    assert tmux.show("#{pane_title}") == "tïtle"
    text = "pâste " * 20000
    tmux.command("load-buffer", user.write("pasted", text))
    tmux.command("paste-buffer", "-p")
    tmux.expect_prompt()
    assert (user.project / "keys").read_text() == f"\033[200~{text}\033[201~"


def test_a_pager_inside_reads_keys_while_its_input_is_a_pipe(tmux):
    tmux.type(f"seq 500 | {RUN} less")
    tmux.expect_line("39")
    tmux.press("G")
    tmux.expect_line("500")
    tmux.press("q")
    tmux.expect_prompt()


def test_a_pager_outside_keeps_its_keys(user, tmux):
    tmux.run("stty -g >before")
    tmux.type(f"{RUN} sh -c 'seq 500; {gate('go')}' | less")
    tmux.expect_line("39")
    for page in (2, 3, 4):
        tmux.press("Space")
        tmux.expect_line(str(39 * page))
    user.write("go")
    tmux.press("q")
    tmux.expect_prompt()
    assert tmux.run("stty -g | cmp - before") == 0


def test_a_background_job_leaves_the_keys_alone_until_fg(user, tmux):
    tmux.type(f"set -b; {RUN} sh -c 'echo; echo ready; {gate('go')}; read a; echo got-$a' &")
    tmux.expect_line("ready")
    assert tmux.run("jobs | grep -q Running") == 0
    user.write("go")
    tmux.expect("Stopped")
    tmux.type("fg")
    tmux.type("this")
    tmux.expect_line("got-this")


def test_an_editor_started_in_the_background_waits_for_fg(tmux):
    tmux.type(f"set -b; {RUN} vim -u NONE -i NONE -N note &")
    tmux.expect("Stopped")
    assert tmux.show("#{alternate_on}") == "0"
    tmux.type("fg")
    tmux.wait(lambda: tmux.show("#{alternate_on}") == "1")
    tmux.press("i", "typed", "Escape")
    tmux.expect_line("typed")
    tmux.type(":q!")
    tmux.expect_prompt()


def test_typing_ahead_goes_to_whoever_reads(user, tmux):
    tmux.type(f"echo ready; {gate('go')}; {RUN} sh -c 'read a; echo got-$a'")
    tmux.expect_line("ready")
    tmux.type("this\recho shell-$((1+1))")
    tmux.expect_line("this")
    user.write("go")
    tmux.expect_line("got-this")
    tmux.expect_line("shell-2")


def test_typing_during_a_long_command_is_kept_for_the_shell(tmux):
    tmux.type(f"{RUN} sh -c 'echo ready; sleep 0.5'")
    tmux.expect_line("ready")
    tmux.type("echo shell-$((1+1))")
    tmux.expect_line("shell-2")


@pytest.mark.parametrize("ending", ["exit", "crash", "terminate"])
def test_the_terminal_is_restored(user, tmux, ending):
    program = script(
        user,
        "tty.setraw(0)\n"
        "os.write(1, b'\\033[?1049h\\033[?25l\\033[?1000h\\033[?1hready')\n"
        "if os.read(0, 1) == b'c': os.kill(os.getpid(), 9)\n",
    )
    usual = tmux.show(MODES)
    # dash, unlike bash, does not mend the terminal after a command that was killed.
    tmux.type("PS1='dash$ ' exec dash")
    tmux.expect_prompt("dash$")
    tmux.run("stty -g >before")
    tmux.type(f"{RUN} {program}")
    tmux.wait(lambda: tmux.show(MODES) == "1 0 1 1")
    if ending == "terminate":
        os.kill(corral_pid(tmux), signal.SIGTERM)
    else:
        tmux.press(ending[0])
    tmux.expect_prompt("dash$")
    assert tmux.show(MODES) == usual
    assert tmux.run("stty -g | cmp - before") == 0


@pytest.mark.core
def test_the_command_cannot_type_into_the_users_shell(anyone):
    program = script(
        anyone,
        "for byte in b'touch typed\\n':\n    fcntl.ioctl(0, termios.TIOCSTI, bytes([byte]))\n",
    )
    tmux, typed = Tmux(anyone), anyone.project / "typed"
    if tmux.run(program) != 0:
        pytest.skip("this kernel refuses TIOCSTI to this user even unconfined")
    tmux.wait(typed.exists)
    typed.unlink()
    assert tmux.run(f"{RUN} {program}") in (0, 1)  # it ran, whether or not the call was refused
    tmux.run("true")
    assert not typed.exists()


@pytest.mark.parametrize("start", ["\033]52", "\033]052", "\033\177]52", "\033]2;x\033]52"])
def test_the_command_cannot_set_the_clipboard(user, tmux, start):
    user.write("sequence", f"{start};c;{base64.b64encode(b'planted').decode()}\a")
    for line in ("cat sequence", "sh -c 'cat sequence >/dev/tty' >/dev/null"):
        assert tmux.run(f"{RUN} {line}") == 0
    assert tmux.command("list-buffers") == ""
    tmux.run("cat sequence")
    assert tmux.command("show-buffer") == "planted"


def test_queries_are_answered(user, tmux):
    program = script(
        user,
        "tty.setcbreak(0)\nos.write(1, b'\\033[7;9H\\033[6n')\nprint(os.read(0, 99))",
    )
    tmux.run(f"{RUN} {program}")
    assert r"b'\x1b[7;9R'" in tmux.screen()


def test_no_reply_is_left_for_the_shell(user, tmux):
    user.write("queries", "\033[5n" + "\033[6n\033[c" * 100)
    collect = script(
        user,
        "tty.setraw(0, termios.TCSANOW)\nos.write(1, b'\\033[>c')\nkeys = b''\n"
        "while b'[>' not in keys: keys += os.read(0, 4096)\n"
        "open('left', 'wb').write(keys.split(b'\\033[>')[0])\n",
    )
    tmux.run(f"stty -echo; cat queries; {collect}; stty sane")
    assert b"R" in (user.project / "left").read_bytes()
    tmux.run(f"clear; {RUN} cat queries; {collect}; stty sane")
    assert (user.project / "left").read_bytes() == b""


class BareTerminal:
    """A pty with nothing but the test behind it, which sees every byte and answers nothing."""

    def __init__(self, user, *command):
        self.master, self.slave = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = user.start("setsid", "--ctty", *command, start_new_session=False, **streams)
        self.seen = b""

    def read_until(self, text):
        while text not in self.seen:
            assert select.select([self.master], [], [], 60)[0], self.seen
            self.seen += os.read(self.master, 65536)
        return self.seen

    def close(self):
        for name in ("master", "slave"):
            with contextlib.suppress(KeyError):
                os.close(vars(self).pop(name))


@pytest.fixture
def bare(user):
    terminals = []

    def start(shell_script, flags=(), confined=True):
        prefix = [user.corral_path, "run", "--quiet", *flags, "--"] if confined else []
        terminals.append(BareTerminal(user, *prefix, "sh", "-c", shell_script))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


def test_clipboard_and_title_queries_never_reach_the_terminal(user, bare):
    queries = b"\033]52;c;?\a\033[21t\033P$qm\033\\"
    user.write("queries", b"one\n" + queries + b"two\n")
    assert queries in bare("cat queries", confined=False).read_until(b"two\r\n")
    assert bare("cat queries").read_until(b"two\r\n") == b"one\r\ntwo\r\n"


def test_a_terminal_that_never_answers_does_not_hold_up_the_exit(bare):
    terminal = bare(r"printf '\033[6n'")
    assert terminal.process.wait(60) == 0
    assert termios.tcgetattr(terminal.slave)[3] & termios.ICANON


def test_a_hang_up_ends_the_command(user, bare):
    terminal = bare("trap 'touch hung-up; exit 3' HUP; echo ready; while :; do sleep 0.02; done")
    terminal.read_until(b"ready")
    terminal.close()
    assert terminal.process.wait(60) == 3
    assert (user.project / "hung-up").exists()


def test_a_stalled_terminal_does_not_stall_signals(user, bare):
    terminal = bare("trap 'touch told; exit' TERM; yes & wait")
    wait_until(lambda: not select.select([], [terminal.slave], [], 0)[1])
    terminal.process.terminate()
    wait_until((user.project / "told").exists)
    wait_until(lambda: terminal.process.terminate() or terminal.process.poll() is not None)


def test_killing_corral_leaves_a_plain_commands_terminal_as_it_was(bare):
    terminal = bare("echo ready; sleep 100")
    terminal.read_until(b"ready")
    terminal.process.kill()
    terminal.process.wait()
    assert termios.tcgetattr(terminal.slave)[3] & termios.ICANON


def test_leaving_a_detached_run_leaves_no_reply_for_the_shell(user):
    asks = r"stty -echo; echo ready; read go; printf '\033[6nasked'; sleep 600"
    run = user.confined("sh", "-c", asks, flags=["--detach"], check=True).stdout.strip()
    then_read = f"stty raw -echo; {user.corral_path} attach; echo left; head -c 4; echo end"
    terminal = BareTerminal(user, "sh", "-c", then_read)
    try:
        terminal.read_until(b"ready")
        os.write(terminal.master, b"\r")
        terminal.read_until(b"\033[6nasked")
        os.write(terminal.master, b"\034")
        terminal.read_until(b"\033[5n")
        os.write(terminal.master, b"\033[1;1R\033[0nmine")
        assert terminal.read_until(b"end\n").endswith(b"left\nmineend\n")
    finally:
        terminal.close()
        user.corral("stop", run)
