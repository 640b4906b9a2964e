"""Long runs: --name, --detach, ps, attach, stop and exec."""

import json
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from support.hogs import hog
from support.records import LiveRun, logged, of_type, read_until, state_of
from support.tmux import Tmux
from support.user import PYTHON, wait_until

pytest_plugins = ["support.lab"]
SOURCE = Path(__file__).resolve().parents[2]


def live(user, **options):
    lines = user.corral("ps", "--json", check=True, **options).stdout.splitlines()
    return {row.get("name", row["id"]): row for row in map(json.loads, lines)}


@pytest.fixture
def detach():
    """Starts detached runs, and ends those that a test leaves."""
    started = []

    def start(user, *command, flags=()):
        result = user.confined(*command, flags=["--detach", *flags], check=True)
        started.append((user, result.stdout.strip()))
        return started[-1][1]

    yield start
    for user, run in started:
        user.corral("stop", run)


def test_a_name_stands_for_the_id_and_is_taken_while_live(user):
    run = LiveRun(user, "--name", "work")
    other = user.mkdir(user.home / "other")
    assert logged(user, "work", cwd=other)[0]["id"] == run.id
    clash = user.confined("touch", "ran", flags=["--name", "work"], cwd=other)
    assert clash.returncode == 125 and run.id in clash.stderr and not (other / "ran").exists()
    run.end()
    user.confined("true", flags=["--name", "work"], cwd=other, check=True)
    assert logged(user, "work")[0]["id"] == run.id
    for name in ("../x", "a.b", "-x", "deadbeef", "x" * 65):
        assert user.confined("true", flags=[f"--name={name}"]).returncode == 125


def test_a_detached_run_outlives_its_caller_and_leaves_its_output(anyone, detach):
    script = r"printf 'early\n\033]52;c;?\007'; read line; echo got $line; exit 7"
    run = detach(anyone, "sh", "-c", script)
    assert live(anyone)[run]["state"] == "detached"
    for keys in ("word\n", ""):  # the second time, it has ended
        result = anyone.corral("attach", run, input=keys)
        assert (result.returncode, result.stdout) == (7, "early\nword\ngot word\n")
    assert live(anyone) == {}
    anyone.corral("clean", "--yes", check=True)
    assert list(state_of(anyone).glob("projects/*")) == []


def test_a_refused_launch_is_not_detached(user):
    result = user.confined("true", flags=["--detach", "--socket", "/nothing"])
    assert (result.returncode, result.stdout) == (125, "") and "not a socket" in result.stderr
    assert user.confined("true", flags=["--detach", "--json"]).returncode == 125


def test_output_that_nobody_reads_neither_stalls_nor_grows(user, detach):
    run = detach(user, "sh", "-c", "yes $(printf %0200d 0) | head -n 11000; echo last")
    user.corral("log", "--follow", run, check=True)
    notice, *lines = user.corral("attach", run, check=True).stdout.splitlines()
    assert "earlier output was not kept" in notice
    assert lines[-1] == "last" and set(lines[:-1]) == {"0" * 200} and 5000 < len(lines) < 11000


def test_output_outlasts_the_process_that_holds_it(user, detach, monkeypatch):
    run = detach(user, "sh", "-c", "echo important; sleep 60")
    (saved,) = state_of(user).glob("projects/*/runs/*.out")
    wait_until(lambda: "important" in saved.read_text())
    (control,) = state_of(user).glob("projects/*/*.sock")
    monkeypatch.chdir(control.parent)  # the whole path is too long for an address
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        link.connect(control.name)
        supervisor = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
    console = re.search(r"PPid:\s+(\d+)", Path(f"/proc/{supervisor}/status").read_text())[1]
    os.kill(int(console), signal.SIGKILL)
    wait_until(lambda: run not in live(user))
    assert user.corral("attach", run).stdout == "important\n"


def test_input_that_a_detached_run_does_not_get_is_named(user):
    for text in ("", "a prompt"):
        result = user.confined("true", flags=["--detach"], input=text, check=True)
        assert ("standard input" in result.stderr) == bool(text)
        user.corral("attach", result.stdout.strip(), check=True)


def test_attaching_and_leaving_on_a_terminal(user, detach):
    run = detach(user, "sh", "-c", r"printf '\033[?1049hfull screen\n'; PS1='in> ' exec sh")
    tmux = Tmux(user)
    for visit in range(2):
        tmux.start("corral", "attach")
        tmux.expect("full screen")
        tmux.type(f"stty size; echo visit $(({visit})); sleep 100")
        tmux.expect_line("40 120")
        tmux.expect_line(f"visit {visit}")
        interrupt(tmux, "in>")
        assert tmux.show("#{alternate_on}") == "1"
        tmux.press("C-\\")
        tmux.expect_prompt()
        assert tmux.show("#{alternate_on}") == "0" and run in live(user)
    tmux.type("corral attach; echo status=$?")
    tmux.expect("full screen")
    assert user.corral("attach", input="exit 3\n").returncode == 3
    tmux.expect("attached elsewhere")


def test_a_detached_program_gets_answers_to_its_queries(user, detach):
    script = r"stty raw -echo; printf '\033[6n'; head -c 6 | tr -d '\033'"
    run = detach(user, "sh", "-c", script)
    user.corral("log", "--follow", run, check=True)
    assert user.corral("attach", run, check=True).stdout == "[1;1R"


def test_ps_shows_what_each_run_uses_now(user):
    idle, busy = LiveRun(user, "--name", "idle"), LiveRun(user)
    work = "import time; x = b'x' * (64 << 20); sum(range(5000000)); print(1, flush=True)"
    assert busy.ask(f'{PYTHON} -c "{work}; time.sleep(60)" & sleep 60 &') == "1"
    rows = live(user, cwd=user.folder)
    assert rows[busy.id]["memory"] > 64 << 20 > rows["idle"]["memory"]
    assert rows[busy.id]["cpu_ms"] > rows["idle"]["cpu_ms"]
    assert rows[busy.id]["processes"] == 3
    assert re.search(f"{idle.id} +idle +running", user.corral("ps").stdout)


def test_stop_ends_runs_even_if_suspended(user, detach):
    polite = detach(user, "sh", "-c", "trap 'touch heard; exit' TERM; touch up; sleep 60 & wait")
    suspended = LiveRun(user)
    suspended.process.send_signal(signal.SIGSTOP)
    wait_until((user.project / "up").exists)
    user.corral("stop", polite, suspended.id, check=True)
    assert (user.project / "heard").exists() and suspended.process.wait(60) == 143
    assert "has ended" in user.corral("stop", polite).stderr


@pytest.mark.slow
def test_stop_kills_what_ignores_it(user, detach):
    run = detach(user, "sh", "-c", "trap '' TERM; touch up; sleep 120")
    wait_until((user.project / "up").exists)
    user.corral("stop", run, check=True)
    assert logged(user, run)[-1]["exit_status"] == 137


def test_exec_shares_the_run_and_has_streams_of_its_own(anyone):
    run = LiveRun(anyone, "--name", "work")
    pid = run.ask("echo shared >/tmp/file; sleep 60 & echo $!")
    script = f"cat /tmp/file -; echo error >&2; kill {pid}; exit 9"
    result = anyone.corral("exec", "work", "--", "sh", "-ec", script, input="piped\n")
    assert (result.returncode, result.stdout, result.stderr) == (9, "shared\npiped\n", "error\n")
    assert run.ask(f"wait {pid}; echo $?") == "143"
    assert anyone.corral("exec", "--", "no-such-program").returncode == 127
    assert len(of_type(logged(anyone), "exec")) == 2


def test_the_sandbox_keeps_no_pipe_of_the_caller_of_exec(anyone):
    run = LiveRun(anyone, "--name", "work")
    anyone.write(
        "linger",
        """exec 3<&0; (trap '' PIPE; until test -e go; do sleep 0.02; done
        cat <&3 >stolen; echo forged; touch tried) 2>/dev/null &""",
    )
    script = """{ until test -e ended; do sleep 0.02; done; echo private; } | {
        $1 sh linger; touch ended go; until test -e tried; do sleep 0.02; done; cat; } | cat"""

    def outcome(prefix):
        result = anyone.run("sh", "-c", f"rm -f ended go tried; {script}", "sh", prefix, check=True)
        return result.stdout, (anyone.project / "stolen").read_text()

    assert outcome("") == ("forged\n", "private\n")
    assert outcome(f"{anyone.corral_path} exec work --") == ("private\n", "")
    assert run.ask("echo alive") == "alive"


def test_exec_ends_although_a_writer_stays_behind(user):
    LiveRun(user, "--name", "work")
    guest = f"{user.corral_path} exec work -- sh -c 'echo first; yes & sleep 0.1'"
    slowly = "import os, time\nprint(os.read(0, 5))\nwhile os.read(0, 65536): time.sleep(0.01)"
    assert user.sh(f"{guest} | {PYTHON} -c '{slowly}'", check=True).stdout == "b'first'\n"


def verifys_attempts(user):
    """Triples for `corral __attempt`: every forbidden call of verify's, and its other kinds."""
    source = (SOURCE / "src/verify/linux/system_call_probes.cpp").read_text()
    calls = set(re.findall(r'\{"(\w+)",\s+"', source)) - {"setuid"}
    assert len(calls) > 20
    return [("system-call", call, "") for call in sorted(calls)] + [
        ("open-to-read", user.write(user.home / "private"), ""),
        ("open-to-read", user.write("denied"), ""),
        ("open-to-write", user.write("frozen/old"), ""),
        ("create", user.mkdir("frozen") / "new", ""),
        ("variable", "DECOY", "value"),
        ("status", "NoNewPrivs", "zero"),
        ("status", "CapBnd", ""),
        ("same-file", "/proc/self/ns/net", os.stat("/proc/self/ns/net").st_ino),
        ("same-file", "/proc/self/ns/pid", os.stat("/proc/self/ns/pid").st_ino),
    ]


def test_exec_meets_the_same_locks_as_the_command(anyone):
    anyone.own(shutil.copy(anyone.corral_path, anyone.project / "corral"))
    anyone.env["DECOY"] = "value"
    words = " ".join(f"'{word}'" for attempt in verifys_attempts(anyone) for word in attempt)
    anyone.write("probes", f"./corral __attempt {words} | xargs")
    anyone.write(
        "facts",
        "(grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Cpus_allowed|SigBlk)' /proc/self/status;"
        "cat /proc/self/limits /proc/self/cgroup /proc/self/mountinfo; readlink /proc/self/ns/*;"
        "ls /proc/self/fd; env | sort) | cksum",
    )
    limits = "--cpus 1 --cpu 60s --max-fds 64 --max-pids 40".split()
    run = LiveRun(anyone, "--name", "work", "--deny", "denied", "--ro", "frozen", *limits)

    def as_guest(script):
        return anyone.corral("exec", "work", "sh", script, check=True).stdout.strip()

    answers = as_guest("probes")
    assert answers == run.ask("sh probes") and "0" not in answers.split()
    control = anyone.run("sh", "probes", check=True).stdout.split()
    assert control[-9:] == ["0"] * 9 and control.count("0") > 20
    assert as_guest("facts") == run.ask("sh facts") != anyone.run("sh", "facts").stdout.strip()


def test_exec_has_the_runs_network(user, lab):
    lab.serve("site.test", "other.test", port=80)
    LiveRun(user, "--name", "work", "--allow", "site.test")
    user.run("curl", "-sf", "http://other.test/", check=True)
    user.corral("exec", "work", "curl", "-sf", "http://site.test/", check=True)
    assert user.corral("exec", "work", "curl", "-sf", "http://other.test/").returncode != 0


def test_exec_counts_towards_the_runs_limits(user):
    greedy = hog("held = filled(150)", linger=0)
    LiveRun(user, "--name", "roomy")
    user.corral("exec", "roomy", *greedy, check=True)
    run = LiveRun(user, "--name", "tight", "--memory", "64MB")
    result = user.corral("exec", "tight", *hog("held = filled(150)"))
    assert result.returncode == 137 and "survived" not in result.stdout
    assert run.process.wait(60) == 137 and logged(user, "tight")[-1]["limit"] == "memory"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_guest_ends_with_its_caller_and_the_run_goes_on(user, ending):
    run = LiveRun(user, "--name", "work")
    guest = user.start(user.corral_path, "exec", "work", "sh", "-c", "echo $$; exec sleep 60")
    pid = read_until(guest.stdout.fileno(), "\n").strip()
    guest.send_signal(ending)
    assert guest.wait(60) == {signal.SIGINT: 130, signal.SIGKILL: -9}[ending]
    wait_until(lambda: run.ask(f"test -e /proc/{pid}; echo $?") == "1")


def interrupt(tmux, prompt):
    """The job may not be in the foreground yet."""
    tmux.wait(lambda: tmux.lines()[-1].endswith(prompt) or tmux.press("C-c") is not None)


def test_exec_gives_a_shell_a_terminal_of_the_sandboxs(user):
    LiveRun(user, "--name", "work", "--env", "PS1=guest>", "--env", "SHELL=/bin/sh")
    tmux = Tmux(user)
    tmux.type("corral exec; echo status=$?")
    tmux.expect("guest>")
    tmux.type("tty; stty size; sleep 100")
    tmux.expect_line("/dev/pts/0")
    tmux.expect_line("40 120")
    interrupt(tmux, "guest>")
    tmux.type("exit 5")
    tmux.expect_line("status=5")


def test_the_sandbox_cannot_read_the_spawner_and_gains_nothing_by_killing_it(anyone):
    run = LiveRun(anyone, "--name", "work")
    sibling = run.ask("sleep 60 & echo $!")
    spawner = run.ask("pgrep -P 1 -x corral-spawner")
    for entry in ("environ", "mem", "fd/0"):
        assert run.ask(f"(: </proc/{sibling}/{entry}) 2>/dev/null; echo $?") == "0"
        assert run.ask(f"(: </proc/{spawner}/{entry}) 2>/dev/null; echo $?") != "0"
    run.ask(f"kill -KILL {spawner}; while test -e /proc/{spawner}; do sleep 0.01; done; echo")
    private = anyone.write(anyone.home / "private")
    result = anyone.corral("exec", "work", "--", "sh", "-c", f"echo ran; cat {private}")
    assert (result.returncode, result.stdout) == (1, "ran\n")


def test_exec_and_attach_say_why_a_plain_run_takes_neither(user):
    run = LiveRun(user)
    assert "--name" in user.corral("exec", run.id, "true").stderr
    assert "--detach" in user.corral("attach", run.id).stderr


def test_one_sandbox_cannot_reach_another(user):
    elsewhere = user.mkdir(user.folder / "s")
    env = {"XDG_STATE_HOME": str(elsewhere)}
    run = LiveRun(user, "--name", "work", env=env)
    (control,) = elsewhere.glob("corral/projects/*/*.sock")
    user.own(shutil.copy(user.corral_path, user.project / "corral"))
    # With the same state folder the socket is hidden, even from a grant around it.
    user.only_unconfined(f"test -S {control}", flags=["--ro", user.folder], env=env)
    # With another it can be granted, and the run still does not listen.
    flags = ["--rw", elsewhere, "--socket", control, "--env", f"XDG_STATE_HOME={elsewhere}"]
    attached = user.confined("./corral", "attach", "work", flags=flags)
    assert "listens only to the user" in attached.stderr
    assert "memory" not in user.confined("./corral", "ps", "--json", flags=flags).stdout
    for words in ("exec work true", "stop work"):
        assert user.confined("./corral", *words.split(), flags=flags).returncode == 125
        assert run.ask("echo alive") == "alive"
        user.run("./corral", *words.split(), env=env, check=True)
    assert run.process.wait(60) == 143


def test_a_live_run_takes_a_preset(user, lab):
    server = lab.serve("pypi.org")
    plain, run = LiveRun(user), LiveRun(user, "--name", "work")
    fetch = "curl -s -o /dev/null -w '%{http_code}\\n' https://pypi.org/"
    assert run.ask(fetch) == "000" and server.connections == 0
    user.corral("allow", "work", "preset:pypi", check=True)
    assert (run.ask(fetch), run.ask(fetch + " -d upload")) == ("200", "403")
    assert "unknown preset" in user.corral("allow", "work", "preset:pipy").stderr
    refused = user.corral("allow", plain.id, "preset:pypi")
    assert refused.returncode == 125 and "--name" in refused.stderr


def test_a_question_during_a_detached_launch_reaches_the_user(user):
    asks = "printf 'password: ' >/dev/tty; read word </dev/tty; echo $word | tee ~/typed"
    policy = {"secrets": {"TOKEN": {"hosts": ["site.test"], "command": ["sh", "-c", asks]}}}
    flags = ["--detach", "--policy", user.write(user.home / "p.yaml", json.dumps(policy))]
    tmux = Tmux(user)
    tmux.start("corral", "run", *flags, "--", "true")
    tmux.expect("password:")
    tmux.type("open-sesame")
    tmux.expect("is detached")
    assert [path.read_text() for path in user.home.rglob("typed")] == ["open-sesame\n"]


def test_exec_in_a_reviewed_run_is_staged_too(user, detach):
    run = detach(user, "sleep", "60", flags=["--review"])
    user.corral("exec", run, "touch", "made", check=True)
    user.corral("stop", run, check=True)
    assert not (user.project / "made").exists() and "made" in user.corral("diff", run).stdout
