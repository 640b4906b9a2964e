"""Small servers and clients for tests of the network, and a way to read what corral logged."""

import base64
import hashlib
import json
import socketserver
import textwrap
from pathlib import Path

from support.lab import Site
from support.user import PYTHON, wait_until

# Goes before each script that python() runs.
PRELUDE = """
import http.client, os, socket, ssl, struct, sys, time

def connect(host, port, tls=False):
    link = socket.create_connection((host, port), 30)
    return ssl.create_default_context().wrap_socket(link, server_hostname=host) if tls else link

def rest(link):
    data = b""
    try:
        while more := link.recv(65536):
            data += more
    except ConnectionResetError:
        data += b"<reset>"
    return data

def until(link, end):
    data = b""
    while not data.endswith(end):
        byte = link.recv(1)
        assert byte, data
        data += byte
    return data

def hello(name):
    out = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    try:
        context.wrap_bio(ssl.MemoryBIO(), out, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return out.read()
"""


def script(text):
    return PYTHON, "-uSc", PRELUDE + textwrap.dedent(text)


def python(user, text, flags=None, **options):
    """What the script prints: in the sandbox, or on the host if there are no flags."""
    if flags is None:
        return user.run(*script(text), check=True, **options).stdout
    return user.confined(*script(text), flags=flags, check=True, **options).stdout


def allow(*rules):
    return [word for rule in rules for word in ("--allow", rule)]


def policy(user, **keys):
    """The flags for a policy with these keys."""
    return ["--policy", user.write(user.folder / "policy.yaml", json.dumps(keys))]


def curl(user, *words, flags=None, **options):
    command = ("curl", "--silent", "--show-error", "--max-time", "30", *words)
    if flags is None:
        return user.run(*command, **options)
    return user.confined(*command, flags=flags, **options)


def events(user, kind):
    lines = user.corral("log", "--json", check=True).stdout.splitlines()
    return [event for event in map(json.loads, lines) if event["type"] == kind]


def denials(user, kind):
    return [event for event in events(user, kind) if not event["allowed"]]


def gateway_of(corral):
    """The id of a running corral's gateway, or None."""
    for child in Path(f"/proc/{corral.pid}/task/{corral.pid}/children").read_text().split():
        if Path(f"/proc/{child}/comm").read_text() == "corral-gateway\n":
            return int(child)
    return None


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def received(server, count=1):
    wait_until(lambda: len(server.requests) >= count)
    return server.requests


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(1 << 20):
            self.request.sendall(data)
        self.request.sendall(b"<end>")


class Greeter(Echo):
    def handle(self):
        self.request.sendall(b"220 ready\r\n")
        super().handle()


class Recorder(socketserver.BaseRequestHandler):
    """Keeps all the bytes of each connection, and answers each blank line with an empty page."""

    def handle(self):
        data, answered = b"", 0
        try:
            while more := self.request.recv(65536):
                data += more
                for answered in range(answered + 1, data.count(b"\r\n\r\n") + 1):
                    self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        finally:
            self.server.requests.append(data)


class WebSocketSite(Site):
    """Sends the Authorization header, or "hi", as a text frame, and then echoes raw bytes."""

    def respond(self):
        if self.headers["Upgrade"] != "websocket":
            return super().respond()
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.send_header("Sec-WebSocket-Accept", accept)
        self.end_headers()
        text = (self.headers["Authorization"] or "hi").encode()
        self.wfile.write(bytes([0x81, len(text)]) + text)
        while data := self.rfile.read1(65536):
            self.wfile.write(data)
        self.close_connection = True


def start_nginx(lab, user, name):
    """Serves the returned folder on ports 80 and 443, with HTTP/2, and stores what is PUT."""
    folder = user.mkdir(user.folder / "nginx")
    certificate, key = lab.ca.issue(name)
    temporary = "".join(
        f"{kind}_temp_path {folder}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    configuration = f"""
        daemon off; master_process off; pid {folder}/pid; events {{}}
        http {{ access_log {folder}/access.log; {temporary} sendfile on; client_max_body_size 0;
          server {{ listen 80; listen 443 ssl http2; root {folder}/www; dav_methods PUT;
            ssl_certificate {certificate}; ssl_certificate_key {key}; }} }}"""
    lab.name(name)
    path = user.write(folder / "nginx.conf", configuration)
    lab.start(user, "/usr/sbin/nginx", "-e", "stderr", "-c", path, port=443)
    return user.mkdir(folder / "www")
