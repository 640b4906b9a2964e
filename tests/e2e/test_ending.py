"""The end of a run: what the command leaves running, what corral leaves, and a stalled reader."""

import os
import signal

import pytest
from support.records import logged, of_type
from support.user import PYTHON, ask, wait_until
from test_mac_launcher import mac  # noqa: F401

# Runs its arguments as a pid 1 would, and prints how many orphans came to it.
ADOPTER = """
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(len(open(f"/proc/self/task/{os.getpid()}/children").read().split()))
"""
STUBBORN = "(trap '' TERM INT; : >ready; exec sleep 100) & until [ -e ready ]; do sleep 0.01; done"


@pytest.fixture(params=["user", "mac"])
def launcher(request):
    return request.getfixturevalue(request.param)


def test_a_process_that_is_still_finishing_does_so(launcher):
    script = "exec > >(sleep 0.2; tee log); seq 3; exit 7"
    outside = launcher.run("bash", "-c", script)
    (launcher.project / "log").unlink()
    inside = launcher.confined("bash", "-c", script)
    assert (inside.returncode, inside.stdout, inside.stderr) == (7, outside.stdout, "")
    assert (launcher.project / "log").read_text() == "1\n2\n3\n"


def test_what_goes_on_is_asked_to_end_then_killed_and_named(launcher):
    polite = "(trap 'echo saved >state; exit' TERM; while :; do sleep 0.01; done) 2>/dev/null &"
    result = launcher.confined("sh", "-c", f"{polite} {STUBBORN}; exit 3", flags=["--quiet"])
    assert result.returncode == 3
    named = result.stderr.split("that the command left running: ")[1].splitlines()[0]
    assert set(named.split(", ")) == {"sh", "sleep"}
    assert (launcher.project / "state").read_text() == "saved\n"


def test_a_signal_ends_the_wait_and_keeps_the_status(launcher):
    orphan = "(while kill -0 $$; do sleep 0.01; done; echo alone; exec sleep 100) 2>/dev/null &"
    run = launcher.start_confined("sh", "-c", orphan + " exit 3")
    assert run.stdout.readline() == "alone\n"
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 3 and "killed 1 process" in run.stderr.read()


def test_a_timeout_in_the_wait_is_not_the_commands(launcher):
    result = launcher.confined_sh("sleep 100 &", flags=["--timeout", "1500ms"])
    assert result.returncode == 0 and "left running: sleep" in result.stderr


def test_the_spawner_is_no_leftover(user):
    assert user.confined("true", flags=["--name", "one"], check=True).stderr == ""


def test_a_leftovers_name_stays_text(user):
    script = "(printf 'a\\033[2J' >/proc/self/comm; : >ready; while :; do :; done) &"
    script += " until [ -e ready ]; do :; done"
    said = user.confined_sh(script, flags=["--timeout", "1s"]).stderr
    assert "left running: a" in said and "[2J" in said and "\033" not in said


@pytest.mark.parametrize(
    "flags", [[], ["--review"], ["--allow", "example.com"], ["--name", "one"], ["--timeout", "1ms"]]
)
def test_a_run_leaves_no_zombie(anyone, flags):
    assert anyone.run(PYTHON, "-c", ADOPTER, "sh", "-c", "true & exec true").stdout == "1\n"
    command = [anyone.corral_path, "run", *flags, "--", "getent", "hosts", "example.com"]
    assert anyone.run(PYTHON, "-c", ADOPTER, *command).stdout == "0\n"


def test_covers_come_back_before_and_after_the_change_to_inotify(user):
    user.write("secret", "old")
    shell = user.start_confined("sh", flags=["--deny", "secret"])
    for pause in ("true", "sleep 1.2"):
        assert ask(shell, pause) == 0
        user.write("new", "new").replace(user.project / "secret")
        wait_until(lambda: ask(shell, "cat secret") != 0)


def fill(pipe):
    with open(f"/proc/self/fd/{pipe}", "wb", buffering=0) as again:
        os.set_blocking(again.fileno(), False)
        while again.write(b"x"):
            pass


REPORTS = {
    "a held file": ([], "echo planted >.envrc"),
    "a blocked host": ([], "getent hosts example.com"),
    "a review": (["--review"], "echo new >file"),
    "the outcome": (["--json"], "true"),
}


@pytest.mark.parametrize(
    "report, rest", [("a held file", "sleep 100"), *((report, "true") for report in REPORTS)]
)
def test_sigterm_ends_corral_though_nobody_reads_its_report(user, report, rest):
    flags, script = REPORTS[report]
    reader, writer = os.pipe()
    with open(reader) as output, open(writer):
        script = f"{script}; echo ready; read line; {rest}"
        run = user.start_confined("sh", "-c", script, flags=flags, stdout=writer, stderr=writer)
        while output.readline() != "ready\n":
            pass
        fill(writer)
        run.stdin.close()
        if rest == "true":
            wait_until(lambda: of_type(logged(user), "end"))
        assert run.poll() is None
        run.terminate()
        run.wait(60)
    assert not (user.project / ".envrc").exists()
