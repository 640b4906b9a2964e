"""Runs only in the guest, beside the end-to-end tests: these change cgroups and fill memory."""

import signal
from pathlib import Path

import pytest
from support.hogs import assert_stopped, hog, no_cgroup, start_waiting
from support.user import wait_until

DELEGATED = Path("/sys/fs/cgroup/delegated")


def run_cgroups(parent=DELEGATED):
    return sorted(parent.glob("corral-*"))


def start_in(cgroup, person, *words):
    def join():
        (cgroup / "cgroup.procs").write_text("0")

    return person.run(person.corral_path, *words, preexec_fn=join)


@pytest.fixture
def make_cgroup(user):
    made = []

    def make(name):
        made.append(DELEGATED / name)
        user.run("mkdir", made[-1], check=True)
        return made[-1]

    yield make
    for cgroup in made:
        cgroup.rmdir()


def test_the_command_is_in_a_cgroup_with_its_limits(anyone):
    run = start_waiting(anyone, "--memory", "64MB", "--max-pids", "20")
    (cgroup,) = run_cgroups()
    files = ("memory.max", "memory.swap.max", "pids.max")
    assert [int((cgroup / name).read_text()) for name in files] == [64 << 20, 0, 20]
    assert (cgroup / "command/cgroup.procs").read_text()
    assert (run.communicate("")[0], run.returncode) == ("", 0)
    assert not run_cgroups()


def test_memory_counts_what_no_process_shows(anyone):
    """A memfd that is in flight on a socket is in nobody's table of descriptors."""
    body = """
        import _socket
        ends = _socket.socketpair()
        for _ in range(12):
            fd = os.memfd_create("hog"); fill(fd, 4)
            ends[0].sendmsg([b"x"], [(1, 1, fd.to_bytes(4, "little"))]); os.close(fd)
    """
    assert_stopped(anyone.confined(*hog(body), flags=["--memory", "32MB"]), "memory")


def test_cpu_counts_brief_children_that_nobody_waits_for(user):
    body = """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for _ in range(100): child(lambda: burn(0.02)); libc.wait(None)
    """
    assert_stopped(user.confined(*hog(body), flags=["--cpu", "1500ms"]), "cpu")


def test_max_pids_is_exact_and_reported(anyone):
    script = "for n in 2 3 4 5 6 7; do sleep 9 & echo $n; done"
    result = anyone.confined_sh(script, flags=["--max-pids", "4"])
    assert result.stdout.split() == ["2", "3", "4"]
    assert "ran into its max_pids limit" in result.stderr


def test_the_default_contains_a_memory_hog(user):
    """The hog stops at 82% of the guest's memory, and the default is 75%."""
    body = "kept = filled(os.sysconf('SC_PHYS_PAGES') * 82 // 100 // 256)"
    assert_stopped(user.confined(*hog(body)), "memory")
    with no_cgroup():
        assert_stopped(user.confined(*hog(body)), "memory")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_no_cgroup_is_left_after_a_signal(user, number):
    run = start_waiting(user)
    assert run_cgroups()
    run.send_signal(number)
    run.wait()
    assert not run_cgroups()


def test_the_next_run_clears_what_a_killed_one_left_and_no_more(user):
    living = start_waiting(user)
    (kept,) = run_cgroups()
    killed = start_waiting(user)
    (left,) = set(run_cgroups()) - {kept}
    killed.kill()
    killed.communicate()
    wait_until(
        lambda: user.run("flock", "-n", left, "grep", "populated 0", left / "cgroup.events").stdout
    )
    user.confined("true", check=True)
    assert run_cgroups() == [kept]
    living.communicate("")


def test_a_limit_put_on_corral_is_not_escaped(root, make_cgroup):
    outer = make_cgroup("limited")
    (outer / "memory.max").write_text("200M")
    assert "memory.max" not in start_in(outer, root, "explain").stdout
    assert "memory.max" in root.corral("explain").stdout


def test_a_unit_that_holds_corral_alone_is_used_and_restored(user, make_cgroup):
    unit = make_cgroup("alone.scope")
    (unit / "memory.max").write_text("200M")
    assert "memory.max" in start_in(unit, user, "explain", "--memory", "32MB").stdout
    result = start_in(unit, user, "run", "--memory", "32MB", "--", *hog("kept = filled(48)"))
    assert_stopped(result, "memory")
    assert "oom_kill 0" not in (unit / "memory.events").read_text()
    assert not run_cgroups(unit) and not (unit / "cgroup.subtree_control").read_text().strip()


def test_the_watchdog_takes_over_aloud_if_no_cgroup_can_be_made(user):
    (DELEGATED / "cgroup.max.descendants").write_text("1")
    try:
        result = user.confined(*hog("kept = filled(48)"), flags=["--memory", "32MB"])
    finally:
        (DELEGATED / "cgroup.max.descendants").write_text("max")
    assert_stopped(result, "memory")
    assert "the watchdog holds this run's limits" in result.stderr
