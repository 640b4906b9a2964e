"""Containers under crun, on a root from mmdebstrap in which corral's .deb is installed.

A test module that wants the `image` fixture says `pytest_plugins = ["support.containers"]`.

PYTEST_DONT_REWRITE
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import BUILD, SOURCE
from support import namespace
from support.tools import CACHE, missing, require

SECCOMP = json.loads((SOURCE / "packaging/container/seccomp.json").read_text())
AGENT_ID = 1000
FIRST_HOST_ID = 200_000  # of a container with users of its own
KERNEL_MOUNTS = [
    {"destination": "/proc", "type": "proc", "options": ["nosuid", "noexec", "nodev"]},
    {"destination": "/dev", "type": "tmpfs", "options": ["nosuid", "mode=755"]},
    {"destination": "/dev/pts", "type": "devpts", "options": ["newinstance", "ptmxmode=0666"]},
    {"destination": "/dev/shm", "type": "tmpfs", "options": ["nosuid", "nodev", "mode=1777"]},
    {"destination": "/sys", "type": "sysfs", "options": ["nosuid", "noexec", "nodev", "ro"]},
]


@pytest.fixture(scope="session")
def packages(scratch):
    """The folder in which cpack has put the .deb and the tarball."""
    if made := os.environ.get("CORRAL_PACKAGES"):
        return Path(made)
    require("dpkg-shlibdeps", "file")
    folder = scratch / "packages"
    subprocess.run(["cpack", "-B", folder], cwd=BUILD, check=True, umask=0o022)
    return folder


@pytest.fixture(scope="session")
def image(scratch, packages):
    if not namespace.IS_ROOT:
        pytest.skip("only root can unpack a container's root")
    require("crun")
    if not (CACHE / "container-root").exists():
        missing("there is no container root: tests/container/make-root makes it")
    made = Image(scratch / "image")
    made.chroot("useradd", "--create-home", "--uid", str(AGENT_ID), "agent")
    (made.root / "corral.deb").write_bytes(next(packages.glob("*.deb")).read_bytes())
    made.chroot("dpkg", "--install", "/corral.deb")
    yield made
    namespace.unmount(made.root)


def loaded_apparmor_profiles():
    path = Path("/sys/kernel/security/apparmor/profiles")
    return path.read_text().split() if path.exists() else []


def lay_out_as_config_map(folder, files):
    """The kubelet puts each file behind two links."""
    (folder / "..version").mkdir()
    (folder / "..version").chmod(0o755)
    (folder / "..data").symlink_to("..version")
    for name, text in files.items():
        (folder / name).symlink_to(f"..data/{name}")
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)


class Image:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        for name in ("root", "upper", "work"):
            (folder / name).mkdir(parents=True)
        layers = f"lowerdir={CACHE}/container-root,upperdir={folder}/upper,workdir={folder}/work"
        namespace.mount("overlay", self.root, "overlay", options=layers)
        for name in ("work", "policy", "policy/corral"):
            (self.root / name).mkdir()
        (self.root / "etc/hosts").touch()

    def chroot(self, *command):
        env = {"PATH": "/usr/sbin:/usr/bin"}
        subprocess.run(["/usr/sbin/chroot", self.root, *command], check=True, env=env)

    def volume(self, path, files=None, owner=AGENT_ID, writable=True):
        """A new folder to mount at `path`."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o777 if writable else 0o755)  # as an emptyDir is
        os.chown(folder, owner, owner)
        if files:
            lay_out_as_config_map(folder, files)
        options = ["bind", "rw" if writable else "ro"]
        return {"destination": path, "type": "bind", "source": str(folder), "options": options}

    def file(self, path, text):
        """A new file to mount at `path`."""
        source = Path(tempfile.mkdtemp(dir=self.folder), "file")
        source.parent.chmod(0o755)
        source.write_text(text)
        source.chmod(0o644)
        return {
            "destination": str(path),
            "type": "bind",
            "source": str(source),
            "options": ["bind"],
        }

    def config(self, *command):
        """No capability, no new privilege, a read-only root, and a network with only a loopback."""
        kinds = ("pid", "mount", "ipc", "uts", "network")
        confined = "corral-container" in loaded_apparmor_profiles()
        return {
            "ociVersion": "1.0.2",
            "root": {"path": str(self.root), "readonly": True},
            "process": {
                "args": command,
                "cwd": "/work",
                "env": ["PATH=/usr/bin:/bin", "HOME=/home/agent"],
                "user": {"uid": AGENT_ID, "gid": AGENT_ID},
                "capabilities": {"bounding": []},
                "noNewPrivileges": True,
                **({"apparmorProfile": "corral-container"} if confined else {}),
            },
            "mounts": KERNEL_MOUNTS + [self.volume(at) for at in ("/work", "/home/agent", "/tmp")],
            "linux": {"namespaces": [{"type": kind} for kind in kinds], "seccomp": SECCOMP},
        }

    def run(self, config):
        bundle = Path(tempfile.mkdtemp(dir=self.folder))
        bundle.chmod(0o755)
        (bundle / "config.json").write_text(json.dumps(config))
        crun = ["crun", "--cgroup-manager=disabled", "--root", self.folder / "state"]
        result = subprocess.run(
            [*crun, "run", "--bundle", bundle, bundle.name],
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )
        print(result.stdout, result.stderr)
        if "cgroups in hybrid mode not supported" in result.stderr:
            pytest.skip("crun refuses this machine's cgroups: use tests/guest/run --containers")
        return result
