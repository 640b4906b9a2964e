"""Builds the guest's root file system from a few of Debian's packages."""

import os
import re
import shutil
import subprocess
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path

UNPACK = Path(__file__).resolve().parents[2] / "scripts/unpack-debian"
PACKAGES = """
    bash coreutils curl dash findutils git grep iproute2 kmod libc-bin mount netbase openssl procps
    sed util-linux libpython3.11-minimal libpython3.11-stdlib python3-minimal python3.11-minimal
    python3-attr python3-iniconfig python3-packaging python3-pluggy python3-py python3-pytest
    python3-execnet python3-pytest-xdist ncurses-base ncurses-bin tmux
    apt diffutils dpkg hostname libapt-pkg6.0 passwd tar
""".split()
SYSTEMD_PACKAGES = """
    dbus dbus-bin dbus-daemon dbus-system-bus-common libpam-modules libpam-systemd libsystemd0
    libsystemd-shared openssh-client openssh-server systemd
""".split()
LEFT_OUT = re.compile(r"/usr/share/(doc|info|locale|man|bash-completion|zsh)/|/etc/(pam\.d|ssh)/")


def output(*command: str | Path, check: bool = True) -> str:
    return subprocess.run(command, check=check, stdout=subprocess.PIPE, text=True).stdout


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class Tree:
    """A folder that will be the guest's root."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.programs: list[Path] = []
        for folder in "dev etc proc root run sys tmp var/tmp usr/bin usr/lib usr/sbin".split():
            (root / folder).mkdir(parents=True)
        for folder in ("tmp", "var/tmp"):
            (root / folder).chmod(0o1777)
        for name in ("bin", "lib", "lib64", "sbin"):
            (root / name).symlink_to(f"usr/{name}")

    def inside(self, path: str | Path) -> Path:
        target = self.root / str(path).lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def write(self, path: str, text: str, mode: int = 0o644) -> None:
        target = self.inside(path)
        target.unlink(missing_ok=True)
        target.write_text(text)
        target.chmod(mode)

    def copy(self, path: Path) -> None:
        """One of this machine's files, and the file that it links to."""
        path = path.parent.resolve() / path.name
        if not path.is_file() or not os.access(path, os.R_OK):
            return
        if os.path.lexists(target := self.inside(path)):
            return
        shutil.copy2(path, target, follow_symlinks=False)
        if path.is_symlink():
            self.copy(path.parent / os.readlink(path))
        elif path.suffix == ".py":
            self.copy(path.parent / "__pycache__" / f"{path.stem}.cpython-311.pyc")
        elif is_elf(path):
            self.programs.append(path)

    def copy_packages(self, names: Iterable[str]) -> None:
        for line in output("dpkg-query", "--listfiles", *names).splitlines():
            if line.startswith("/") and not LEFT_OUT.match(line):
                self.copy(Path(line))

    def copy_folder(self, source: Path, path: str) -> None:
        shutil.copytree(source, self.inside(path), dirs_exist_ok=True)
        self.note_programs(source)

    def note_programs(self, folder: Path) -> None:
        """So that their libraries are copied."""
        self.programs += [file for file in folder.rglob("*") if file.is_file() and is_elf(file)]

    def copy_libraries(self) -> None:
        listing = subprocess.run(["ldd", *self.programs], capture_output=True, text=True).stdout
        for library in set(re.findall(r"(/\S+) \(0x", listing)):
            self.copy(Path(library))

    def make_image(self, image: Path) -> None:
        as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
        options = ["-q", "-t", "ext4", "-O", "^has_journal", "-d", str(self.root)]
        output(*as_root, "mke2fs", *options, image, "2G")


def add_programs(tree: Tree) -> None:
    """This machine's own."""
    tree.copy_packages(PACKAGES)


def add_foreign_programs(tree: Tree, cache: Path, architecture: str) -> None:
    """Downloads them once. Their set-up scripts cannot run here, so this compiles their Python."""
    files = cache / f"root-{architecture}-{zlib.crc32(str(PACKAGES).encode()):x}"
    if not files.exists():
        output(UNPACK, "--depends", architecture, files, *PACKAGES)
        modules = files.glob("usr/lib/python3*")
        output(sys.executable, "-m", "compileall", "-qq", "-s", files, "-p", "/", *modules)
    with subprocess.Popen(["tar", "-cC", files, "."], stdout=subprocess.PIPE) as packed:
        unpack = ["tar", "-xC", str(tree.root), "--keep-directory-symlink"]
        unpack += ["--exclude=./usr/share/locale", "--exclude=./usr/share/doc"]
        subprocess.run(unpack, stdin=packed.stdout, check=True)
    tree.copy(Path("/etc/ssl/certs/ca-certificates.crt"))


def add_settings(tree: Tree, architecture: str) -> None:
    tree.write("/etc/passwd", "root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n")
    tree.write("/etc/group", "root:x:0:\nnogroup:x:65534:\n")
    tree.write("/etc/shadow", "root:*:19000::::::\n", 0o640)
    tree.write("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n")
    tree.write("/etc/resolv.conf", "")
    # dpkg knows of one package, for the tests of sudo to upgrade.
    status = output("dpkg-query", "--status", "hostname").replace("amd64", architecture)
    tree.write("/var/lib/dpkg/status", re.sub(r"Pre-Depends:.*\n", "", status))
    tree.copy(Path("/var/lib/dpkg/info/hostname.list"))
    for folder in ("lib/dpkg/updates", "lib/apt/lists", "cache/apt/archives", "log/apt"):
        tree.inside(f"/var/{folder}").mkdir(exist_ok=True)


def add_systemd(tree: Tree) -> None:
    """With logind and sshd's PAM session, as on a server. A unit runs the tests."""
    tree.copy_packages(SYSTEMD_PACKAGES)
    tree.copy(Path("/etc/os-release"))
    for name, number in (("messagebus", 100), ("sshd", 101), ("tester", 1000)):
        with tree.inside("/etc/passwd").open("a") as users:
            users.write(f"{name}:x:{number}:{number}::/home/{name}:/bin/bash\n")
        with tree.inside("/etc/group").open("a") as groups:
            groups.write(f"{name}:x:{number}:\n")
    stack = "".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session"))
    tree.write("/etc/pam.d/other", stack + "session required pam_systemd.so\n")
    tree.inside("/usr/lib/pam.d/systemd-user").unlink(missing_ok=True)
    tree.inside("/var/run").symlink_to("/run")
    tree.write("/etc/machine-id", "0123456789abcdef0123456789abcdef\n")
    tree.write(
        "/etc/systemd/system/tests.service",
        "[Unit]\nWants=dbus.service systemd-logind.service\nAfter=systemd-logind.service\n"
        "SuccessAction=reboot-immediate\nFailureAction=reboot-immediate\n"
        "[Service]\nExecStart=/corral/run-tests\nStandardOutput=tty\n",
    )
