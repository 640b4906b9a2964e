"""corral in stand-ins for the layouts of WSL 2, NixOS and Fedora."""

import contextlib
import ctypes
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from support import namespace
from support.layouts import UID, Fedora, NixOs, Resident, Wsl
from support.tools import require
from support.user import PYTHON, wait_until

pytest_plugins = ["support.lab"]

COMMIT = "git add . && git -c user.name=A -c user.email=a@a.test commit -qm message"
# What WSL's /init needs to start a Windows program. The vsock has no valid type, so none is made.
INTEROP = r"""
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
int main(void) {
  struct sockaddr_un server = {AF_UNIX, "/run/WSL/8_interop"};
  int has_vsock = socket(AF_VSOCK, -1, 0) < 0 && errno == EINVAL;
  int link = socket(AF_UNIX, SOCK_STREAM, 0);
  int has_server = connect(link, (struct sockaddr*)&server, sizeof server) == 0;
  int ends[2];
  int has_datagrams = socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0;
  int has_streams = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
  printf("vsock %d server %d\npairs %d %d\n", has_vsock, has_server, has_datagrams, has_streams);
}
"""


@pytest.fixture(scope="module")
def layouts(scratch, prefix):
    if not namespace.IS_ROOT:
        pytest.skip("only root can make a system of root's")
    require("patchelf", "gcc", "ssh", "git", "curl")
    made = {}
    yield lambda kind: made.get(kind) or made.setdefault(kind, kind(scratch, prefix))
    for layout in made.values():
        layout.close()


@pytest.fixture
def move_to(layouts):
    people = []

    def make(kind, uid=UID):
        people.append(Resident(layouts(kind), uid))
        return people[-1]

    yield make
    for person in people:
        person.stop_all()


@pytest.fixture(params=[Wsl, NixOs, Fedora])
def resident(request, move_to):
    return move_to(request.param)


@pytest.fixture
def interop(layouts, tmp_path):
    """Puts the stand-in for WSL's /init in place, and listens at its socket."""
    wsl = layouts(Wsl)
    (tmp_path / "init.c").write_text(INTEROP)
    subprocess.run(["gcc", "-o", wsl.at("/init"), tmp_path / "init.c"], check=True)
    path = wsl.at(wsl.env["WSL_INTEROP"])
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        path.chmod(0o777)
        server.listen(16)
        yield
    path.unlink()


def add_listener():
    """As WSL's mirrored networking does to every process. The command inherits the descriptor."""
    allow, notify = 0x7FFF0000, 0x7FC00000
    SECCOMP.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(SECCOMP.seccomp_init(allow))
    SECCOMP.seccomp_rule_add(rules, notify, SECCOMP.seccomp_syscall_resolve_name(b"acct"), 0)
    assert SECCOMP.seccomp_load(rules) == 0
    listener = SECCOMP.seccomp_notify_fd(rules)
    # Another process must hold it, as WSL's init does.
    ours, theirs = os.pipe()
    if os.fork() == 0:
        os.dup2(listener, 0), os.dup2(ours, 1), os.closerange(2, 65536)
        os.read(1, 1)
        os._exit(0)
    os.set_inheritable(theirs, True)


SECCOMP = ctypes.CDLL("libseccomp.so.2")


def test_everyday_work_is_confined_and_corral_has_nothing_to_say(resident):
    resident.write("../private", "private")
    resident.write("script", "#!/usr/bin/env bash\necho $PWD\n", 0o755)
    resident.sh(f"git init -q && {COMMIT}", check=True)
    script = (
        f"./script; echo new >file; git config user.name c; {COMMIT}; ! cat ~/private 2>/dev/null"
    )
    result = resident.confined_sh(script)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"{resident.project_inside}\n"
    assert resident.sh("git rev-list --count HEAD; git config user.name").stdout == "2\nc\n"


def test_names_certificates_and_secrets_work(resident, lab):
    site = lab.serve("a.test", "b.test")
    resident.layout.trust(lab)
    resident.env["KEY"] = "the-real-key"
    script = 'curl -sS -H "Authorization: $KEY" https://a.test; ! curl -s https://b.test'
    result = resident.confined_sh(script, flags=["--secret", "KEY@a.test"], check=True)
    assert result.stdout == "hello from a.test\n"
    assert [request.headers["Authorization"] for request in site.requests] == ["the-real-key"]


@pytest.mark.slow
def test_a_review_is_staged_and_applied(resident):
    resident.write("folder/file", "old\n")
    resident.sh(f"git init -q && {COMMIT}", check=True)
    resident.confined_sh(f"mv folder moved; {COMMIT}", flags=["--review"], check=True)
    assert not (resident.project / "moved").exists()
    resident.corral("apply", check=True)
    assert resident.sh("git rev-list --count HEAD; cat moved/file").stdout == "2\nold\n"


@pytest.mark.slow
def test_doctor_finds_no_problem(resident):
    assert json.loads(resident.corral("doctor", "--json").stdout)["ready"]


@pytest.mark.slow
def test_verify_finds_no_breach(resident):
    resident.corral("verify", timeout=300, check=True)


@pytest.mark.parametrize("kind", [Wsl, NixOs, Fedora])
@pytest.mark.slow
def test_root_is_confined_too(move_to, kind):
    root = move_to(kind, 0)
    root.write("../private", "private")
    root.only_unconfined("touch made; cat ~/private")
    assert (root.project / "made").exists()


@pytest.mark.parametrize("kind", [NixOs, Fedora])
def test_ssh_takes_the_systems_included_settings(move_to, kind):
    assert "port 2222\n" in move_to(kind).confined("ssh", "-G", "a.test").stdout


def test_nixos_keeps_the_users_profile_shell_and_settings(move_to):
    person = move_to(NixOs)
    nix, profile = person.layout, NixOs.in_store("profile")
    nix.write(f"{profile}/bin/own-tool", "#!/bin/sh\necho own\n", 0o555)
    nix.write(f"{profile}/gitconfig", "[user]\nname = From the store\n", 0o444)
    person.link("../.local/state/nix/profiles/profile", profile)
    person.link("../.nix-profile", ".local/state/nix/profiles/profile")
    person.link("../.config/git/config", f"{profile}/gitconfig")
    person.env["PATH"] = f"{person.home_inside}/.nix-profile/bin:{person.env['PATH']}"
    person.env["LOCALE_ARCHIVE"] = f"{profile}/locale-archive"
    script = "own-tool; git config user.name; echo $LOCALE_ARCHIVE; cat /etc/passwd"
    lines = person.confined_sh(script).stdout.splitlines()
    assert lines[:3] == ["own", "From the store", person.env["LOCALE_ARCHIVE"]]
    assert lines[3].endswith(person.env["SHELL"])


def test_fedora_keeps_usr_local_and_denies_by_either_name_of_the_home(move_to):
    person = move_to(Fedora)
    person.write("secret", "secret")
    assert person.confined_sh("local-tool").stdout == "local\n"
    names = (person.project_inside / "secret", f"/var{person.project_inside}/secret")
    for denied in names:
        person.only_unconfined(f"cat {names[0]} || cat {names[1]}", flags=["--deny", denied])


def test_sudo_installs_around_wsls_mounts(move_to):
    person = move_to(Wsl)
    made = "/usr/new /usr/bin/new /usr/lib/new /usr/lib/wsl/new /usr/share/doc/new /etc/new"
    install = f"sudo touch {made}; sudo rm /usr/share/doc/file; sudo mkdir /usr/lib/package"
    person.confined_sh(install, flags=["--sudo"], check=True)
    look = f"""ls -d {made} /usr/lib/package >/dev/null; ! test -e /usr/share/doc/file
        cat /usr/lib/os-release /usr/lib/wsl/lib/file /usr/lib/modules/*/file
        ! sudo touch /usr/lib/wsl/lib/new"""
    assert person.confined_sh(look, flags=["--sudo"], check=True).stdout.split() == [
        "ID=ubuntu",
        "mounted",
        "mounted",
    ]
    assert not any(person.layout.at(path).exists() for path in made.split())
    assert person.layout.at("/usr/share/doc/file").exists()


@pytest.mark.parametrize(
    "rule, script",
    [
        ("deny:/usr/share", "cat /usr/share/doc/file"),
        ("deny:/usr/lib/wsl", "cat /usr/lib/wsl/lib/file"),
        ("deny:/usr/lib/wsl/lib/file", "cat /usr/lib/wsl/lib/file"),
        ("deny-write:/usr/share", "sudo touch /usr/share/doc/new"),
        ("deny-write:/usr/local", "sudo touch /usr/local/new"),
        ("deny-write:/usr/lib", "sudo mkdir /usr/lib/new || sudo mkdir /usr/lib/modules/new"),
    ],
)
def test_rules_hold_within_the_parts_of_usr(move_to, rule, script):
    person = move_to(Wsl)
    person.write("corral.yaml", f"fs: ['{rule}']\n")
    result = person.confined_sh("cat /usr/lib/os-release; " + script, flags=["--sudo"])
    assert (result.returncode, result.stdout) == (1, "ID=ubuntu\n")
    (person.project / "corral.yaml").unlink()
    person.confined_sh(script, flags=["--sudo"], check=True)


def test_sudo_works_on_nixos_and_does_not_hide_a_linked_usr_local(move_to):
    script = "sudo touch /etc/new; sudo id -u"
    assert move_to(NixOs).confined_sh(script, flags=["--sudo"], check=True).stdout == "0\n"
    refused = move_to(Fedora).confined_sh(script, flags=["--sudo"])
    assert refused.returncode == 125 and "/usr/local" in refused.stderr


def test_a_windows_program_is_no_way_out(move_to, interop):
    person = move_to(Wsl)
    person.write("planted.exe", "MZ", 0o755)
    # From Linux 6.7 a user namespace has a binfmt_misc of its own. Before, the mount is refused.
    register = f"""mount -t binfmt_misc none /tmp || exit 77
        echo :WSLInterop:M::MZ::/init:FP >/tmp/register
        exec unshare --map-user={UID} --map-group={UID} "$@" """
    wsl = ("unshare", "-Urm", "sh", "-ec", register, "-")
    outside = person.run(*wsl, "sh", "-c", "./planted.exe")
    if outside.returncode == 77:
        pytest.skip("this kernel has one binfmt_misc for the whole machine")
    assert outside.stdout.startswith("vsock 1 server 1")
    for flags in (
        [],
        ["--ro", "/", "--rw", "/run/WSL", "--env", "*"],
        ["--nested", "--ro", "/run"],
    ):
        inside = person.run(*wsl, person.corral_path, *flags, "--", "sh", "-c", "./planted.exe")
        assert inside.stdout.startswith("vsock 0 server 0")
    for words in (["--socket", person.env["WSL_INTEROP"], "--", "id"], ["--", "cmd.exe"]):
        result = person.corral(*words)
        assert result.returncode == 125 and "Windows program" in result.stderr


def test_under_another_supervisor_an_older_kernel_still_confines(move_to, interop, lab):
    person = move_to(Wsl)
    lab.serve("a.test")
    person.layout.trust(lab)
    person.drop("socket-right")
    options = {"before": add_listener, "close_fds": False}
    flags = ["--ro", "/", "--allow", "a.test"]
    result = person.confined_sh("/init; curl -sS https://a.test", flags=flags, **options)
    assert result.stdout == "vsock 0 server 0\npairs 0 1\nhello from a.test\n"
    assert "no Unix socket" in result.stderr
    checks = json.loads(person.corral("doctor", "--json", **options).stdout)["checks"]
    assert "other-supervisor" in (check["cause"] for check in checks)

    person.write("folder/file", "old\n")
    person.confined_sh("mv folder moved", flags=["--review"], check=True, **options)
    person.corral("apply", check=True, **options)
    assert (person.project / "moved/file").read_text() == "old\n"

    person.drop("socket-right,socket-checks")
    assert "server 1" in person.confined("/init", flags=flags, **options).stdout


def test_what_needs_a_socket_is_refused_under_another_supervisor(move_to):
    person = move_to(Wsl)
    person.sh("git init -q && git remote add origin git@a.test:shop.git", check=True)
    # --nested leaves Landlock out, as an older kernel lacks its right for sockets.
    flags = ["--nested", "--git-ssh"]
    person.corral("explain", *flags, check=True)
    result = person.confined("id", flags=flags, before=add_listener, close_fds=False)
    assert result.returncode == 125 and "networkingMode=nat" in result.stderr


@contextlib.contextmanager
def windows_drive(person):
    """Shows the project as /mnt/d/project."""
    if not Path("/dev/fuse").exists():
        pytest.skip("this machine has no FUSE")
    drive = person.layout.mkdir("/mnt/d")
    script = Path(__file__).parent / "support/caseless_fs.py"
    server = subprocess.Popen([PYTHON, script, person.home, drive])
    try:
        wait_until(lambda: server.poll() is not None or drive.is_mount())
        assert server.poll() is None, "it needs python3-fusepy"
        yield {"cwd": "/mnt/d/project"}
        namespace.unmount(drive)
    finally:
        server.kill()
        server.wait()


def test_a_rule_on_a_windows_drive_is_refused_or_holds_in_a_copy(move_to):
    person = move_to(Wsl)
    person.env["XDG_STATE_HOME"] = f"{person.home_inside.parent}/state"
    person.write("key", "secret")
    person.write("file", "plain")
    with windows_drive(person) as there:
        assert person.confined("cat", "KEY", **there).stdout == "secret"
        for flags in (["--deny", "key"], ["--deny", "**/*.pem"], ["--agent", "claude"]):
            result = person.confined("cat", "KEY", flags=flags, **there)
            assert result.returncode == 125 and "--review" in result.stderr
        flags = ["--deny", "key", "--review"]
        assert person.confined("cat", "KEY", "key", "file", flags=flags, **there).stdout == "plain"
        person.sh("git init -q", check=True)
        assert "letter case" in person.confined("id", **there).stderr
