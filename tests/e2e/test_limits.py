"""Limits without a cgroup: rlimits, affinity and the watchdog. tests/guest has those of cgroups."""

import os
import resource

import pytest
from support import namespace
from support.hogs import assert_stopped, assert_survived, hog, no_cgroup, start_waiting
from support.user import PYTHON

MEMORY = ["--memory", "64MB"]
DISK = ["--disk", "16MB"]


@pytest.fixture(autouse=True)
def watchdog_only():
    with no_cgroup():
        yield


def core(*values, **options):
    return pytest.param(*values, marks=pytest.mark.core, **options)


# Each takes 96 MB or more, in a way that a simpler count would miss.
MEMORY_HOGS = {
    "one process": "kept = filled(96)",
    "many processes": "for _ in range(4): child(lambda: (filled(24), linger()))",
    "queues of Unix sockets": """
        import socket
        pairs = [socket.socketpair() for _ in range(480)]
        for end in (end for pair in pairs for end in pair): end.send(bytes(110_000))
    """,
    "pages copied after a fork": """
        kept = filled(24)
        for _ in range(3): child(lambda: (touch(kept), linger()))
    """,
    "a thread that outlives the first": """
        def work():
            while "zombie" not in open("/proc/self/status").read(): time.sleep(0.01)
            kept = filled(96); linger(); print("survived", flush=True); os._exit(0)
        threading.Thread(target=work).start()
        libc.pthread_exit(None)
    """,
    "shared mapping": "kept = mmap.mmap(-1, 96 * MB); touch(kept)",
    "shared mapping filled by children that are gone": """
        kept = [mmap.mmap(-1, 16 * MB) for _ in range(16)]
        for each in kept: os.waitpid(child(lambda: touch(each)), 0)
    """,
    "memfd": "fill(os.memfd_create('hog'), 96)",
    "memfd of a process that is not dumpable": "libc.prctl(4, 0); fill(os.memfd_create('hog'), 96)",
    "detached System V segments": """
        libc.shmat.restype = ctypes.c_void_p
        for _ in range(6):
            segment = libc.shmget(0, 16 * MB, 0o600)
            address = ctypes.c_void_p(libc.shmat(segment, None, 0))
            ctypes.memset(address, 1, 16 * MB)
            libc.shmdt(address)
    """,
    "temporary file": "fill(os.open('/dev/shm', os.O_TMPFILE | os.O_RDWR), 96)",
}
CORE_MEMORY_HOGS = {"many processes", "memfd of a process that is not dumpable"}

# Each takes under 64 MB, in a way that a simpler count would put above.
MODEST = {
    "pages shared since a fork": """
        kept = filled(32)
        for _ in range(4): child(linger)
    """,
    "pages shared by processes that are not dumpable": """
        libc.prctl(4, 0)
        kept = filled(32)
        for _ in range(4): child(linger)
    """,
    "pages gained and then shared": """
        time.sleep(0.1)
        kept = filled(32)
        time.sleep(0.1)
        for _ in range(4): child(lambda: (filled(2), child(linger), linger()))
    """,
    "a mapped memfd": """
        fd = os.memfd_create('modest'); fill(fd, 36)
        kept = mmap.mmap(fd, 36 * MB); touch(kept)
        child(lambda: (touch(kept), linger()))
    """,
    "a mapped temporary file": """
        fd = os.open('/tmp/modest', os.O_CREAT | os.O_RDWR); fill(fd, 36)
        kept = mmap.mmap(fd, 36 * MB); touch(kept)
    """,
    "a child between vfork and exec": """
        kept = filled(40)
        os.mkfifo("/tmp/gate")
        opener = f"sleep {sys.argv[1]}; : >/tmp/gate"
        os.posix_spawn("/bin/sh", ["sh", "-c", opener], {})
        wait = [(os.POSIX_SPAWN_OPEN, 0, "/tmp/gate", os.O_RDONLY, 0)]
        os.posix_spawn("/bin/true", ["true"], {}, file_actions=wait)
    """,
    "address space": "kept = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0)",
}


@pytest.mark.parametrize(
    "name", [core(name) if name in CORE_MEMORY_HOGS else name for name in MEMORY_HOGS]
)
def test_memory_counts(user, name):
    assert_survived(user.confined(*hog(MEMORY_HOGS[name], 0)))
    assert_stopped(user.confined(*hog(MEMORY_HOGS[name]), flags=MEMORY), "memory")


def test_memory_holds_when_root_launches(root):
    assert_stopped(root.confined(*hog(MEMORY_HOGS["memfd"]), flags=MEMORY), "memory")


@pytest.mark.parametrize("name", MODEST)
def test_memory_counts_once(user, name):
    assert_survived(user.confined(*hog(MODEST[name], 0.4), flags=MEMORY))


def test_memory_outside_is_not_blamed(user):
    run = start_waiting(user, *MEMORY)
    assert_survived(user.run(*hog("kept = filled(96); fill(os.memfd_create('other'), 96)", 0.3)))
    assert (run.communicate("")[0], run.returncode) == ("", 0)


# Each burns 0.6 s or more, and no one process burns the 0.3 s of the limit.
CPU_HOGS = {
    "children side by side": """
        for pid in [child(lambda: burn(0.1)) for _ in range(6)]: os.waitpid(pid, 0)
    """,
    "brief children": "for _ in range(120): os.waitpid(child(lambda: burn(0.005)), 0)",
    "brief orphans": """
        for _ in range(120):
            done, busy = os.pipe()
            os.waitpid(child(lambda: child(lambda: burn(0.005))), 0)
            os.close(busy); os.read(done, 1); os.close(done)
    """,
    "children of a parent that ignores SIGCHLD": """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for _ in range(10): child(lambda: burn(0.15)); libc.wait(None)
    """,
}


@pytest.mark.parametrize("name", [core(n) if n == "brief children" else n for n in CPU_HOGS])
def test_cpu_counts(user, name):
    assert_stopped(user.confined(*hog(CPU_HOGS[name]), flags=["--cpu", "300ms"]), "cpu")


def test_cpu_counts_brief_children_that_nobody_waits_for(user):
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) > 2:
            pytest.skip("this host allows ordinary users no perf events")
    body = """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for _ in range(100): child(lambda: burn(0.005)); libc.wait(None)
    """
    assert_stopped(user.confined(*hog(body), flags=["--cpu", "400ms"]), "cpu")


def test_without_a_limit_cpu_and_disk_are_free(user):
    body = CREATE + "fill(create('new'), 24); burn(0.4)"
    assert_survived(user.confined(*hog(body, 0.3)))


def test_cpu_is_not_time_on_the_clock(user):
    assert_survived(user.confined(*hog("burn(0.05)", 0.8), flags=["--cpu", "500ms"]))


def test_cpus_cannot_be_widened(user):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two CPUs to show a limit of one")
    script = "taskset -p ffffffff $$ >/dev/null 2>&1 || true; nproc"
    assert int(user.confined_sh(script).stdout) > 1
    assert user.confined_sh(script, flags=["--cpus", "1"]).stdout == "1\n"


def forks(most):
    """Prints how many tasks the sandbox held at once."""
    return f"""
        count = 1
        try:
            while count < {most}: os.posix_spawn("/bin/sleep", ["sleep", "60"], {{}}); count += 1
        except BlockingIOError: pass
        print(count)
    """


@pytest.mark.core
def test_max_pids_is_exact(user):
    assert user.confined(*hog(forks(20), 0)).stdout.split()[0] == "20"
    result = user.confined(*hog(forks(20), 1), flags=["--max-pids", "10"])
    assert result.stdout.split()[0] == "10"
    assert "ran into its max_pids limit" in result.stderr


def test_max_pids_holds_when_root_launches(root):
    result = root.confined(*hog(forks(20), 1), flags=["--max-pids", "10"])
    assert "its max_pids limit" in result.stderr
    assert result.returncode == 137 or result.stdout.split()[0] == "10"


def test_the_watchdog_counts_processes_that_keep_roots_id(root):
    namespace.mount("ramfs", root.project, "ramfs")  # which no kernel can id-map
    try:
        assert_survived(root.confined(*hog(forks(10), 0.3), flags=["--max-pids", "10"]))
        assert_stopped(root.confined(*hog(forks(11)), flags=["--max-pids", "10"]), "max_pids")
    finally:
        namespace.unmount(root.project)


def test_max_pids_counts_threads(user):
    body = "for _ in range(20): threading.Thread(target=time.sleep, args=[9], daemon=True).start()"
    assert_survived(user.confined(*hog(body, 0)))
    assert "can't start new thread" in user.confined(*hog(body), flags=["--max-pids", "10"]).stderr


def test_a_shell_that_cannot_fork_is_told_why(user):
    result = user.confined_sh("for n in 1 2 3 4 5 6; do sleep 9 & done", flags=["--max-pids", "4"])
    assert result.returncode not in (0, 137)
    assert "ran into its max_pids limit: 4" in result.stderr and "--max-pids 8" in result.stderr


def test_the_default_contains_a_fork_bomb(user):
    """A host limit of 400 makes the default 200, and the bomb stops by itself at 256."""
    bomb = """
        first = os.getpid()
        for _ in range(8):
            try: os.fork()
            except BlockingIOError: os.write(1, b"refused ")
        if os.getpid() != first: time.sleep(60)
        count = lambda: sum(name.isdigit() for name in os.listdir("/proc"))
        while count() < 201: time.sleep(0.01)
        time.sleep(0.3)
        print("held", count() - 1)
    """
    command = ["prlimit", "--nproc=400", user.corral_path, "run", "--", *hog(bomb, 0)]
    result = user.run(*command)
    assert "refused" in result.stdout and "held 200\n" in result.stdout


def test_max_pids_above_the_callers_soft_limit_is_reached(user):
    """A user namespace keeps the limit that its maker had, so one made early will not do."""
    flags = ["--max-pids", "60", "--"]
    result = user.run("prlimit", "--nproc=40:", user.corral_path, "run", *flags, *hog(forks(70), 0))
    assert result.stdout.split()[0] == "60"


@pytest.mark.slow
def test_the_default_is_4096_processes(user):
    assert user.confined(*hog(forks(4200), 0), timeout=300).stdout.split()[0] == "4096"


@pytest.mark.core
def test_max_fds_holds_and_cannot_be_raised(user):
    body = """
        libc.setrlimit(7, (ctypes.c_ulong * 2)(200, 200))
        try:
            for _ in range(100): last = os.dup(0)
        except OSError: pass
        print(last + 1)
    """
    assert int(user.confined(*hog(body, 0)).stdout.split()[0]) > 100
    result = user.confined(*hog(body, 1), flags=["--max-fds", "32"])
    assert result.stdout.split()[0] == "32"
    assert "ran into its max_fds limit: 32" in result.stderr and "--max-fds 64" in result.stderr


def test_the_lowest_limits_still_start_a_command(user):
    lowest = "--max-fds 8 --max-pids 1 --memory 4MB --disk 1MB --cpus 1".split()
    result = user.confined("echo", "started", flags=lowest)
    assert (result.returncode, result.stdout, result.stderr) == (0, "started\n", "")


def test_without_max_fds_the_users_own_limits_pass_through(user):
    command = [user.corral_path, "run", "--", "sh", "-c", "ulimit -Sn; ulimit -Hn"]
    assert user.run("prlimit", "--nofile=300:900", *command).stdout.split() == ["300", "900"]


def test_more_than_the_host_allows_is_refused(user):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    command = [user.corral_path, "run", "--max-fds", "901", "--", "touch", "ran"]
    result = user.run("prlimit", f"--nofile={min(most, 900)}", *command)
    assert result.returncode == 125 and "this host allows at most" in result.stderr
    assert not (user.project / "ran").exists()


@pytest.mark.core
def test_timeout_ends_a_tree_that_ignores_signals(user):
    script = "trap '' TERM INT HUP; setsid sleep 20 & sleep 20; echo survived"
    assert_stopped(user.confined_sh(script, flags=["--timeout", "200ms"]), "timeout", 124)


def test_a_limit_names_its_line(user):
    user.write("corral.yaml", "resources:\n  timeout: 100ms\n")
    result = user.confined("sleep", "20")
    assert "corral.yaml:2" in result.stderr and "resources: {timeout: 200ms}" in result.stderr


CREATE = "def create(path): return os.open(os.path.expanduser(path), os.O_CREAT | os.O_RDWR)\n"
DISK_HOGS = {
    "a new file": "fill(create('new'), 24)",
    "many files": "for n in range(24): os.mkdir(f'd{n}'); fill(create(f'd{n}/new'), 1)",
    "an old file that grows": "fill(os.open('old', os.O_WRONLY | os.O_APPEND), 24)",
    "the private home": "fill(create('~/new'), 24)",
    "all places together": "for path in ('new', '~/new', '/tmp/new'): fill(create(path), 7)",
    "fallocate": "os.posix_fallocate(create('new'), 0, 24 * MB)",
    "a deleted file": "fd = create('new'); os.unlink('new'); fill(fd, 24)",
    "a closed folder": "os.mkdir('d'); fd = create('d/new'); os.chmod('d', 0); fill(fd, 24)",
    "a file with an old date": "fill(create('new'), 24); os.utime('new', (0, 0))",
    "git's folder": "fill(create('.git/new'), 24)",
}


@pytest.mark.parametrize("name", [core(n) if n == "a deleted file" else n for n in DISK_HOGS])
def test_disk_counts(user, name):
    user.write("old", "x")
    user.sh("git init -q")
    assert_stopped(user.confined(*hog(CREATE + DISK_HOGS[name]), flags=DISK), "disk")


def test_disk_is_checked_when_a_brief_command_ends(user):
    script = "fallocate -l 15M one; fallocate -l 15M two"
    assert_stopped(user.confined_sh(script, flags=DISK), "disk")


def test_disk_counts_only_real_growth(user):
    user.write("old", b"x" * (24 << 20))
    body = "os.rename('old', 'moved'); os.link('moved', 'twin'); fill(create('new'), 8)\n"
    body += "os.link('new', 'same'); os.link('new', 'again'); os.truncate(create('holes'), 1 << 34)"
    assert_survived(user.confined(*hog(f"{CREATE}time.sleep(0.2)\n{body}", 1.2), flags=DISK))


def test_disk_outside_is_not_blamed(user):
    run = start_waiting(user, *DISK)
    assert_survived(user.run(*hog(CREATE + "fill(create('~/other'), 48)", 0.4)))
    assert (run.communicate("")[0], run.returncode) == ("", 0)


def test_temporary_space_is_a_hard_cap(user):
    script = "head -c 24M /dev/zero >/tmp/big"
    assert user.confined_sh(script).returncode == 0
    result = user.confined_sh(script, flags=DISK)
    assert result.returncode != 0 and "its disk limit: 16MB" in result.stderr


def test_temporary_space_is_capped_by_default(user):
    show = "import os; tmp = os.statvfs('/tmp'); print(tmp.f_blocks * tmp.f_frsize, tmp.f_files)"
    size, files = map(int, user.confined(PYTHON, "-c", show).stdout.split())
    assert 0 < size <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
    assert 0 < files <= max(size / 8192, 16384)


def test_with_no_limit_the_command_has_its_callers_cores(anyone):
    """The launch moves it between cores, and must leave it free."""
    script = "grep Cpus_allowed_list /proc/self/status"
    assert {anyone.confined_sh(script).stdout for _ in range(10)} == {anyone.sh(script).stdout}
