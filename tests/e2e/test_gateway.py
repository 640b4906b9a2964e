"""The gateway is confined, and nothing that happens to it opens the network."""

import os
import select
import shutil
import signal
from pathlib import Path

import pytest
from support.lab import PUBLIC
from support.namespace import IS_ROOT
from support.user import wait_until
from support.wire import (
    Echo,
    allow,
    curl,
    denials,
    gateway_of,
    policy,
    python,
    script,
    status_of,
)

pytest_plugins = ["support.lab"]

HELLO = "hello from a.test\n"


def test_it_starts_at_the_first_lookup_confined_and_dies_with_corral(lab, anyone):
    lab.serve("a.test")
    steps = "echo ready; read go; curl -s https://a.test; read end"
    with open("/etc/passwd") as stray:
        options = {"flags": allow("a.test"), "pass_fds": [stray.fileno()]}
        corral = anyone.start_confined("sh", "-c", steps, **options)
    assert corral.stdout.readline() == "ready\n" and gateway_of(corral) is None
    print(file=corral.stdin, flush=True)
    assert corral.stdout.readline() == HELLO

    pid = gateway_of(corral)
    status = status_of(pid)
    assert int(status["Seccomp_filters"]) > int(status_of(corral.pid)["Seccomp_filters"])
    assert status["NoNewPrivs"] == "1" and int(status["CapPrm"], 16) == 0
    assert "0" not in status["Uid"].split()
    if IS_ROOT:  # no one else may look
        assert Path(f"/proc/{pid}/environ").read_bytes() == b""
        wait_until(lambda: len(os.listdir(f"/proc/{pid}/fd")) < 12)
        held = {os.path.realpath(each) for each in Path(f"/proc/{pid}/fd").iterdir()}
        assert {each for each in held if not each.startswith("/proc/")} == {"/dev/null"}
    handle = os.pidfd_open(pid)
    corral.kill()
    assert select.select([handle], [], [], 30)[0]
    os.close(handle)


def test_it_sleeps_while_its_connections_are_idle(lab, user):
    lab.serve("a.test", handler=Echo, port=7000)
    idle = 'link = connect("a.test", 7000); link.send(b"\\0"); print(link.recv(1)); input()'
    corral = user.start_confined(*script(idle), flags=allow("a.test:7000"))
    assert corral.stdout.readline() == "b'\\x00'\n"
    wait_until(lambda: status_of(gateway_of(corral))["State"] == "S (sleeping)")


def test_killing_it_closes_the_network_and_the_command_goes_on(lab, user):
    site = lab.serve("a.test", port=80)
    steps = f"curl -s a.test {PUBLIC} | wc -l; read go; curl -s a.test {PUBLIC} | wc -l; exit 3"
    corral = user.start_confined("sh", "-c", steps, flags=allow("a.test", f"{PUBLIC}:80"))
    assert corral.stdout.readline() == "2\n"
    os.kill(gateway_of(corral), signal.SIGKILL)
    assert "the gateway stopped (signal 9" in corral.stderr.readline()
    assert corral.communicate("\n", 60)[0] == "0\n"
    assert corral.returncode == 3 and site.connections == 2


def test_a_stalled_gateway_does_not_stall_corral(lab, user):
    lab.serve("a.test", handler=Echo, port=7000)
    flood = """
        address = socket.gethostbyname("a.test")
        print("ready"), input()
        links = [connect(address, 7000) for _ in range(600)]
    """
    corral = user.start_confined(*script(flood), flags=allow("a.test:7000"))
    assert corral.stdout.readline() == "ready\n"
    os.kill(gateway_of(corral), signal.SIGSTOP)
    corral.communicate("\n", 60)
    assert corral.returncode == 0


def install_with_gateway(user, text):
    folder = user.folder / "install"
    installed = user.corral_path.parents[1]
    shutil.copytree(installed / "bin", folder / "bin")
    user.corral_path = folder / "bin/corral"
    if text:
        gateway = folder / "libexec/corral/corral-gateway"
        shutil.copytree(installed / "libexec", folder / "libexec")
        gateway.write_text(f"#!/usr/bin/python3\nimport os, struct, time\n{text}\ntime.sleep(60)\n")
        gateway.chmod(0o755)


@pytest.mark.parametrize(
    "message",
    [
        "b'garbage'",
        "b'\\2' + struct.pack('>QI', 1, 6) + b'b.test\\0\\x50'",
        "b'\\3' + struct.pack('>QI', 1, 22) + b'corral-placeholder-KEY'",
    ],
    ids=["garbage", "dial", "secret"],
)
def test_a_gateway_that_asks_out_of_turn_is_ended(lab, user, message):
    site = lab.serve("b.test", port=80)
    install_with_gateway(user, f"os.write(3, {message})")
    result = curl(user, PUBLIC, flags=allow("b.test", f"{PUBLIC}:80"))
    assert "it broke the protocol" in result.stderr and site.requests == []


def test_a_missing_gateway_stops_the_launch(user):
    install_with_gateway(user, None)
    result = user.confined("true", flags=allow("a.test"))
    assert result.returncode == 125 and "corral-gateway" in result.stderr


def test_garbage_and_floods_leave_it_serving(lab, user):
    for port in (80, 443):
        lab.serve("a.test", port=port)
    noise = """
        import random
        random.seed(1)
        def damaged(data):
            data = bytearray(data[: random.randrange(1, 2 * len(data))])
            for _ in range(random.randrange(4)):
                data[random.randrange(len(data))] = random.randrange(256)
            return data
        query = b"\\0\\1\\1\\0\\0\\1" + bytes(6) + b"\\1a\\4test\\0\\0\\1\\0\\1"
        request = b"POST / HTTP/1.1\\r\\nHost: a.test\\r\\n"
        request += b"Transfer-Encoding: chunked\\r\\n\\r\\n1\\r\\na"
        samples = [("a.test", 443, hello("a.test")), ("a.test", 80, request)]
        socks = b"\\5\\1\\0\\5\\1\\0\\3\\6a.test\\0P"
        samples += [("proxy.corral.internal", 1080, socks + request)]
        for host, port, sample in samples * 60:
            with connect(host, port) as link:
                link.sendall(damaged(sample))
        resolver = socket.socket(type=socket.SOCK_DGRAM)
        for _ in range(5000):
            resolver.sendto(damaged(query), ("198.18.0.1", 53))
        time.sleep(0.1)
        os.execlp("curl", "curl", "-sS", "https://a.test")
    """
    flags = policy(user, network=[{"host": "a.test", "methods": ["GET", "POST"]}])
    assert python(user, noise, flags) == HELLO


def test_connections_past_the_limit_are_refused_until_some_close(lab, user):
    """A low limit on descriptors lowers the limit on connections, here to 85."""
    lab.serve("a.test", handler=Echo, port=7000)
    flood = """
        links = []
        try:
            while len(links) < 200:
                links.append(connect("a.test", 7000))
        except ConnectionRefusedError:
            print(len(links))
        links.clear()
        while socket.socket().connect_ex(("a.test", 7000)):
            time.sleep(0.05)
    """
    corral = (user.corral_path, "run", *allow("a.test:7000"), "--", *script(flood))
    assert user.run("prlimit", "--nofile=512", *corral, check=True).stdout == "85\n"
    assert (
        denials(user, "connection")[0]["reason"]
        == "85 connections are open, the most that ulimit -n allows"
    )


def test_many_dials_that_get_no_answer_leave_corral_running(lab, user):
    lab.serve("a.test", handler=Echo, port=7000)
    lab.name("silent.test", *(f"44.99.0.{number}" for number in range(9, 15)))
    flood = """
        links = [connect("silent.test", 7000) for _ in range(80)]
        time.sleep(1.2)
        link = connect("a.test", 7000)
        link.sendall(b"!")
        print(link.recv(1))
    """
    corral = (user.corral_path, "run", *allow("*.test:7000"), "--", *script(flood))
    assert user.run("prlimit", "--nofile=512", *corral, check=True).stdout == "b'!'\n"


@pytest.mark.slow
def test_a_stalled_hello_or_request_is_cut_off_and_an_idle_connection_is_not(lab, user):
    for port in (80, 443):
        lab.serve("a.test", port=port)
    stall = """
        idle, tls, plain = (connect("a.test", port) for port in (80, 443, 80))
        tls.sendall(hello("a.test")[:50])
        plain.sendall(b"GET / HTTP/1.1\\r\\n")
        print(rest(tls), rest(plain))
        idle.sendall(b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n")
        print(idle.recv(12))
    """
    assert python(user, stall, allow("a.test")) == "b'<reset>' b'<reset>'\nb'HTTP/1.1 200'\n"
    assert all("over 10 seconds" in event["reason"] for event in denials(user, "connection"))
