"""A connection that ends abnormally does so for its other side too."""

import contextlib
import os
import signal
import socket
import socketserver
import struct
import time

import pytest
from support.user import wait_until
from support.wire import allow, curl, gateway_of, policy, python, received, script

pytest_plugins = ["support.lab"]

RECEIVE_ERROR = 56
PART = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\npart"
PROXY = "proxy.corral.internal:1080"
RESET = "link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))"


def flags_for(user, mode):
    user.env["KEY"] = "sk-real-0123456789abcdef"
    if mode == "rule":
        return policy(user, network=[{"host": "a.test", "paths": ["/**"]}])
    return allow("a.test") if mode == "relayed" else ["--secret", "KEY@a.test"]


def reset_on_close(link):
    link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def how_it_ends(link):
    """Reads to the end. Only the bare socket tells a reset from a close for certain."""
    with socket.socket(fileno=os.dup(link.fileno())) as bare:
        bare.settimeout(60)
        try:
            while bare.recv(1 << 20):
                pass
        except ConnectionResetError:
            return "reset"
    return "closed"


class Cutter(socketserver.BaseRequestHandler):
    def handle(self):
        path = self.request.recv(65536).split()[1]
        self.request.sendall(PART)
        if path == b"/reset":
            reset_on_close(self.request)
        elif path == b"/damaged":
            os.write(self.request.fileno(), b"\x17\3\3\0\x20" + bytes(32))


class Witness(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(65536)
        self.request.sendall(PART)
        self.server.requests.append(how_it_ends(self.request))


@pytest.mark.parametrize("mode", ["relayed", "rule", "secret"])
@pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443)])
def test_a_servers_end_gives_the_same_status_as_outside(lab, user, mode, scheme, port):
    lab.serve("a.test", handler=Cutter, port=port)
    paths = ["close", "reset", *["damaged"] * (scheme == "https")]

    def tries(*ways):
        urls = (f"{way} {scheme}://a.test/{path}" for way in ways for path in paths)
        return "".join(f"curl -so /dev/null {url} && echo 0 || echo $?\n" for url in urls)

    outside = user.sh(tries("")).stdout.split()
    assert outside == ["0", "56", "56"][: len(paths)]
    ways = tries("", f"-x http://{PROXY}", f"-x socks5h://{PROXY}")
    assert user.confined_sh(ways, flags=flags_for(user, mode)).stdout.split() == outside * 3


@pytest.mark.parametrize("mode", ["relayed", "rule"])
@pytest.mark.parametrize("port", [80, 443])
def test_a_clients_reset_reaches_the_server(lab, user, mode, port):
    server = lab.serve("a.test", handler=Witness, port=port)
    for ending in ("pass", RESET):
        leave = f"""
            link = connect("a.test", {port}, tls={port == 443})
            link.sendall(b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n")
            until(link, b"part")
            {ending}
        """
        python(user, leave, flags_for(user, mode))
    assert received(server, 2) == ["closed", "reset"]


def test_a_reset_that_the_upload_meets_first_still_reaches_the_reader(lab, user):
    class Deaf(socketserver.BaseRequestHandler):
        def handle(self):
            wait_until(lambda: (user.project / "full").exists())
            reset_on_close(self.request)

    lab.serve("a.test", handler=Deaf, port=7000)
    flood = """
        link = connect("a.test", 7000)
        link.settimeout(0.2)
        try:
            while True:
                link.send(b"\\0" * 65536)
        except TimeoutError:
            open("full", "w")
        link.settimeout(30)
        print(rest(link))
    """
    assert python(user, flood, allow("a.test:7000")) == "b'<reset>'\n"


@pytest.mark.parametrize("mode, scheme", [("relayed", "http"), ("rule", "https")])
def test_the_gateways_death_resets_both_sides(lab, user, mode, scheme):
    server = lab.serve("a.test", handler=Witness, port=80 if scheme == "http" else 443)
    words = ("curl", "-sN", f"{scheme}://a.test")
    corral = user.start_confined(*words, flags=flags_for(user, mode))
    assert corral.stdout.read(4) == "part"
    os.kill(gateway_of(corral), signal.SIGKILL)
    assert (corral.wait(30), received(server)) == (RECEIVE_ERROR, ["reset"])


def test_a_published_port_passes_resets_both_ways(lab, user):
    serve = f"""
        server = socket.create_server(("127.0.0.1", 7001))
        print("ready")
        link = server.accept()[0]
        link.recv(65536), link.sendall({PART})
        {RESET}
        link.close()
        link = server.accept()[0]
        link.sendall(b"x")
        print(rest(link))
    """
    corral = user.start_confined(*script(serve), flags=["--publish", "7001"])
    assert corral.stdout.readline() == "ready\n"
    assert curl(user, "http://127.0.0.1:7001").returncode == RECEIVE_ERROR
    with socket.create_connection(("127.0.0.1", 7001), 30) as link:
        link.recv(1)
        reset_on_close(link)
    assert corral.stdout.readline() == "b'<reset>'\n"


FILL_AND_LEAVE = """
    link, sent = connect("a.test", 7000), 0
    link.settimeout(0.3)
    try:
        while True:
            sent += link.send(bytes(65536))
    except TimeoutError:
        print(sent)
        open("left", "w")
"""


def test_a_slow_server_gets_all_that_was_sent_before_the_end(lab, user):
    class Slow(socketserver.BaseRequestHandler):
        def handle(self):
            wait_until(lambda: (user.project / "left").exists())
            time.sleep(2.5)  # longer than the gateway waits for a connection that is idle
            total = 0
            with contextlib.suppress(ConnectionResetError):
                while data := self.request.recv(1 << 20):
                    total += len(data)
            self.server.requests.append(total)

    server = lab.serve("a.test", handler=Slow, port=7000)
    assert [int(python(user, FILL_AND_LEAVE, allow("a.test:7000")))] == received(server)


@pytest.mark.slow
def test_one_that_never_takes_it_is_reset_and_named(lab, user):
    class Stuck(socketserver.BaseRequestHandler):
        def handle(self):
            wait_until(lambda: (user.project / "over").exists())
            self.server.requests.append(how_it_ends(self.request))

    server = lab.serve("a.test", handler=Stuck, port=7000)
    result = user.confined(*script(FILL_AND_LEAVE), flags=allow("a.test:7000"))
    user.write("over")
    assert "a.test:7000 was reset" in result.stderr and received(server) == ["reset"]
