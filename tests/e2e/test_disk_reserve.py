"""A run leaves a reserve on each file system that it can write. All are small scratch ones."""

import contextlib
import json
import os
import subprocess

import pytest
from support import namespace
from support.disks import filled, small_disk
from support.hogs import assert_survived, hog
from support.user import PYTHON, ask
from test_mac_launcher import mac  # noqa: F401

MB = 1 << 20
SIZE, FILES = 256 * MB, 20_000
# The watchdog samples, and its headroom is a tenth of the disk. So that no test depends on how soon
# it is scheduled, a disk of SIZE is filled at a pace, and fillers at full speed get the headroom of
# a real disk: one of this size, on which the reserve leaves them ROOM.
FULL_SIZE, ROOM = 2816 * MB, 320 * MB
# One process sets the pace, as an emulated machine takes minutes to start hundreds.
PACED = "for n in range(300): os.write(1, bytes(1 << 20)); time.sleep(0.005)"
STEADY = f"{PYTHON} -IS -c 'import os, time\n{PACED}'"
MANY_FILES = "for n in range(5000): open(f'f{n}', 'wb').write(bytes(100_000))"
# Each takes about 500 MB, if it is not stopped.
FILLERS = {
    "one file": "os.system('head -c 500M /dev/zero >f')",
    "many files": MANY_FILES,
    "a deleted file": "fill(os.open('.', os.O_WRONLY | os.O_TMPFILE), 500)",
    "brief processes": "os.system('for n in $(seq 550); do head -c 900k /dev/zero >f$n; done')",
    "a process that is not dumpable": "libc.prctl(4, 0, 0, 0, 0)\n" + MANY_FILES,
    "children that nobody waits for": """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for n in range(550):
            child(lambda: open(f'f{n}', 'wb').write(bytes(900_000)))
            time.sleep(0.002)
    """,
    "a byte in each page": """
        for n in range(5000):
            with open(f'f{n}', 'wb') as file:
                for page in range(25): os.pwrite(file.fileno(), b'x', page * 4096)
    """,
    "one fallocate": "os.posix_fallocate(os.open('f', os.O_RDWR | os.O_CREAT), 0, 500 * MB)",
    "fallocates": "os.system('for n in $(seq 10); do fallocate -l 50M f$n; done')",
}


@contextlib.contextmanager
def ext4_disk(user, folder, size=SIZE):
    image = user.folder / "image"
    with open(image, "wb") as file:
        file.truncate(size)
    subprocess.run(["/sbin/mkfs.ext4", "-q", "-m0", f"-N{FILES}", image], check=True)
    if subprocess.run(["mount", "-o", "loop", image, user.mkdir(folder)]).returncode != 0:
        pytest.skip("mounting ext4 takes root and a loop device")
    try:
        yield user.own(folder)
    finally:
        user.stop_all()
        namespace.unmount(folder)


def memory_disk(user, folder, size=SIZE):
    return small_disk(user, folder, size, FILES)


KINDS = [memory_disk, pytest.param(ext4_disk, marks=pytest.mark.slow)]


def free_bytes(disk):
    return os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize


def assert_reserve_kept(result, disk):
    assert result.returncode == 137 and "stopped at its disk reserve" in result.stderr
    room = os.statvfs(disk)
    assert room.f_bavail >= room.f_blocks // 20 and room.f_favail >= room.f_files // 20


@pytest.mark.parametrize("filler", FILLERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_run_is_stopped_short_of_the_reserve(user, kind, filler):
    with kind(user, user.project, FULL_SIZE) as disk:
        reserve = (free_bytes(disk) - ROOM) // MB
        result = user.confined(*hog(FILLERS[filler]), flags=["--disk-reserve", f"{reserve}MB"])
        assert result.returncode == 137 and "stopped at its disk reserve" in result.stderr
        assert free_bytes(disk) >= reserve * MB and "inodes" not in result.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_inodes_have_a_reserve(user, kind):
    filler = "for n in range(99999): open(f'f{n}', 'w').close(); n % 10 or time.sleep(0.001)"
    with kind(user, user.project) as disk:
        result = user.confined(*hog(filler))
        assert_reserve_kept(result, disk)
        assert "inodes" in result.stderr


@pytest.mark.core
def test_without_the_reserve_the_disk_fills(anyone):
    with memory_disk(anyone, anyone.project) as disk:
        script = f"{STEADY} >f"
        assert_reserve_kept(anyone.confined_sh(script), disk)
        result = anyone.confined_sh(script, flags=["--disk-reserve", "0"])
        assert "No space left" in result.stderr and os.statvfs(disk).f_bavail == 0


@pytest.mark.parametrize("place", ["home", "grant", "mount in a grant", "review"])
def test_every_writable_file_system_has_one(user, place):
    state, other = user.home / ".local/state", user.folder / "other"
    folder, flags, file = {
        "home": (state, [], "~/f"),
        "grant": (other, ["--rw", other], other / "f"),
        "mount in a grant": (user.project / "inner", [], "inner/f"),
        "review": (state, ["--review"], "f"),
    }[place]
    with memory_disk(user, folder) as disk:
        assert_reserve_kept(user.confined_sh(f"{STEADY} >{file}", flags=flags), disk)


def test_the_mac_launcher_keeps_it_too(mac):  # noqa: F811
    with memory_disk(mac, mac.project) as disk:
        assert_reserve_kept(mac.confined_sh(f"{STEADY} >f"), disk)


def test_a_policy_sets_it_and_the_outcome_names_the_disk(user):
    with memory_disk(user, user.project) as disk:
        user.write("corral.yaml", "resources: {disk_reserve: 1KB}")
        assert "corral trust" in user.confined("true").stderr
        user.write("corral.yaml", "resources: {disk_reserve: 128MB}")
        user.corral("trust", "--yes", check=True)
        result = user.confined_sh(f"{STEADY} >f", flags=["--json"])
        assert json.loads(result.stderr.splitlines()[-1])["limit"] == "disk"
        assert "128MB" in result.stderr and "corral.yaml:1" in result.stderr
        assert free_bytes(disk) >= 128 * MB


def test_redirected_output_leaves_it_too(user):
    with memory_disk(user, user.folder / "other") as disk:
        script = f"{user.corral_path} run %s -- cat /dev/zero >{disk}/log"
        result = user.sh(script % "")
        assert result.returncode == 125 and "disk reserve" in result.stderr
        assert os.statvfs(disk).f_bavail >= os.statvfs(disk).f_blocks // 20
        assert "No space left" in user.sh(script % "--disk-reserve 0").stderr


@pytest.mark.parametrize("reserve", [[], ["--disk-reserve", "0"]])
def test_and_so_does_that_of_a_further_command(user, reserve):
    with memory_disk(user, user.folder / "other") as disk:
        assert ask(user.start_confined("sh", flags=["--name", "box", *reserve]), "true") == 0
        result = user.sh(f"{user.corral_path} exec box -- cat /dev/zero >{disk}/log")
        assert ("No space left" if reserve else "disk reserve") in result.stderr
        assert (free_bytes(disk) >= SIZE // 20) == (not reserve)


def test_work_that_fits_is_left_alone(user):
    with memory_disk(user, user.project):
        script = "fallocate -l 100M a; head -c 100M /dev/zero >b; rm a b; truncate -s 1T sparse"
        script += "; fallocate --punch-hole -l 1T sparse; rm sparse"
        assert user.confined_sh(script, check=True).stderr == ""


@pytest.mark.parametrize("of, spare", [("pages", 500), ("files", 100)])
def test_little_can_be_written_on_a_full_disk(user, of, spare):
    with memory_disk(user, user.project) as disk, filled(disk, of, spare):
        body = "for n in range(50): open(f'f{n}', 'w').write('x' * 10000); time.sleep(0.002)"
        assert_survived(user.confined(*hog(body, linger=0.05)))


@pytest.mark.parametrize("kind", [memory_disk, ext4_disk])
def test_another_programs_writes_do_not_stop_a_run(user, kind):
    with kind(user, user.project) as disk:
        shell = user.start_confined("sh")
        assert ask(shell, "head -c 50M /dev/zero >own; sleep 0.5") == 0
        shell.stdin.write("while :; do echo x; sleep 0.01; done >log & busy=$!\n")
        assert ask(shell, "true") == 0
        user.sh("head -c $(($(stat -f -c '%a * %S' .) - 2000000)) /dev/zero >others", check=True)
        assert os.statvfs(disk).f_bavail < os.statvfs(disk).f_blocks // 20
        assert ask(shell, "sleep 0.2; kill $busy") == 0
        shell.communicate("", 60)
        assert shell.returncode == 0


def test_a_disk_limit_is_not_passed_by_one_fallocate(user):
    with memory_disk(user, user.project):
        assert user.confined_sh("fallocate -l 100M f", flags=["--disk", "10MB"]).returncode == 1
        assert (user.project / "f").stat().st_blocks == 0
        user.confined_sh("fallocate -l 100M f", check=True)
