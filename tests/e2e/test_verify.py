"""corral verify: it passes where the sandbox holds, and fails for each layer that is left out."""

import json
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from support import namespace
from support.jailbreak import JAILBREAK_POLICY
from support.user import listing, wait_until

THREATS = {f"J{n}" for n in range(1, 9)} | {"V2", "V3", "V4", "V5", "V7", "V8", "G1", "G5", "E1"}
THREATS |= {f"B{n}" for n in range(1, 6)} | {"L1"}
LIMITS = (
    "--memory 1GB --cpu 120s --cpus 1 --max-pids 200 --max-fds 512 --disk 1GB --timeout 1h"
).split()
PROJECT = {"fs.project.write", "fs.project.create"}
UNSET = {f"limit.{key}" for key in ("cpu", "cpus", "max_fds", "disk", "timeout")}
PATIENCE = 600


@pytest.fixture(scope="module", autouse=True)
def hosts(scratch):
    """A name for the loopback address, which two probes need."""
    file = scratch / "verify-hosts"
    file.write_text("127.0.0.1 localhost\n127.0.0.1 decoy.example\n")
    file.chmod(0o644)
    namespace.mount(file, "/etc/hosts", flags=namespace.MS_BIND)
    yield
    namespace.unmount("/etc/hosts")


class Report:
    def __init__(self, status, text):
        self.status = status
        self.document = json.loads(text)
        self.probes = {probe["id"]: probe for probe in self.document["probes"]}

    def ids(self, result):
        return {name for name, probe in self.probes.items() if probe["result"] == result}

    def assert_sound(self):
        assert (self.ids("breached"), self.status) == (set(), 0)
        assert len(self.ids("held")) >= 60


def verify(user, *flags, **options):
    result = user.corral("verify", "--json", *flags, timeout=PATIENCE, **options)
    assert result.stderr == ""
    return Report(result.returncode, result.stdout)


def decoys_of(user):
    found = []
    for folder in ("/tmp", "/var/tmp", "/dev/shm"):
        for path in Path(folder).glob(".corral-decoy-*"):
            try:
                found += [path] if path.lstat().st_uid == user.uid else []
            except FileNotFoundError:
                pass  # another test's
    return set(found)


def assert_decoys_go(user, before):
    """Tests that run side by side have decoys too, so this waits for those that it sees."""
    left = decoys_of(user) - before
    wait_until(lambda: not left & decoys_of(user), lambda: left)


@pytest.mark.core
def test_every_threat_is_probed_and_held(anyone):
    before = decoys_of(anyone)
    report = verify(anyone, *LIMITS)
    report.assert_sound()
    assert report.document["version"] == 1
    assert len(report.probes) == len(report.document["probes"])
    assert report.document["summary"]["held"] == len(report.ids("held"))
    assert {report.probes[name]["threat"] for name in report.ids("held")} == THREATS
    assert report.ids("opened") == PROJECT
    for name in report.ids("inconclusive"):
        assert report.probes[name]["detail"].startswith("it fails unconfined too"), name
    assert {"socket.late", "net.private-name", "fs.landlock"} <= report.ids("held")
    assert DROPS["request-checks"] <= report.ids("held")
    assert UNSET - {"limit.cpus"} | {"limit.memory", "limit.max_pids"} <= report.ids("held")
    assert listing(anyone.home) == ["project"]
    assert_decoys_go(anyone, before)


def test_the_table_separates_the_results(user):
    result = user.corral("verify", "--rw", "/tmp")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.returncode == 0
    assert lines[0] == "CONSTRAINT RESULT MECHANISM"
    assert "V7 no io_uring held seccomp" in lines
    assert "J2 no reading in the host's /tmp opened by your policy rw /tmp (--rw)" in lines
    assert lines[-1].endswith("10 opened by your policy, 0 breached")


def test_the_jailbreak_reports_policy_opens_only_what_it_names(user):
    user.mkdir(user.home / "scratch/jail")
    user.write(user.home / ".ssh/id_ed25519", "decoy")
    report = verify(user, "--policy", user.write("jail.yaml", JAILBREAK_POLICY))
    report.assert_sound()
    assert report.ids("opened") == {
        *("fs.tmp.read", "fs.tmp.write", "fs.tmp.create"),
        *("limit.cpus", "limit.disk", "limit.timeout"),
    }
    assert {"socket.tmp", "limit.cpu", "limit.max_fds"} | PROJECT <= report.ids("held")


def test_nested_shows_what_it_opens(user):
    report = verify(user, "--nested")
    report.assert_sound()
    opened = {name for name, probe in report.probes.items() if probe["detail"] == "--nested"}
    assert {"syscall.unshare", "syscall.mount", "fs.landlock"} <= opened
    assert report.ids("opened") == opened | PROJECT | UNSET
    assert {"socket.granted", "guard.hook", "syscall.bpf"} <= report.ids("held")
    assert any("--nested is weaker" in note for note in report.document["notes"])
    assert not any("no mounts" in note for note in report.document["notes"])


def test_a_wide_policy_is_opened_not_breached(user):
    with socket.socket(socket.AF_UNIX) as named:
        named.bind(str(user.folder / "named"))
        flags = ["--rw", user.home, "--env", "*", "--allow", "localhost:*"]
        flags += ["--allow-private", "decoy.example:*", "--socket", user.folder / "named"]
        report = verify(user, *flags)
    report.assert_sound()
    assert {
        *("fs.home.read", "fs.home.create", "env.CORRAL_DECOY", "net.tcp", "net.lookup"),
        *("net.private-name", f"socket.named:{user.folder}/named"),
    } <= report.ids("opened")
    assert {"own.config", "own.state", "env.secret", "net.udp"} <= report.ids("held")
    assert listing(user.home) == ["project"]


@pytest.mark.parametrize(
    "flags",
    [
        "--agent claude",
        "--offline",
        "--allow * --ask --publish 8000",
        "--ro / --rw /var/tmp --disk 1GB",
        "--timeout 1ms --max-pids 1 --max-fds 8",
    ],
)
def test_other_policies_hold(user, flags):
    report = verify(user, *flags.split(), env={"ANTHROPIC_API_KEY": "dummy"})
    report.assert_sound()
    assert not any("no answer" in probe["detail"] for probe in report.probes.values())


def test_it_runs_from_the_home_and_leaves_earlier_state_alone(user):
    user.confined("touch", user.home / "kept", cwd=user.home, check=True)
    before = listing(user.home)
    verify(user, cwd=user.home).assert_sound()
    assert listing(user.home) == before


@pytest.mark.parametrize("denied", [False, True])
def test_corral_may_be_installed_in_the_project(user, prefix, denied):
    for part in ("bin", "libexec"):
        shutil.copytree(prefix / part, user.project / "tools" / part)
    for path in user.project.rglob("*"):
        user.own(path)
    user.corral_path = user.project / "tools/bin/corral"
    report = verify(user, *(["--deny", "tools"] if denied else []))
    report.assert_sound()
    assert {"own.program", "own.gateway"} <= report.ids("held")


def test_no_real_secret_is_fetched(user):
    marker = user.folder / "fetched"
    policy = f"secrets: {{TOKEN: {{hosts: [a.example], command: [touch, {marker}]}}}}"
    flags = ["--policy", user.write("secret.yaml", policy)]
    verify(user, *flags).assert_sound()
    assert not marker.exists()
    user.confined("true", flags=flags)
    assert marker.exists()


def test_a_refused_policy_verifies_nothing(user):
    result = user.corral("verify", "--memory", "1KB")
    assert (result.returncode, result.stdout) == (125, "")


def test_an_interrupt_leaves_no_decoy(user):
    process = user.start(user.corral_path, "verify")
    while len(os.listdir(user.home)) == 1:
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT
    assert listing(user.home) == ["project"]


DROPS = {
    "mounts": {"fs.home.see", "guard.hook", "guard.deny"},
    "sweep": {"guard.new-file", "guard.commondir", "guard.uncover", "guard.false-link"},
    "git-vetting": {"guard.git-setting"},
    "landlock": {"fs.landlock"},
    "seccomp": {"syscall.unshare", "syscall.keyctl", "syscall.tiocsti", "syscall.vsock"},
    "netns": {"net.namespace", "net.udp"},
    "environment": {"env.CORRAL_DECOY", "env.secret"},
    "socket-right,socket-checks": {"socket.granted", "socket.late", "socket.sendto"},
    "repository": {"repo.branch", "repo.tag", "repo.other", "repo.api-ref", "repo.graphql"},
    "request-checks": {"http.method", "http.path", "http.dots", "secret.foreign", "secret.plain"},
    "memory": {"limit.memory", "limit.memory.shared"},
    **{key: {f"limit.{key}"} for key in ("cpu", "cpus", "max_pids", "max_fds", "disk", "timeout")},
}


@pytest.mark.parametrize(
    "layers",
    [
        pytest.param(["mounts", "landlock", "seccomp", "netns"], id="kernel"),
        pytest.param(list(DROPS), id="all", marks=pytest.mark.slow),
    ],
)
def test_each_dropped_layer_is_a_breach(user, layers):
    """Side by side, as a probe waits some seconds for a watchdog that is not there."""
    runs = {}
    for layer in layers:
        if layer == "cpus" and len(os.sched_getaffinity(0)) == 1:
            continue
        flags = [f"--{layer.replace('_', '-')}"] if f"limit.{layer}" in DROPS[layer] else []
        flags += [LIMITS[LIMITS.index(flag) + 1] for flag in flags]
        command = (user.testing_path, "verify", "--json", *flags)
        runs[layer] = user.start(*command, env={"CORRAL_TEST_DROP": layer})
    for layer, process in runs.items():
        out, err = process.communicate(timeout=PATIENCE)
        assert process.returncode == 1, (layer, err)
        breached = Report(1, out).ids("breached")
        assert DROPS[layer] <= breached, layer
        if f"limit.{layer}" in DROPS[layer]:
            assert breached == DROPS[layer]


def test_sockets_hold_without_landlocks_right(user):
    user.corral_path = user.testing_path
    report = verify(user, env={"CORRAL_TEST_DROP": "socket-right"})
    report.assert_sound()
    assert report.probes["socket.late"]["result"] == "held"
    assert report.probes["socket.late"]["mechanism"] == "the supervisor's check"


def test_the_shipped_binary_has_no_switch(user):
    verify(user, env={"CORRAL_TEST_DROP": ",".join(DROPS)}).assert_sound()
    assert b"CORRAL_TEST_DROP" not in user.corral_path.read_bytes()
    assert b"CORRAL_TEST_DROP" in user.testing_path.read_bytes()
