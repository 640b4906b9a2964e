"""What each of corral's processes holds."""

import errno
import inspect
import json
import os
import shutil
import socket
import struct
from pathlib import Path

import pytest
from conftest import BUILD
from support.injector import Stepper, auxiliary_vector
from support.user import ask, wait_until
from support.wire import status_of

pytest_plugins = ["support.lab"]

AT_EXECFN = 31
MARKER = "marker-7c1e4f0a9b2d6e8835"


def descendants(pid):
    for task in Path(f"/proc/{pid}/task").iterdir():
        for child in (task / "children").read_text().split():
            yield int(child)
            yield from descendants(child)


def holds_marker(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if rights.startswith("rw") and MARKER.encode() in os.pread(
                memory.fileno(), end - start, start
            ):
                return True
    return False


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


def holders(supervisor):
    return {name_of(pid) for pid in [supervisor, *descendants(supervisor)] if holds_marker(pid)}


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can read their memory")


@needs_root
@pytest.mark.parametrize("source", ["variable", "file", "command", "alias"])
@pytest.mark.unsanitized
def test_a_secret_is_only_in_the_broker_and_the_gateway(lab, anyone, source):
    site = lab.serve("a.test")
    file = anyone.write(anyone.home / "token", MARKER)
    named = {"file": f", file: {file}", "command": f", command: [cat, {file}]"}
    named["alias"] = named["file"]
    if source in ("variable", "alias"):
        anyone.env["TOKEN" if source == "variable" else "OTHER"] = MARKER
    text = f"secrets:\n  TOKEN: {{hosts: [a.test]{named.get(source, '')}}}\nenv: [OTHER]\n"
    policy = anyone.write(anyone.home / "policy.yaml", text)
    run = anyone.start_confined("sh", flags=["--policy", policy, "--name", "held"])

    assert ask(run, 'curl -so /dev/null -H "Authorization: Bearer $TOKEN" https://a.test') == 0
    wait_until(lambda: "corral-worker" not in map(name_of, descendants(run.pid)))

    assert site.requests[0].headers["Authorization"] == f"Bearer {MARKER}"
    assert holders(run.pid) - {"corral-gateway"} == {"corral-broker"}


@needs_root
@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize("place", ["variable", "settings", "login", "aws"])
@pytest.mark.unsanitized
def test_an_agents_key_does_not_stay_in_the_supervisor(user, place, detached):
    user.env["PATH"] += ":" + str(user.home / "bin")
    user.write(user.home / "bin/claude", "#!/bin/sh\nexec cat\n", 0o755)
    if place == "variable":
        user.env["ANTHROPIC_API_KEY"] = MARKER
    elif place == "settings":
        settings = {"env": {"ANTHROPIC_AUTH_TOKEN": MARKER}}
        user.write(user.home / ".claude/settings.json", json.dumps(settings))
    elif place == "login":
        login = {"accessToken": MARKER, "refreshToken": MARKER, "expiresAt": 2**41}
        user.write(user.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    else:
        user.env.update(CLAUDE_CODE_USE_BEDROCK="1", AWS_REGION="us-east-1")
        user.env.update(AWS_ACCESS_KEY_ID="AKIDEXAMPLE", AWS_SECRET_ACCESS_KEY=MARKER)

    if detached:
        assert user.corral("--detach", "--name", "held", "claude").returncode == 0
    else:
        user.start(user.corral_path, "--name", "held", "claude")
    (command,) = wait_until(lambda: [p for p in all_processes() if is_cat_in(p, user.project)])
    supervisor = parent_of(parent_of(command))
    top = parent_of(supervisor) if detached else supervisor
    wait_until(lambda: "corral-worker" not in map(name_of, descendants(top)))
    found = holders(top)
    user.corral("stop", "held")

    assert found == {"corral-broker"}


def all_processes():
    return [int(path.name) for path in Path("/proc").glob("[0-9]*")]


def is_cat_in(pid, folder):
    try:
        return name_of(pid) == "cat" and os.readlink(f"/proc/{pid}/cwd") == str(folder)
    except OSError:
        return False


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])


def test_the_network_closes_with_a_reason_if_the_broker_dies(lab, user):
    lab.serve("a.test")
    user.env["TOKEN"] = MARKER
    run = user.start_confined("sh", flags=["--secret", "TOKEN@a.test"])
    assert ask(run, "true") == 0

    os.kill(next(pid for pid in descendants(run.pid) if name_of(pid) == "corral-broker"), 9)
    wait_until(lambda: ask(run, "getent hosts a.test >/dev/null") != 0)

    assert "the broker has gone" in run.communicate()[1]


def watch_worker(user):
    """Installs corral with a worker that notes the parser of each question, and passes it on."""
    folder = user.folder / "install"
    shutil.copytree(user.corral_path.parents[1] / "bin", folder / "bin")
    shutil.copytree(user.corral_path.parents[1] / "libexec", folder / "libexec")
    worker = folder / "libexec/corral/corral-worker"
    real = worker.rename(worker.with_name("real"))
    log = user.write(user.home / "asked", "")
    script = f"""#!/usr/bin/python3 -I
        import socket, subprocess
        corral = socket.socket(fileno=0)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        subprocess.Popen(["{real}"], stdin=theirs)
        while question := corral.recv(40000):
            with open("{log}", "ab") as log:
                log.write(question[5 : 5 + question[4]] + b"\\n")
            ours.send(question)
            corral.send(ours.recv(40000))
    """
    worker.write_text(inspect.cleandoc(script))
    worker.chmod(0o755)
    user.corral_path = folder / "bin/corral"
    return log


@pytest.mark.unsanitized
def test_what_a_project_or_a_sandbox_wrote_is_parsed_in_a_worker(user):
    log = watch_worker(user)
    user.sh("git init -q")
    user.write("corral.yaml", "scan: mask\n")
    user.write(".env", "PASSWORD=correct-horse-battery\n")
    work = """echo '{"scripts": {"install": "x"}}' >package.json; printf '\\033[1m'"""
    policy = user.write(user.home / "audit.yaml", "audit: true\nscan: mask\n")

    assert user.confined("sh", "-c", work, flags=["--review", "--policy", policy]).returncode == 0
    user.corral("diff")

    wanted = {"git-config", "manifest", "policy", "scan", "mask", "terminal"}
    assert wanted <= set(log.read_text().split())


def test_a_launch_without_a_worker_is_refused(user):
    watch_worker(user)
    (user.corral_path.parents[1] / "libexec/corral/corral-worker").write_text("#!/bin/false\n")
    user.write("corral.yaml", "fs: ['deny:.env']\n")

    result = user.confined("touch", "ran")

    assert result.returncode == 125 and "corral-worker failed" in result.stderr
    assert not (user.project / "ran").exists()


@needs_root
def test_a_worker_answers_under_a_filter(user):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    worker = user.start(user.corral_path.parents[1] / "libexec/corral/corral-worker", stdin=theirs)
    ours.send(b"." + b"".join(struct.pack(">I", len(x)) + x for x in (b"git-config", b"[a]b=c")))

    assert b"\1a" in ours.recv(1000)
    assert "Seccomp:\t2" in Path(f"/proc/{worker.pid}/status").read_text()


def test_init_is_not_started_by_hand(user):
    result = user.run(user.corral_path.parents[1] / "libexec/corral/corral-init", "0")

    assert result.returncode == 125 and "is for corral to start" in result.stderr


def test_a_missing_init_is_named(user):
    program = user.write("bin/corral", user.corral_path.read_bytes(), 0o755)
    result = user.run(program, "run", "--", "true")

    assert result.returncode == 125 and "libexec/corral/corral-init" in result.stderr


@pytest.mark.parametrize(
    "program, switch",
    [("bin/corral", b"request-checks"), ("libexec/corral/corral-init", b"patient-calls")],
)
def test_a_release_has_none_of_the_tests_switches(program, switch):
    if "CMAKE_BUILD_TYPE:STRING=Release" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("this is not a release build")

    assert switch in (BUILD / "testing" / program).read_bytes()
    assert switch not in (BUILD / program).read_bytes()


@pytest.mark.unsanitized
@pytest.mark.parametrize("call", ["openat", "socket", "kill", "dup"])
def test_a_workers_filter_refuses_what_it_could_do_before(user, call):
    def result(is_confined):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        program = user.corral_path.parents[1] / "libexec/corral/corral-worker"
        worker = Stepper(user, program, stdin=theirs)
        pid = worker.process.pid
        own_path, filters = auxiliary_vector(pid)[AT_EXECFN], status_of(pid)["Seccomp_filters"]
        while is_confined and status_of(pid)["Seccomp_filters"] == filters:
            assert worker.step(1) == 1
        arguments = {
            "openat": (0, own_path, os.O_RDONLY),
            "socket": (socket.AF_INET, socket.SOCK_STREAM, 0),
            "kill": (pid, 0),
            "dup": (0,),
        }
        with ours, theirs:
            return worker.substitute(call, *arguments[call])

    assert result(is_confined=False) >= 0 and result(is_confined=True) == -errno.EPERM
