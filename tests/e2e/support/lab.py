"""A small internet for one test: names, a CA, and servers on a second machine.

The second machine is a network namespace joined to the test's own by a veth pair. Neither has a
route out, so the "public" addresses below lead nowhere else. A test module that wants the `lab`
fixture says `pytest_plugins = ["support.lab"]`.

PYTEST_DONT_REWRITE
"""

import contextlib
import ctypes
import functools
import http.server
import os
import socket
import socketserver
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
from support import namespace
from support.namespace import checked, libc
from support.user import wait_until

# The second machine.
PUBLIC, PUBLIC_6 = "44.99.0.2", "2a0f:98::2"
NEIGHBOUR_6 = "2a0f:99::2"  # global, but on the same network as OWN_6
PRIVATE, PRIVATE_6 = "10.99.0.2", "fd99::2"
LINK_LOCAL, SHARED = "169.254.99.2", "100.64.99.2"
NAT64_PRIVATE, SIX_TO_FOUR, TEREDO = "64:ff9b::a63:2", "2002:a63:2::2", "2001:0:99::2"
FAR_ADDRESSES = (PUBLIC, PUBLIC_6, PRIVATE, PRIVATE_6, LINK_LOCAL, SHARED)
FAR_ADDRESSES += (NEIGHBOUR_6, NAT64_PRIVATE, SIX_TO_FOUR, TEREDO)
# The machine that runs corral, and an address on its network that never answers.
OWN, OWN_6 = "44.99.0.1", "2a0f:99::1"
SILENT = "44.99.0.9"

SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
CAP_NET_ADMIN = 12


def keep_net_admin():
    """Before an exec, which would cost an ordinary user their capabilities in the namespace."""
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, sets))
    sets[2] |= 1 << CAP_NET_ADMIN  # inheritable
    checked(libc.capset(header, sets))
    checked(libc.prctl(47, 2, CAP_NET_ADMIN, 0, 0))  # PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE


def ip(*lines, **options):
    subprocess.run(
        ["/bin/ip", "-batch", "-"],
        input="\n".join(lines).encode(),
        preexec_fn=keep_net_admin,
        check=True,
        **options,
    )


def current_network():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def inside_network(handle):
    before = current_network()
    checked(libc.setns(handle, namespace.CLONE_NEWNET))
    try:
        yield
    finally:
        checked(libc.setns(before, namespace.CLONE_NEWNET))
        os.close(before)


def set_up_link(device, addresses):
    Path("/proc/sys/net/ipv6/conf", device, "accept_dad").write_text("0")
    prefixed = (f"{address}/{64 if ':' in address else 24}" for address in addresses)
    ip(*(f"address add {each} dev {device}" for each in prefixed), f"link set {device} up")


@functools.cache
def far_network():
    """Makes the second machine. The calling process must be in a network of its own."""
    near = current_network()
    with inside_network(near):
        checked(libc.unshare(namespace.CLONE_NEWNET))
        far = current_network()
        namespace.raise_loopback()
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
        ip(f"link add far type veth peer name near netns /proc/self/fd/{near}", pass_fds=[near])
        set_up_link("far", FAR_ADDRESSES)
    set_up_link("near", (OWN, OWN_6))
    ip(*(f"route add {address} dev near" for address in FAR_ADDRESSES[1:]))
    return far


class Authority:
    def __init__(self, folder, name):
        self.folder = folder / name
        self.folder.mkdir(mode=0o755)
        self.path, self.key = self.folder / "ca.pem", self.folder / "ca.key"
        self.make(self.path, self.key, f"/CN={name}", "-addext", "keyUsage=critical,keyCertSign")

    @staticmethod
    def make(certificate, key, subject, *more):
        words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files = ["-out", certificate, "-keyout", key]
        subprocess.run(
            [*words.split(), *files, "-subj", subject, *more], check=True, capture_output=True
        )
        key.chmod(0o644)

    def issue(self, *names):
        """Returns the paths of a server's certificate and key."""
        certificate, key = (self.folder / f"{'+'.join(names)}.{end}" for end in ("pem", "key"))
        if not certificate.exists():
            kinds = ("IP" if ":" in name or name[-1].isdigit() else "DNS" for name in names)
            alternatives = ",".join(f"{kind}:{name}" for kind, name in zip(kinds, names))
            more = ["-CA", self.path, "-CAkey", self.key]
            more += ["-addext", f"subjectAltName={alternatives}"]
            more += ["-addext", "basicConstraints=critical,CA:FALSE"]
            self.make(certificate, key, "/O=lab", *more)
        return certificate, key


authority = functools.cache(Authority)


class Site(http.server.BaseHTTPRequestHandler):
    """Answers "hello from HOST" to anything, and keeps each request in server.requests."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.serve_request

    def serve_request(self):
        self.body = self.read_body()
        self.server.requests.append(Request(self.command, self.path, self.headers, self.body))
        self.respond()

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline().split(b";")[0], 16):
            body += self.rfile.read(size + 2)[:-2]
        while self.rfile.readline().strip():
            pass
        return body

    def respond(self):
        self.reply(f"hello from {self.headers['Host']}\n")

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Request:
    def __init__(self, method, path, headers, body):
        self.method, self.path, self.headers, self.body = method, path, headers, body


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 4096

    def __init__(self, address, port, handler, context):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), handler)
        self.port = self.server_address[1]
        self.context = context
        self.requests = []
        self.connections = 0
        self.thread = threading.Thread(target=self.serve_until_stopped, daemon=True)
        self.thread.start()

    def serve_until_stopped(self):
        with contextlib.suppress(OSError):
            while True:
                self.process_request(*self.get_request())

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):
            if self.context:
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client_address)

    def stop(self):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.socket.close()


def is_listening(address, port):
    with contextlib.suppress(OSError), socket.create_connection((address, port), 5):
        return True
    return False


class Lab:
    """Its names resolve, and its CA is in the system's bundle, for every program on the host."""

    def __init__(self, scratch, folder, cleanup):
        self.scratch, self.folder, self.cleanup = scratch, folder, cleanup
        self.far = far_network()
        self.ca = self.other_ca("lab-ca")
        self.names = {"localhost": ("127.0.0.1", "::1")}
        self.hosts = self.cover("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n")
        self.cover(SYSTEM_BUNDLE, SYSTEM_BUNDLE.read_text() + self.ca.path.read_text())

    def other_ca(self, name):
        """A CA that nothing trusts yet."""
        return authority(self.scratch, name)

    def cover(self, path, text):
        """Replaces a file of the system until the test ends. Returns a path to change it by."""
        source = self.folder / Path(path).name
        source.write_text(text)
        source.chmod(0o644)
        namespace.mount(source, path, flags=namespace.MS_BIND)
        self.cleanup.callback(namespace.unmount, path)
        return source

    def name(self, name, *addresses):
        self.names[name] = addresses or (PUBLIC,)
        self.write_hosts()

    def forget(self, *names):
        for name in names:
            del self.names[name]
        self.write_hosts()

    def write_hosts(self):
        pairs = ((address, host) for host, known in self.names.items() for address in known)
        text = "".join(f"{address} {host}\n" for address, host in pairs)
        self.hosts.write_text(text)

    def on_far_machine(self):
        """Sockets and programs made within this `with` are on the second machine."""
        return inside_network(self.far)

    def serve(self, *names, handler=Site, port=443, address=PUBLIC, tls=None, ca=None):
        """Serves a socketserver handler class as `names`: over TLS by default on port 443."""
        for name in names:
            if name != address:
                self.name(name, address)
        context = None
        if port == 443 if tls is None else tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*(ca or self.ca).issue(*names))
        with self.on_far_machine() if address in FAR_ADDRESSES else contextlib.nullcontext():
            server = Server(address, port, handler, context)
        self.cleanup.callback(server.stop)
        return server

    def serve_dns(self, address):
        """A resolver that gives every name its own address. Returns the datagrams that it gets."""
        heard = []

        class Resolver(socketserver.BaseRequestHandler):
            def handle(self):
                query, link = self.request
                heard.append(query)
                if len(query) > 16:
                    link.sendto(dns_answer(query, address), self.client_address)

        with self.on_far_machine():
            server = socketserver.UDPServer((address, 53), Resolver)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.cleanup.callback(server.server_close)
        self.cleanup.callback(server.shutdown)
        return heard

    def start(self, user, *command, port, address=PUBLIC, **options):
        """Starts a server program on the second machine, and waits until it listens."""
        with self.on_far_machine():
            process = user.start(*command, stdout=None, stderr=None, **options)
        self.cleanup.callback(end_group, process)
        wait_until(lambda: process.poll() is not None or is_listening(address, port))
        assert process.poll() is None, f"{command[0]} did not start"
        return process


def dns_answer(query, address):
    question = query[12 : query.index(0, 12) + 5]
    has_record = question.endswith(b"\0\1\0\1")
    record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address)
    header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, has_record, 0, 0, 0, 0])
    return header + question + record * has_record


def end_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, 9)
    process.wait()


@pytest.fixture
def lab(scratch, tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield Lab(scratch, tmp_path, cleanup)
