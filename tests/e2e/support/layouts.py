"""Stand-ins for the file layouts of other systems, made of this machine's programs.

Each is a root folder. A command gets a mount namespace of its own and pivots into it, so the kernel
and the test's network stay the same.
"""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import namespace
from support.lab import SYSTEM_BUNDLE
from support.namespace import MS_BIND, MS_REC, checked, libc
from support.user import SYSTEM_PATH, User

PROGRAMS = "sh bash env cat ls ln mkdir mv rm touch chmod id git curl ssh unshare mount".split()
PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}[platform.machine()]
UID = 61000


def libraries_of(programs):
    """The loader among them."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}


class Layout:
    def __init__(self, scratch, prefix):
        self.root = Path(tempfile.mkdtemp(dir=scratch))
        namespace.mount("none", self.root, "tmpfs", options="mode=755")
        self.disk = Path(tempfile.mkdtemp(dir=scratch))  # an overlay's changes need a real one
        self.disk.chmod(0o755)
        self.prefix = prefix
        self.env = {"TERM": "xterm", "LANG": "C.UTF-8", "PATH": SYSTEM_PATH}
        self.programs = [shutil.which(name, path=SYSTEM_PATH) for name in PROGRAMS]
        self.libraries = libraries_of([*self.programs, *self.own_programs(prefix)])
        for name in ("/dev", "/proc", "/sys"):
            self.bind(name, name)
        for name in ("/tmp", "/var/tmp"):
            self.mkdir(name).chmod(0o1777)
        self.write("/etc/group", f"root:x:0:\ntester:x:{UID}:\n")

    @staticmethod
    def own_programs(folder):
        return [
            path
            for path in folder.rglob("corral*")
            if path.is_file() and path.name != "corral-as-mac"
        ]

    def at(self, path):
        return self.root / str(path).lstrip("/")

    def mkdir(self, path):
        self.at(path).mkdir(parents=True, exist_ok=True)
        return self.at(path)

    def write(self, path, text="", mode=0o644):
        self.mkdir(Path(path).parent)
        self.at(path).write_text(text)
        self.at(path).chmod(mode)

    def link(self, path, target):
        self.mkdir(Path(path).parent)
        self.at(path).symlink_to(target)

    def copy(self, source, path):
        self.mkdir(Path(path).parent)
        shutil.copyfile(source, self.at(path))
        self.at(path).chmod(0o755)
        return self.at(path)

    def bind(self, source, path):
        namespace.mount(source, self.mkdir(path), flags=MS_BIND | MS_REC)

    def mount_tmpfs(self, path):
        namespace.mount("none", self.mkdir(path), "tmpfs", options="mode=755")

    def add_accounts(self, shell):
        lines = f"root:x:0:0::/root:{shell}\ntester:x:{UID}:{UID}::/home/tester:{shell}\n"
        self.write("/etc/passwd", lines)
        self.env["SHELL"] = shell

    def add_homes(self, path):
        self.homes = path
        self.bind(self.disk, path)

    def add_merged_usr(self, corral):
        for name in ("bin", "sbin", "lib", "lib64"):
            self.mkdir(f"/usr/{name}")
            self.link(f"/{name}", f"usr/{name}")
        for program in self.programs:
            self.copy(program, f"/usr/bin/{Path(program).name}")
        for library in self.libraries:
            self.copy(library, library)
        shutil.copytree(self.prefix, self.mkdir(corral), dirs_exist_ok=True)
        self.corral = Path(corral, "bin/corral")
        self.add_accounts("/bin/bash")

    def trust(self, lab):
        """Takes the lab's names and its CA."""
        self.at(self.bundle).write_text(lab.ca.path.read_text())
        self.at(self.hosts).write_text(lab.hosts.read_text())

    def close(self):
        namespace.unmount(self.root)


class Wsl(Layout):
    """Ubuntu in WSL 2: mounts in /usr and /mnt, and Windows on PATH."""

    def __init__(self, scratch, prefix):
        super().__init__(scratch, prefix)
        self.add_merged_usr("/opt/corral")
        self.add_homes("/home")
        for path in ("/usr/lib/wsl/lib", "/usr/lib/wsl/drivers", "/usr/lib/modules/6.6.87.2"):
            self.mount_tmpfs(path)
            self.write(f"{path}/file", "mounted\n")
        self.write("/usr/lib/os-release", "ID=ubuntu\n")
        self.write("/usr/share/doc/file", "shared\n")
        self.mkdir("/usr/local/bin")
        for path in ("/mnt/c", "/mnt/wsl", "/run"):
            self.mount_tmpfs(path)
        self.write("/mnt/wsl/resolv.conf", "nameserver 127.0.0.1\n")
        self.link("/etc/resolv.conf", "/mnt/wsl/resolv.conf")
        self.write("/mnt/c/Windows/System32/cmd.exe", "MZ", 0o777)
        self.write("/mnt/c/Program Files/nodejs/npm", "#!/bin/sh\n", 0o777)
        self.mkdir("/run/WSL")
        self.bundle, self.hosts = SYSTEM_BUNDLE, "/etc/hosts"
        self.write(self.bundle)
        self.write(self.hosts)
        self.env["PATH"] += ":/usr/lib/wsl/lib:/mnt/c/Windows/System32:/mnt/c/Program Files/nodejs/"
        self.env.update(WSL_DISTRO_NAME="Ubuntu", WSL_INTEROP="/run/WSL/8_interop")


class Fedora(Layout):
    """As on its atomic desktops, where /home, /opt and /usr/local are links into /var."""

    def __init__(self, scratch, prefix):
        super().__init__(scratch, prefix)
        self.add_merged_usr("/var/usrlocal")
        self.corral = Path("/usr/local/bin/corral")
        self.add_homes("/var/home")
        for name in ("home", "opt", "srv"):
            self.mkdir(f"/var/{name}")
            self.link(f"/{name}", f"var/{name}")
        self.link("/usr/local", "../var/usrlocal")
        self.write("/var/usrlocal/bin/local-tool", "#!/bin/sh\necho local\n", 0o755)
        self.write("/run/systemd/resolve/stub-resolv.conf", "nameserver 127.0.0.53\n")
        self.link("/etc/resolv.conf", "../run/systemd/resolve/stub-resolv.conf")
        self.write("/etc/authselect/nsswitch.conf", "hosts: files resolve dns\npasswd: files\n")
        self.link("/etc/nsswitch.conf", "authselect/nsswitch.conf")
        self.write("/etc/ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n")
        self.write("/usr/lib/systemd/ssh_config.d/20-proxy.conf", "Port 2222\n")
        self.link("/etc/ssh/ssh_config.d/20.conf", "/usr/lib/systemd/ssh_config.d/20-proxy.conf")
        self.bundle, self.hosts = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/hosts"
        self.write(self.bundle)
        self.write(self.hosts)
        namespace.mount(self.at("/usr"), self.at("/usr"), flags=MS_BIND)
        namespace.mount("none", self.at("/usr"), flags=MS_BIND | namespace.MS_REMOUNT_READ_ONLY)


class NixOs(Layout):
    """No /lib, and nothing in /bin and /usr/bin but sh and env. All else is a link into /nix."""

    def __init__(self, scratch, prefix):
        super().__init__(scratch, prefix)
        self.mount_tmpfs("/nix")
        libraries, system, etc = (self.in_store(name) for name in ("glibc", "system", "etc"))
        for library in self.libraries:
            self.copy(library, f"{libraries}/lib/{library.name}")
        for program in map(Path, self.programs):
            path = f"{self.in_store(program.name)}/bin/{program.name}"
            self.relink(self.copy(program, path))
            self.link(f"{system}/sw/bin/{program.name}", path)
        corral = self.in_store("corral")
        shutil.copytree(prefix, self.at(corral))
        for program in self.own_programs(self.at(corral)):
            self.relink(program)
        self.link(f"{system}/sw/bin/corral", f"{corral}/bin/corral")
        self.corral = Path("/run/current-system/sw/bin/corral")
        self.link("/run/current-system", system)
        self.link("/bin/sh", f"{self.in_store('sh')}/bin/sh")
        self.link("/usr/bin/env", f"{self.in_store('env')}/bin/env")
        self.write("/run/wrappers/bin/sudo", "#!/bin/sh\n", 0o755)
        self.link("/etc/static", etc)
        included = f"{self.in_store('systemd')}/20-proxy.conf"
        self.write(included, "Port 2222\n", 0o444)
        for name, text in (
            ("hosts", ""),
            ("nsswitch.conf", "hosts: files dns\npasswd: files\n"),
            ("ssl/certs/ca-certificates.crt", ""),
            ("ssh/ssh_config", f"Include {included}\n"),
        ):
            self.write(f"{etc}/{name}", text, 0o444)
            self.link(f"/etc/{name}", f"/etc/static/{name}")
        self.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
        self.bundle, self.hosts = f"{etc}/ssl/certs/ca-certificates.crt", f"{etc}/hosts"
        self.at("/nix/store").chmod(0o1775)
        self.add_homes("/home")
        self.add_accounts("/run/current-system/sw/bin/bash")
        self.env["PATH"] = "/run/wrappers/bin:/run/current-system/sw/bin"

    @staticmethod
    def in_store(name):
        return f"/nix/store/{name.encode().hex():0<32}-{name}"

    def relink(self, program):
        folder = f"{self.in_store('glibc')}/lib"
        loader = next(path.name for path in self.libraries if path.name.startswith("ld-"))
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", folder, program], check=True)
        if program.suffix != ".so":
            subprocess.run(
                ["patchelf", "--set-interpreter", f"{folder}/{loader}", program], check=True
            )


class Resident(User):
    """A user of a layout. `home` and `project` are as the test sees them, and the others inside."""

    def __init__(self, layout, uid):
        folder = Path(tempfile.mkdtemp(dir=layout.disk))
        folder.chmod(0o755)
        super().__init__(folder, uid, uid, layout.corral)
        self.layout = layout
        self.home_inside = Path("/home", folder.name, "home")
        self.project_inside = self.home_inside / "project"
        self.env = {**layout.env, "HOME": str(self.home_inside)}

    def start(self, *command, cwd=None, env=None, before=None, **options):
        """`before` is called last, in the command's own process."""
        cwd = cwd or self.project_inside

        def enter():
            checked(libc.unshare(namespace.CLONE_NEWNS))
            os.chdir(self.layout.root)
            checked(libc.syscall(PIVOT_ROOT, b".", b"."))
            namespace.unmount(".")
            os.chdir(cwd)
            os.setgroups([])
            os.setgid(self.gid)
            os.setuid(self.uid)
            if before:
                before()

        process = subprocess.Popen(
            [str(word) for word in command],
            env={**self.env, "PWD": str(cwd), **(env or {})},
            preexec_fn=enter,
            text=True,
            start_new_session=True,
            **{stream: subprocess.PIPE for stream in ("stdin", "stdout", "stderr")},
            **options,
        )
        self.started.append(process)
        return process
