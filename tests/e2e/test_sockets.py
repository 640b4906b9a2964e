"""The host's Unix sockets are out of reach and the sandbox's own work, on any kernel."""

import os
import socket
import tempfile
from pathlib import Path

import pytest
from support.user import PYTHON, ask

pytestmark = pytest.mark.core

# Each way runs alone and then beside a second thread, which the supervisor treats differently.
REACH = """
import socket, sys, threading, time
stream, datagram = sys.argv[1:]
def unix(kind): return socket.socket(socket.AF_UNIX, kind)
ways = [
    lambda: unix(socket.SOCK_STREAM).connect(stream),
    lambda: unix(socket.SOCK_DGRAM).connect(datagram),
    lambda: unix(socket.SOCK_DGRAM).sendto(b"x", datagram),
    lambda: unix(socket.SOCK_RAW).sendmsg([b"x"], [], 0, datagram),
    lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", datagram),
]
reached = 0
for _ in range(2):
    for way in ways:
        try:
            way()
            reached += 1
        except PermissionError:
            pass
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()
sys.exit(reached)
"""

OWN_SOCKETS = """
import os, socket, struct, threading, time
def unix(kind=socket.SOCK_STREAM): return socket.socket(socket.AF_UNIX, kind)
def work(name):
    server, client = unix(), unix()
    server.bind(name); server.listen(); client.connect(name)
    peer = server.accept()[0]
    assert struct.unpack("3i", peer.getsockopt(1, socket.SO_PEERCRED, 12))[1] == os.getuid()
    reader, writer = os.pipe()
    socket.send_fds(client, [b"x"], [writer])
    os.write(socket.recv_fds(peer, 1, 1)[1][0], b"through")
    assert os.read(reader, 9) == b"through"
    inbox = unix(socket.SOCK_DGRAM)
    inbox.bind(name + "d")
    unix(socket.SOCK_DGRAM).sendmsg([b"a", b"b"], [], 0, name + "d")
    assert inbox.recv(9) == b"ab"
    return client, peer
work("alone")
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
for name in ("../project/up", "/tmp/own", "\\0abstract", f"/proc/self/fd/{os.open('.', 0)}/long"):
    client, peer = work(name)
data = os.urandom(1 << 21)
threading.Thread(target=lambda: (client.sendmsg([data[:5], data[5:]]), client.close())).start()
assert peer.makefile("rb").read() == data
listener = socket.create_server(("127.0.0.1", 0))
socket.create_connection(listener.getsockname())
assert socket.getaddrinfo("localhost", 1, flags=socket.AI_ADDRCONFIG)
"""

# RTM_NEWLINK that would take the loopback device down, from a process with two threads.
NETLINK = """
import socket, struct, threading, time
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
route = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
route.sendto(struct.pack("IHHII BxHiII", 32, 16, 5, 1, 0, 0, 0, 1, 0, 1), (0, 0))
print(struct.unpack_from("i", route.recv(999), 16)[0])
"""


@pytest.fixture(params=["as it is", "no socket right"])
def someone(request, anyone):
    if request.param == "no socket right":
        anyone.drop("socket-right")
    return anyone


@pytest.fixture
def host_sockets(someone):
    """Makes the pair when called, in the host's /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        someone.own(Path(folder))
        with socket.socket(socket.AF_UNIX) as stream:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram:

                def make():
                    for server, name in ((stream, "any name"), (datagram, "log")):
                        server.bind(f"{folder}/{name}")
                        os.chmod(someone.own(Path(folder, name)), 0o777)
                    stream.listen(16)
                    return [f"{folder}/any name", f"{folder}/log"]

                yield make


def test_a_host_socket_made_after_launch_is_refused(someone, host_sockets):
    someone.write("reach.py", REACH)
    shell = someone.start_confined("sh", flags=["--rw", "/tmp"])
    assert ask(shell, "true") == 0
    stream, datagram = host_sockets()
    assert ask(shell, f"ln -s '{stream}' link; {PYTHON} reach.py link {datagram}") == 0
    assert someone.run(PYTHON, "reach.py", "link", datagram).returncode == 10


def test_a_socket_is_granted_by_name(someone, host_sockets):
    stream, datagram = host_sockets()
    flags = ["--rw", "/tmp", "--socket", stream]
    assert someone.confined(PYTHON, "-c", REACH, stream, datagram, flags=flags).returncode == 2


def test_sockets_made_inside_work(someone):
    someone.confined(PYTHON, "-c", OWN_SOCKETS, check=True)


def test_the_supervisor_lends_no_capability(someone):
    assert someone.confined(PYTHON, "-c", NETLINK).stdout == "-1\n"  # EPERM
