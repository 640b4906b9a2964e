"""Boots the guest and passes on its tests' verdict. tests/guest/run does the set-up."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import containers
from disk import UNPACK, Tree, add_foreign_programs, add_programs, add_settings, add_systemd, output

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
# The kernel has NVMe and ext4 built in, so it needs no initramfs.
MODULES = ["drivers/net/veth.ko*", "drivers/net/dummy.ko*", "fs/overlayfs", "lib", "crypto"]
MODULES += ["net/netfilter", "net/ipv4", "net/ipv6", "net/unix"]
KERNEL_OPTIONS = "root=/dev/nvme0n1 rootwait rw loglevel=1 panic=-1 mitigations=off"
# On a busy host, the timer seems not to work.
KERNEL_OPTIONS += " no_timer_check"
PYTEST = "/usr/bin/python3 -m pytest -q --color=no --durations 5".split()
PYTEST_USAGE_ERROR = 4
VERDICT = "pytest in the guest ended with"
KERNELS = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}
# The emulator and its console. A newer Arm processor's signed pointers are slow to emulate.
MACHINES = {
    "amd64": ("qemu-system-x86_64", "ttyS0"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu cortex-a72", "ttyAMA0"),
}
# corral verify, and then what an older kernel or a cgroup makes corral do in another way.
# Root's test is last, as it kills a run whose cgroup the user could not clear away.
QUICK = """
    test_verify.py::test_every_threat_is_probed_and_held[user]
    test_sockets.py::test_a_host_socket_made_after_launch_is_refused[as it is-user]
    test_network.py::test_only_allowed_names_are_reached[user]
    test_guard.py::test_new_and_changed_files_are_held_and_can_be_restored[user]
    test_review.py::test_changes_are_staged_then_applied_then_undone[user]
    test_cgroup.py::test_the_command_is_in_a_cgroup_with_its_limits[user]
    test_cgroup.py::test_memory_counts_what_no_process_shows[user]
    test_cgroup.py::test_max_pids_is_exact_and_reported[user]
    test_processes.py::test_roots_command_is_unprivileged_on_the_host
""".strip().splitlines()


def fetch_kernel(folder: Path, series: str, architecture: str) -> Path:
    """Unpacks it once, and returns the folder with its boot/ and lib/."""
    depends = output("apt-cache", "depends", KERNELS[series], check=False)
    if not (found := re.search(rf"(linux-image-{re.escape(series)}\.\S+)-amd64", depends)):
        sys.exit(f"apt offers no Linux {series}: the guest needs Debian 12 and `apt-get update`")
    kernel = folder / f"{found[1]}-{architecture}"
    if not kernel.exists():
        output(UNPACK, architecture, kernel, kernel.name)
    return kernel


def add_modules(tree: Tree, kernel: Path) -> None:
    (modules,) = kernel.glob("**/lib/modules/*")
    patterns = [f"kernel/{name}" for name in MODULES] + ["modules.*"]
    names = [each.relative_to(modules) for pattern in patterns for each in modules.glob(pattern)]
    for name in names:
        source, target = modules / name, tree.inside(f"/usr/lib/modules/{modules.name}/{name}")
        (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
    output("depmod", "--basedir", tree.root, modules.name)


def add_corral(tree: Tree, options: argparse.Namespace) -> None:
    if options.package:
        (folder := tree.inside("/corral/build")).mkdir()
        output("tar", "-xf", options.package, "--strip-components=1", "-C", folder)
        tree.note_programs(folder)
        return
    for part in ("bin", "libexec", "testing/bin", "testing/libexec"):
        if (options.build / part).exists():
            tree.copy_folder(options.build / part, f"/corral/build/{part}")


def add_tests(tree: Tree, options: argparse.Namespace, pytest_options: list[str]) -> None:
    tree.copy_folder(SOURCE / "tests", "/corral/tests")
    tests = tree.inside("/corral/tests")
    marked = (file for file in tests.glob("e2e/test_*.py") if "mark.core" in file.read_text())
    core = ["-n", "2", "-m", "core", *sorted(f"e2e/{file.name}" for file in marked)]
    # These need the fixtures there, and the whole guest to themselves.
    shutil.copy(HERE / "test_cgroup.py", tests / "e2e")
    rounds = [["guest/test_systemd.py"]] if options.systemd else [core, ["e2e/test_cgroup.py"]]
    script = "#!/bin/bash\nexport CI=true\ncd /corral/tests\n"
    if options.package:
        script += "export CORRAL_PACKAGED=1\n"
    if options.quick:
        rounds = [[f"e2e/{test.strip()}" for test in QUICK]]
    if options.container_root:
        containers.add_containers(tree, SOURCE, options.build, options.container_root)
        rounds, script = [containers.TESTS], script + containers.SET_UP
    for chosen in rounds:
        pytest = [*PYTEST, *chosen, *pytest_options]
        # This leaves the tests compiled, which is slow under emulation.
        trial = subprocess.run([*pytest, "--collect-only"], cwd=tests, env={}, capture_output=True)
        if trial.returncode == PYTEST_USAGE_ERROR:
            sys.exit(trial.stderr.decode())
        script += f'{shlex.join(pytest)} </dev/null 2>&1 | cat\nstatuses+=" ${{PIPESTATUS[0]}}"\n'
    # stty waits until the console has sent everything.
    script += f'echo "{VERDICT}$statuses"\nstty sane <&1\n'
    tree.write("/corral/run-tests", script, 0o755)


def has_passed(verdict: str) -> bool:
    """pytest ends with 5 if the options leave it no test."""
    return set(verdict.removeprefix(VERDICT).split()) - {"5"} == {"0"}


def boot(kernel: Path, image: Path, options: argparse.Namespace) -> bool:
    init = "/corral/tests/guest/init"
    if options.systemd:
        init = "/usr/lib/systemd/systemd systemd.unit=tests.service systemd.show_status=error"
    machine, console = MACHINES[options.architecture]
    # Two tests at a time each fill a disk of 256 MB in memory.
    qemu = f"timeout --foreground {options.minutes}m {machine} -accel tcg -smp 2 -m 1536"
    qemu += " -nodefaults -display none -serial stdio -nic none -no-reboot"
    qemu += " -device nvme,drive=root,serial=root"
    command = [*qemu.split(), "-drive", f"file={image},id=root,if=none,format=raw,cache=unsafe"]
    command += ["-kernel", str(next(kernel.glob("boot/vmlinuz-*")))]
    command += ["-append", f"{KERNEL_OPTIONS} console={console} init={init}"]
    passed = False
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as guest:
        for line in guest.stdout or ():
            print(line, end="", flush=True)
            passed |= line.startswith(VERDICT) and has_passed(line)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/guest/run", allow_abbrev=False)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--kernel", choices=KERNELS, default="6.1")
    parser.add_argument("--package", type=Path, help="a release's tarball, in place of the build")
    parser.add_argument("--minutes", type=int, default=30, help="before the guest is stopped")
    suite = parser.add_mutually_exclusive_group()
    suite.add_argument("--quick", action="store_true")
    suite.add_argument("--systemd", action="store_true")
    suite.add_argument("--container-root", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--arm64", dest="architecture", action="store_const", const="arm64", default="amd64"
    )
    options, pytest_options = parser.parse_known_args()
    if options.architecture == "arm64" and (options.systemd or options.container_root):
        parser.error("the arm64 guest has no systemd and no containers")
    os.umask(0o022)
    folder = options.build / "guest"
    folder.mkdir(parents=True, exist_ok=True)
    kernel = fetch_kernel(folder, options.kernel, options.architecture)
    print(f"== booting {kernel.name}", flush=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tree = Tree(Path(scratch, "root"))
        if options.architecture == "amd64":
            add_programs(tree)
        else:
            add_foreign_programs(tree, folder, options.architecture)
        add_settings(tree, options.architecture)
        if options.systemd:
            add_systemd(tree)
        add_modules(tree, kernel)
        add_corral(tree, options)
        add_tests(tree, options, pytest_options)
        tree.copy_libraries()
        tree.make_image(Path(scratch, "disk"))
        if not boot(kernel, Path(scratch, "disk"), options):
            sys.exit("the tests in the guest failed, or did not finish")


if __name__ == "__main__":
    main()
