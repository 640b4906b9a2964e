"""The gateway beside no sandbox, tinyproxy and srt: curl against nginx on the host's loopback."""

import json
import os
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from measure import interleave, print_table
from memory import process_tree
from workplace import Workplace

IDLE_CONNECTIONS = 2000
HOLD = """
import select, socket, ssl, sys
context, links = ssl.create_default_context(), []
for _ in range(int(sys.argv[2])):
    link = socket.create_connection(("localhost", int(sys.argv[1])))
    links.append(context.wrap_socket(link, server_hostname="localhost"))
    links[-1].sendall(b"GET /small HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
    assert links[-1].recv(4096).startswith(b"HTTP/1.1 200")
closing = select.poll()
for link in links:
    closing.register(link, select.POLLRDHUP)
assert not closing.poll(0)
print("ready", flush=True)
sys.stdin.read()
"""


@dataclass(frozen=True)
class Site:
    plain: int
    tls: int


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: list[str], port: int) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


def nginx_command(folder: Path, site: Site, megabytes: int) -> list[str]:
    (folder / "small").write_text("hello\n")
    (folder / "large").write_bytes(os.urandom(1 << 20) * megabytes)
    make_certificate = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes
        -subj /O=bench -addext subjectAltName=DNS:localhost -out cert.pem -keyout {folder}/key"""
    subprocess.run(make_certificate.split(), check=True, capture_output=True)
    os.environ["SSL_CERT_FILE"] = os.path.abspath("cert.pem")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 4096; }}
        http {{ access_log off; sendfile on; keepalive_requests 100000; keepalive_timeout 1h;
          {"".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
          server {{ listen 127.0.0.1:{site.plain}; listen 127.0.0.1:{site.tls} ssl; root {folder};
            ssl_protocols TLSv1.3; ssl_certificate {os.path.abspath("cert.pem")};
            ssl_certificate_key {folder}/key; }} }}"""
    )
    return ["/usr/sbin/nginx", "-e", "stderr", "-c", str(folder / "nginx.conf")]


def tinyproxy_command(folder: Path, port: int) -> list[str]:
    settings = folder / "tinyproxy.conf"
    settings.write_text(f"Port {port}\nListen 127.0.0.1\nLogLevel Critical\nTimeout 600\n")
    return ["/usr/bin/tinyproxy", "-d", "-c", str(settings)]


def corral_with(place: Workplace, name: str, **keys: object) -> list[str]:
    path = place.folder / f"{name}.json"
    path.write_text(json.dumps(keys))
    return place.corral("--policy", str(path))


def sandboxes(place: Workplace, site: Site, proxy_port: int) -> dict[str, list[str]]:
    hosts = [f"localhost:{site.plain}", f"localhost:{site.tls}"]
    srt_settings = json.loads((place.folder / "srt.json").read_text())
    srt_settings["network"]["allowedDomains"].append("localhost")
    (place.folder / "srt-localhost.json").write_text(json.dumps(srt_settings))
    proxy = f"http://127.0.0.1:{proxy_port}"
    os.environ["TOKEN"] = "sk-0123456789abcdefghijklmnopqrstuvwxyz"
    return {
        "no sandbox": [],
        "corral, relayed": corral_with(place, "relayed", network=hosts),
        "corral, HTTP rule": corral_with(
            place, "rule", network=[{"host": host, "methods": ["GET"]} for host in hosts]
        ),
        "corral, secret": corral_with(place, "secret", secrets={"TOKEN": {"hosts": hosts}}),
        "tinyproxy": ["env", f"http_proxy={proxy}", f"https_proxy={proxy}"],
        "srt": [*place.srt()[:-1], str(place.folder / "srt-localhost.json")],
    }


def seconds_each(sandbox: list[str], url: str, count: int, *options: str) -> float:
    """The median of curl's own timings, which leave out the sandbox's launch."""
    words = ["curl", "-4", "--silent", "--fail", "--noproxy", "none.invalid", *options]
    # curl parses its roots for each connection, and the sandbox's bundle has more of them.
    words += ["--insecure", "--output", "/dev/null", "--write-out", "%{exitcode},%{time_total}\\n"]
    output = subprocess.check_output(
        [*sandbox, *words, f"{url}?[1-{count}]"], stdin=subprocess.DEVNULL, text=True
    )
    transfers = [line.split(",") for line in output.split()]
    if [status for status, _ in transfers] != ["0"] * count:
        sys.exit(f"a transfer failed under {' '.join(sandbox)}")
    return median(float(seconds) for _, seconds in transfers)


def medians(
    rivals: dict[str, list[str]], rounds: int, url: str, count: int, *options: str
) -> list[float]:
    runs = {
        name: partial(seconds_each, each, url, count, *options) for name, each in rivals.items()
    }
    return [median(samples) for samples in interleave(runs, rounds).values()]


def rates(title: str, units: int, seconds: list[float]) -> list[str]:
    return [title, *(f"{units / each:,.0f} ({seconds[0] / each:.2f}×)" for each in seconds)]


def speed_rows(
    rivals: dict[str, list[str]], site: Site, megabytes: int, quick: bool
) -> Iterator[list[str]]:
    measure = partial(medians, rivals, 1 if quick else 5)
    count = 20 if quick else 300
    urls = {"HTTP": f"http://localhost:{site.plain}", "TLS": f"https://localhost:{site.tls}"}
    for name, url in urls.items():
        yield rates(f"{name} download, MB/s", megabytes, measure(f"{url}/large", 2))
    for name, url in urls.items():
        fresh = measure(f"{url}/small", count, "--header", "Connection: close", "--no-sessionid")
        yield rates(f"New {name} connections a second", 1, fresh)
    kept = measure(f"{urls['TLS']}/small", count)
    yield ["Request on an open TLS connection, ms", *(f"{each * 1000:.2f}" for each in kept)]


def idle_megabytes(sandbox: list[str], port: int, count: int) -> str:
    command = [*sandbox, "/usr/bin/python3", "-c", HOLD, str(port), str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launched:
        if not launched.stdout or launched.stdout.readline() != b"ready\n":
            sys.exit(f"failed: {' '.join(sandbox)}")
        own = [each for each in process_tree(launched.pid) if each.name != "python3"]
    return f"{sum(process.megabytes for process in own):.1f}"


def run(place: Workplace, quick: bool) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    folder = place.folder / "site"
    folder.mkdir()
    site, proxy_port, megabytes = Site(free_port(), free_port()), free_port(), 16 if quick else 256
    with ExitStack() as servers:
        servers.callback(os.environ.pop, "SSL_CERT_FILE")
        servers.enter_context(serving(nginx_command(folder, site, megabytes), site.tls))
        servers.enter_context(serving(tinyproxy_command(folder, proxy_port), proxy_port))
        rivals = sandboxes(place, site, proxy_port)
        print_table(["Network", *rivals], speed_rows(rivals, site, megabytes, quick))
        count = 50 if quick else IDLE_CONNECTIONS
        print_table(
            [f"{count:,} idle TLS connections", "all corral's processes, MB"],
            (
                [name, idle_megabytes(words, site.tls, count)]
                for name, words in rivals.items()
                if name.startswith("corral")
            ),
        )
