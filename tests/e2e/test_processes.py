"""What a command can do as a process, and that nothing outlives it."""

import os
import signal
from pathlib import Path

import pytest
from support import namespace
from support.records import logged, of_type, on_terminal, read_until
from support.user import PYTHON, ask, is_alive, listing, wait_until


def python(code):
    return f"{PYTHON} -c '{code}'"


def descendants(pid):
    children = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        children += (task / "children").read_text().split()
    return children + [below for child in children for below in descendants(child)]


@pytest.mark.core
def test_no_privileges_and_a_filter(anyone):
    status = anyone.confined("cat", "/proc/self/status").stdout
    fields = {name: value.split() for name, value in (x.split(":") for x in status.splitlines())}
    assert fields["NoNewPrivs"] == ["1"] and fields["Seccomp"] == ["2"]
    assert {int(fields[name][0], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
    assert int(fields["Uid"][0]) == (anyone.uid or 65532)
    anyone.only_unconfined("unshare --user true")


@pytest.mark.core
def test_no_other_process_gives_up_its_environment(anyone):
    neighbour = anyone.start("sleep", "60", env={"DECOY": "hunter2"})
    script = "grep -qs hunter2 /proc/[0-9]*/environ /proc/1/cmdline"
    anyone.only_unconfined(script, env={"DECOY": "hunter2"})
    anyone.only_unconfined(f"kill -0 {neighbour.pid}")


def test_init_is_out_of_reach(user):
    shell = user.start_confined("sh")
    shell.stdin.write("sleep 60 & sibling=$!\n")
    for script in (
        "ls /proc/{}/fd",
        "prlimit --pid {} --nofile=3",
        "renice 19 {}",
        ": </proc/{}/mem",
    ):
        assert ask(shell, script.format("$sibling")) == 0, script
        assert ask(shell, script.format(1)) != 0, script
    # A stopped or dead init would never report the end.
    assert ask(shell, "kill -STOP $sibling && kill -KILL $sibling") == 0
    ask(shell, "kill -STOP 1; kill -KILL 1")
    shell.communicate("wait $sibling; exit $?\n", 60)
    assert shell.returncode == 137 and of_type(logged(user), "end")[0]["outcome"] == "exited"


def test_no_descriptor_is_inherited(user):
    with open(user.write(user.folder / "file")) as file:
        user.only_unconfined(f"test -e /proc/self/fd/{file.fileno()}", pass_fds=[file.fileno()])


def test_exit_statuses(user):
    user.write("plain")
    for command, status in [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -TERM $$"], 143),
        (["./plain"], 126),
        (["no-such-program"], 127),
    ]:
        assert user.confined(*command).returncode == status


def test_the_policys_shell(user):
    flags = ["--policy", user.write(user.folder / "p.yaml", "shell: /bin/bash")]
    result = user.corral("shell", *flags, input="echo $SHELL ${BASH_VERSION:+bash}")
    assert result.stdout == "/bin/bash bash\n"
    user.write(user.folder / "p.yaml", "shell: /bin/nosuch")
    assert user.corral("shell", *flags, input="").returncode == 125


def test_a_server_can_bind_any_port_but_the_redirects(user):
    code = 'import socket\nfor port in {*range(1, 65536)} - {4}: socket.socket().bind(("", port))'
    user.confined_sh(python(code), check=True)


@pytest.mark.core
@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_nothing_outlives_a_run(user, ending):
    mounts = Path("/proc/self/mountinfo").read_text()
    shell = user.start_confined("sh", flags=["--allow", "example.com"])
    ask(shell, "getent hosts example.com; (trap '' TERM HUP; setsid sleep 100 &) </dev/null")
    processes = descendants(shell.pid)
    assert len(processes) >= 4  # the gateway, init, the shell and its daemon
    if ending:
        shell.send_signal(ending)
    else:
        shell.stdin.close()
    assert shell.wait(60) == {None: 0, signal.SIGKILL: -9}.get(ending, 128 + (ending or 0))
    wait_until(lambda: not any(map(is_alive, processes)))
    assert Path("/proc/self/mountinfo").read_text() == mounts
    user.confined("true", check=True)
    assert listing(user.project) == []
    assert not [path for path in user.home.rglob("*") if path.is_socket()]


@pytest.mark.core
def test_nested_permits_namespaces_and_says_so(user):
    user.write("secret", "x")
    flags = ["--nested", "--quiet"]
    result = user.confined_sh("unshare -Urm mount -t tmpfs none /tmp", flags=flags, check=True)
    assert "weaker" in result.stderr
    flags += ["--review", "--deny", "secret"]
    user.confined_sh("unshare -Urm mount -t tmpfs none /tmp", flags=flags, check=True)
    user.only_unconfined("unshare -Urm sh -c 'umount secret; grep x secret'", flags=flags)


def test_a_device_is_granted_by_name(root):
    node = root.folder / "device"
    os.mknod(node, 0o020000, os.makedev(1, 5))
    node.chmod(0o666)
    root.only_unconfined(f"head -c1 {node}", flags=["--rw", root.folder])
    root.confined_sh(f"head -c1 {node}", flags=["--device", node], check=True)
    assert root.confined("true", flags=["--device", root.write("plain")]).returncode == 125


def test_gpu_grants_the_drivers_devices_or_refuses(user):
    """A stand-in: /dev/zero under a GPU's name, in a /dev of the test's own."""
    dev = user.mkdir(user.folder / "dev")
    namespace.mount("none", dev, "tmpfs", options="mode=755")
    for name in ("null", "zero", "full", "random", "urandom", "tty"):
        (dev / name).touch()
        namespace.mount(f"/dev/{name}", dev / name, flags=namespace.MS_BIND)
    namespace.mount(dev, "/dev", flags=namespace.MS_BIND | namespace.MS_REC)
    try:
        assert "no GPU" in user.confined("true", flags=["--gpu"]).stderr
        (dev / "nvidia0").touch()
        namespace.mount("/dev/zero", "/dev/nvidia0", flags=namespace.MS_BIND)
        user.only_unconfined("head -c1 /dev/nvidia0")
        user.confined_sh("head -c1 /dev/nvidia0; ls /sys/class", flags=["--gpu"], check=True)
    finally:
        namespace.unmount("/dev")
        namespace.unmount(dev)


@pytest.mark.core
def test_roots_command_is_unprivileged_on_the_host(root):
    shell = root.start_confined("sh")
    assert ask(shell, "touch made; cat /etc/shadow") == 1
    assert Path(f"/proc/{descendants(shell.pid)[-1]}").stat().st_uid != 0
    assert (root.project / "made").stat().st_uid == 0
    root.only_unconfined("chmod u+s made")


def test_root_keeps_the_owner_of_anothers_project(root):
    os.chown(root.project, 1234, 1234)
    root.confined_sh("git init -q; git status", check=True)
    assert (root.project / ".git").stat().st_uid == 1234


def test_root_without_id_mapping(root):
    namespace.mount("none", root.project, "ramfs")
    try:
        assert "no id-mapping" in root.confined("touch", "made", check=True).stderr
        root.only_unconfined("head -c0 /etc/shadow")
        root.only_unconfined("test -w /proc/sys/kernel/core_pattern")
        root.only_unconfined("test -w /etc/hostname -o -w /usr")
    finally:
        namespace.unmount(root.project)


def test_root_cannot_leave_a_file_capability_under_nested(root):
    capability = 'b"\\0\\0\\0\\2" + bytes(8) + b"\\10" + bytes(7)'  # CAP_WAKE_ALARM
    code = f'import os; os.setxattr("file", "security.capability", {capability})'
    root.write("file")
    root.only_unconfined(f"unshare -Ur {python(code)}", flags=["--nested"])


def test_a_wildcard_passes_no_proxy_setting(user):
    proxy = {"HTTPS_PROXY": "http://me:hunter2@127.0.0.1:9"}
    user.only_unconfined("env | grep hunter2", flags=["--env", "*"], env=proxy)


def test_an_agents_first_run_on_a_terminal_offers_presets(user):
    user.write("package.json", "{}")
    words = ["run", "--agent", "claude", "--", "sh", "-c", "echo started >&2"]
    with on_terminal(user, *words) as (process, keyboard):
        assert "preset:npm" in read_until(keyboard, "[y/N]")
        os.write(keyboard, b"n\n")
        assert process.wait(60) == 0
    with on_terminal(user, *words) as (process, keyboard):
        assert "preset" not in read_until(keyboard, "started")
        assert process.wait(60) == 0
