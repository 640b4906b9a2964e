"""A large git push over TLS to receive-pack on the host's loopback, direct and under --branch."""

import json
import os
import re
import shutil
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from measure import at_least, interleave, print_table
from memory import process_tree
from workplace import Workplace

FILE_MEGABYTES = 32


class GitServer(ThreadingHTTPServer):
    repository: Path
    gateway_peak_kb = 0


class ReceivePack(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: GitServer

    def receive_pack(self, *options: str) -> subprocess.Popen[bytes]:
        # Unpacking would compress each file again, and hide the cost of the way there.
        words = ["git", "-c", "receive.unpackLimit=1", "receive-pack", "--stateless-rpc", *options]
        words.append(str(self.server.repository))
        return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def pieces(self) -> Iterator[bytes]:
        if length := self.headers["Content-Length"]:
            yield self.rfile.read(int(length))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def reply(self, kind: str, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-receive-pack-{kind}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        refs = self.receive_pack("--advertise-refs").communicate()[0]
        self.reply("advertisement", b"001f# service=git-receive-pack\n0000" + refs)

    def do_POST(self) -> None:
        process = self.receive_pack()
        assert process.stdin
        process.stdin.writelines(self.pieces())
        self.server.gateway_peak_kb = gateway_peak_kb()
        self.reply("result", process.communicate()[0])

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def gateway_peak_kb() -> int:
    for process in process_tree(os.getpid()):
        with suppress(OSError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            if "corral-gateway" in status and (found := re.search(r"VmHWM:\s*(\d+)", status)):
                return int(found[1])
    return 0


def start_server(folder: Path) -> GitServer:
    make_certificate = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes
        -subj /O=bench -addext subjectAltName=DNS:localhost
        -out {folder}/cert -keyout {folder}/key"""
    subprocess.run(make_certificate.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    server = GitServer(("127.0.0.1", 0), ReceivePack)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.repository = folder / "shop.git"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def make_checkout(folder: Path, url: str, megabytes: int) -> None:
    """One packed commit of random files, so that git sends it without compressing again."""
    subprocess.run(["git", "init", "--quiet", "--initial-branch=big", folder], check=True)
    subprocess.run(["git", "remote", "add", "origin", url], cwd=folder, check=True)
    words = ["git", "-c", "core.compression=0", "-c", "fastimport.unpackLimit=0", "fast-import"]
    with subprocess.Popen(
        [*words, "--quiet", "--depth=0"], cwd=folder, stdin=subprocess.PIPE
    ) as git:
        assert git.stdin
        git.stdin.write(b"commit refs/heads/big\ncommitter A <a@b.test> 1 +0000\ndata 0\n")
        for number in range(megabytes // FILE_MEGABYTES):
            git.stdin.write(b"M 100644 inline %d\ndata %d\n" % (number, FILE_MEGABYTES << 20))
            git.stdin.write(os.urandom(FILE_MEGABYTES << 20))


def compare(place: Workplace, folder: Path, server: GitServer, size: int, rounds: int) -> list[str]:
    checkout = folder / f"checkout-{size}"
    make_checkout(checkout, f"https://localhost:{server.server_port}/acme/shop.git", size)
    own = {"GIT_SSL_CAINFO": f"{folder}/cert", "XDG_CONFIG_HOME": str(folder), "TOKEN": "t" * 40}
    peaks = [0]

    def push(sandbox: list[str]) -> float:
        shutil.rmtree(server.repository, ignore_errors=True)
        subprocess.run(["git", "init", "--quiet", "--bare", server.repository], check=True)
        command = [*sandbox, "git", "-c", "pack.window=0", "push", "--quiet", "origin", "big"]
        start = time.perf_counter()
        subprocess.run(command, cwd=checkout, env=os.environ | own, check=True)
        peaks.append(server.gateway_peak_kb)
        return size / (time.perf_counter() - start)

    rivals = {"direct": [], "corral": place.corral("--quiet", "--branch", "big")}
    samples = interleave({name: partial(push, words) for name, words in rivals.items()}, rounds)
    shutil.rmtree(checkout)
    direct, confined = median(samples["direct"]), median(samples["corral"])
    at_least(f"A push of {size:,} MB, beside a direct one", confined / direct, 0.7)
    speeds = [f"{direct:.0f}", f"{confined:.0f}", f"{confined / direct:.2f}×"]
    return [f"{size:,} MB", *speeds, f"{max(peaks) / 1024:.1f}"]


def run(place: Workplace, quick: bool) -> None:
    folder = place.folder / "push"
    (folder / "corral").mkdir(parents=True)
    server = start_server(folder)
    tokens = {f"localhost:{server.server_port}/*": {"env": "TOKEN"}}
    (folder / "corral/config.yaml").write_text(json.dumps({"github": {"tokens": tokens}}))
    sizes, rounds = ((32, 64), 1) if quick else ((64, 1024), 3)
    print_table(
        ["Push", "Direct, MB/s", "--branch, MB/s", "Ratio", "Gateway's peak, MB"],
        (compare(place, folder, server, size, rounds) for size in sizes),
    )
    server.shutdown()
    shutil.rmtree(folder)
