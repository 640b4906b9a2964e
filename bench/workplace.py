"""A scratch home and git project for an ordinary user, with corral and its peers at hand."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ALLOWED_HOST = "api.example.test"  # gives each sandbox a network rule; never contacted
PEERS_FROM_NPM = {"srt": "@anthropic-ai/sandbox-runtime", "codex": "@openai/codex"}


@dataclass(frozen=True)
class Workplace:
    """The methods give the words that go before a command."""

    folder: Path

    @property
    def project(self) -> Path:
        return self.folder / "home/project"

    @property
    def claude(self) -> Path:
        return self.folder / "agent/bin/claude"

    def corral(self, *flags: str, install: str = "corral") -> list[str]:
        program = self.folder / install / "bin/corral"
        return [str(program), "run", "--allow", ALLOWED_HOST, *flags, "--"]

    def corral_without(self, feature: str) -> list[str]:
        """The test build, acting as if the kernel lacked `feature`."""
        return ["env", f"CORRAL_TEST_DROP={feature}", *self.corral(install="testing")]

    def bubblewrap(self, project: Path | None = None) -> list[str]:
        words = ["/usr/bin/bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc"]
        for link in map(Path, ("/bin", "/sbin", "/lib", "/lib64")):
            if link.is_symlink():
                words += ["--symlink", os.readlink(link), str(link)]
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        return [*words, "--bind", *[str(project or self.project)] * 2, "--"]

    def firejail(self) -> list[str]:
        words = "/usr/bin/firejail --quiet --noprofile --net=none --seccomp --caps.drop=all".split()
        return [
            *words,
            "--nonewprivs",
            "--private-dev",
            "--private-tmp",
            "--keep-var-tmp",
            "--writable-var",
        ]

    def codex(self) -> list[str]:
        program = self.folder / "codex/bin/codex.js"
        return [str(program), "sandbox", "--permission-profile", ":workspace", "--"]

    def srt(self) -> list[str]:
        # It leaves sockets named by pid, and fails on another user's in a shared /tmp.
        words = ["/usr/bin/env", f"TMPDIR={self.folder}", str(self.folder / "srt/dist/cli.js")]
        return [*words, "--settings", str(self.folder / "srt.json")]

    def sandboxes(self, project: Path) -> dict[str, list[str]]:
        """corral and every peer, each to be started in `project` and able to write it."""
        return {
            "no sandbox": [],
            "corral": self.corral(),
            "bubblewrap": self.bubblewrap(project),
            "firejail": self.firejail(),
            "codex sandbox": self.codex(),
            "srt": self.srt(),
        }


def copy_programs(place: Workplace, build: Path, npm: Path) -> None:
    """The build folder may be out of an ordinary user's reach."""
    for part in ("bin", "libexec"):
        shutil.copytree(build / part, place.folder / "corral" / part)
        shutil.copytree(build / "testing" / part, place.folder / "testing" / part)
    shutil.copy(build / "bench/socket_load", place.project)
    for name, package in PEERS_FROM_NPM.items():
        shutil.copytree(npm / "lib/node_modules" / package, place.folder / name)
    place.claude.parent.mkdir(parents=True)
    shutil.copy(npm / "bin/claude", place.claude)
    settings = {
        "network": {"allowedDomains": [ALLOWED_HOST], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    }
    (place.folder / "srt.json").write_text(json.dumps(settings))


def give_up_root(folder: Path) -> None:
    user = pwd.getpwnam("daemon")  # every Debian has it, and firejail does not serve "nobody"
    subprocess.run(["chown", "-R", f"{user.pw_uid}:{user.pw_gid}", folder], check=True)
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)


@contextmanager
def enter_workplace(build: Path, npm: Path) -> Iterator[Workplace]:
    """Moves this process into the project, for good, and gives up root."""
    with tempfile.TemporaryDirectory(prefix="corral-bench-", dir="/var/tmp") as folder:
        place = Workplace(Path(folder))
        place.project.mkdir(parents=True)
        copy_programs(place, build, npm)
        if os.geteuid() == 0:
            give_up_root(place.folder)
        os.chdir(place.project)
        os.environ.clear()
        os.environ.update(HOME=str(place.project.parent), PATH="/usr/local/bin:/usr/bin:/bin")
        (place.project.parent / ".gitconfig").write_text("[user]\nname = A\nemail = a@b.test\n")
        subprocess.run(["git", "init", "--quiet"], check=True)
        os.sync()
        yield place
