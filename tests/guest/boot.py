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
from disk import Tree, add_system, add_systemd, output

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
# The kernel has NVMe and ext4 built in, so it needs no initramfs.
MODULES = ["drivers/net/veth.ko", "drivers/net/dummy.ko", "fs/overlayfs", "lib", "crypto"]
MODULES += ["net/netfilter", "net/ipv4", "net/ipv6", "net/unix"]
KERNEL_OPTIONS = "root=/dev/nvme0n1 rootwait rw console=ttyS0 loglevel=1 panic=-1 mitigations=off"
PYTEST = "/usr/bin/python3 -m pytest -q --color=no --durations 5".split()
VERDICT = "pytest in the guest ended with"
PATIENCE_SECONDS = 900


def fetch_kernel(folder: Path) -> Path:
    """Unpacks it once, and returns the folder with its boot/ and lib/."""
    depends = output("apt-cache", "depends", "linux-image-cloud-amd64", check=False)
    if not (package := re.search(r"linux-image-6\.1\.\S+", depends)):
        sys.exit("apt offers no 6.1 cloud kernel: the guest needs Debian 12 and `apt-get update`")
    kernel = folder / package[0]
    if not kernel.exists():
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            download = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package[0]]
            subprocess.run(download, cwd=draft, check=True)
            output("dpkg-deb", "--extract", next(Path(draft).glob("*.deb")), f"{draft}/files")
            Path(draft, "files").rename(kernel)
    return kernel


def add_modules(tree: Tree, kernel: Path) -> None:
    (modules,) = (kernel / "lib/modules").iterdir()
    names = [f"kernel/{name}" for name in MODULES] + [
        each.name for each in modules.glob("modules.*")
    ]
    for name in names:
        source, target = modules / name, tree.inside(f"/usr/lib/modules/{modules.name}/{name}")
        if source.exists():
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
    output("depmod", "--basedir", tree.root, modules.name)


def add_tests(tree: Tree, options: argparse.Namespace, pytest_options: list[str]) -> None:
    build = options.build
    for part in ("bin", "libexec", "testing/bin", "testing/libexec"):
        if (build / part).exists():
            tree.copy_folder(build / part, f"/corral/build/{part}")
    tree.copy_folder(SOURCE / "tests", "/corral/tests")
    tests = tree.inside("/corral/tests")
    marked = (file for file in tests.glob("e2e/test_*.py") if "mark.core" in file.read_text())
    core = ["-n", "2", "-m", "core", *sorted(f"e2e/{file.name}" for file in marked)]
    # These need the fixtures there, and the whole guest to themselves.
    shutil.copy(HERE / "test_cgroup.py", tests / "e2e")
    rounds = [["guest/test_systemd.py"]] if options.systemd else [core, ["e2e/test_cgroup.py"]]
    script = "#!/bin/bash\nexport CI=true\ncd /corral/tests\n"
    if options.container_root:
        containers.add_containers(tree, SOURCE, build, options.container_root)
        rounds, script = [containers.TESTS], script + containers.SET_UP
    for chosen in rounds:
        pytest = [*PYTEST, *chosen, *pytest_options]
        # This leaves the tests compiled, which is slow under emulation.
        subprocess.run([*pytest, "--collect-only"], cwd=tests, env={}, capture_output=True)
        script += f'{shlex.join(pytest)} </dev/null 2>&1 | cat\nstatuses+=" ${{PIPESTATUS[0]}}"\n'
    # stty waits until the console has sent everything.
    script += f'echo "{VERDICT}$statuses"\nstty sane <&1\n'
    tree.write("/corral/run-tests", script, 0o755)


def has_passed(verdict: str) -> bool:
    """pytest ends with 5 if the options leave it no test."""
    return set(verdict.removeprefix(VERDICT).split()) - {"5"} == {"0"}


def boot(kernel: Path, image: Path, systemd: bool) -> bool:
    init = "/corral/tests/guest/init"
    if systemd:
        init = "/usr/lib/systemd/systemd systemd.unit=tests.service systemd.show_status=error"
    qemu = f"timeout --foreground {PATIENCE_SECONDS} qemu-system-x86_64 -accel tcg -smp 2 -m 512"
    qemu += " -nodefaults -display none -serial stdio -nic none -no-reboot"
    qemu += " -device nvme,drive=root,serial=root"
    command = [*qemu.split(), "-drive", f"file={image},id=root,if=none,format=raw,cache=unsafe"]
    command += ["-kernel", str(next(kernel.glob("boot/vmlinuz-*")))]
    command += ["-append", f"{KERNEL_OPTIONS} init={init}"]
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
    parser.add_argument("--systemd", action="store_true")
    parser.add_argument("--container-root", type=Path, help=argparse.SUPPRESS)
    options, pytest_options = parser.parse_known_args()
    os.umask(0o022)
    folder = options.build / "guest"
    folder.mkdir(exist_ok=True)
    kernel = fetch_kernel(folder)
    print(f"== booting {kernel.name}", flush=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tree = Tree(Path(scratch, "root"))
        add_system(tree)
        if options.systemd:
            add_systemd(tree)
        add_modules(tree, kernel)
        add_tests(tree, options, pytest_options)
        tree.copy_libraries()
        tree.make_image(Path(scratch, "disk"))
        if not boot(kernel, Path(scratch, "disk"), options.systemd):
            sys.exit("the tests in the guest failed, or did not finish")


if __name__ == "__main__":
    main()
