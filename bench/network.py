"""The gateway beside no sandbox, tinyproxy and srt: curl against nginx on the host's loopback."""

import json
import os
import resource
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from measure import at_least, at_most, interleave, print_table
from memory import process_tree, write_script
from workplace import Workplace

Sandboxes = dict[str, list[str]]

RELAYED, OPENED = 1, slice(2, 4)  # corral's columns
IDLE_CONNECTIONS = 2000
NEW_CONNECTIONS = {"HTTP": 800, "TLS": 100}
# A host's OpenSSL may prefer a far slower one, which would flatter every proxy.
CURVE = "X25519"
# These would take most of the run, so they get a share of the work.
SLOW = {"tinyproxy", "srt"}
SLOW_SHARE = 8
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


@dataclass(frozen=True)
class Timing:
    """Seconds for one transfer."""

    by_clock: float  # the mean, with curl's work between transfers
    by_curl: float  # the median of its time_total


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
    for size in (megabytes, megabytes // SLOW_SHARE):
        (folder / str(size)).write_bytes(os.urandom(1 << 20) * size)
    cert = folder / "cert.pem"  # one in the project would vouch for no host with a secret
    make_certificate = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes
        -subj /O=bench -addext subjectAltName=DNS:localhost -out {cert} -keyout {folder}/key"""
    subprocess.run(make_certificate.split(), check=True, capture_output=True)
    os.environ["SSL_CERT_FILE"] = str(cert)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 4096; }}
        http {{ access_log off; sendfile on; keepalive_requests 100000; keepalive_timeout 1h;
          {"".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
          server {{ listen 127.0.0.1:{site.plain}; listen 127.0.0.1:{site.tls} ssl; root {folder};
            ssl_protocols TLSv1.3; ssl_ecdh_curve {CURVE};
            ssl_certificate {cert};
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


def sandboxes(place: Workplace, site: Site, proxy_port: int) -> Sandboxes:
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


def curl_words(url: str, count: int, *options: str) -> list[str]:
    words = ["curl", "-4", "--silent", "--fail", "--noproxy", "none.invalid", *options]
    words += ["--curves", CURVE + ":P-256"]  # the second is the certificate's
    # curl parses its roots for each connection, and the sandbox's bundle has more of them.
    words += ["--insecure", "--output", "/dev/null", "--write-out", "%{exitcode},%{time_total}\\n"]
    return [*words, f"{url}?[1-{count}]"]


def time_transfers(sandbox: list[str], url: str, count: int, *options: str) -> Timing:
    """The clock is read inside the sandbox, and curl's start-up is taken off by a shorter run."""
    warm_up = shlex.join(curl_words(url.rpartition("/")[0] + "/small", 1, *options))
    transfers = shlex.join(curl_words(url, count, *options))
    clock = "clock+=($EPOCHREALTIME)"
    lines = [f"{warm_up} >/dev/null", clock] * 2
    lines += [f"times=$({transfers})", clock, 'echo "${clock[@]/,/.}" "$times"']
    command = [*sandbox, "bash", str(write_script("; ".join(lines)))]
    output = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).split()
    start, after_one, end = map(float, output[:3])
    results = [line.split(",") for line in output[3:]]
    if [status for status, _ in results] != ["0"] * count:
        sys.exit(f"a transfer failed under {' '.join(sandbox)}")
    by_clock = (end - after_one - (after_one - start)) / (count - 1)
    return Timing(by_clock, median(float(seconds) for _, seconds in results))


def medians(runs: dict[str, Callable[[], Timing]], rounds: int) -> list[Timing]:
    timings: dict[str, list[Timing]] = {name: [] for name in runs}

    def sample(name: str) -> float:
        timings[name].append(runs[name]())
        return timings[name][-1].by_clock

    clocks = interleave({name: partial(sample, name) for name in runs}, rounds)
    return [
        Timing(median(clocks[name]), median(each.by_curl for each in timings[name]))
        for name in runs
    ]


def rates(title: str, per_second: list[float]) -> list[str]:
    return [title, *(f"{each:,.0f} ({each / per_second[0]:.2f}×)" for each in per_second)]


def delays(title: str, timings: list[Timing]) -> list[str]:
    return [title, *(f"{each.by_curl * 1000:.2f}" for each in timings)]


def download_row(
    rivals: Sandboxes, rounds: int, scheme: str, url: str, megabytes: int
) -> list[str]:
    sizes = {name: megabytes // SLOW_SHARE if name in SLOW else megabytes for name in rivals}
    runs: dict[str, Callable[[], Timing]] = {
        name: partial(time_transfers, words, f"{url}/{sizes[name]}", 2)
        for name, words in rivals.items()
    }
    speeds = [size / each.by_curl for size, each in zip(sizes.values(), medians(runs, rounds))]
    at_least(f"Relayed {scheme} download, of direct", speeds[RELAYED] / speeds[0], 0.8)
    if scheme == "TLS":
        at_least("Intercepted TLS download, of direct", min(speeds[OPENED]) / speeds[0], 0.5)
    return rates(f"{scheme} download, MB/s", speeds)


def small_requests(
    rivals: Sandboxes, rounds: int, url: str, count: int, *options: str
) -> list[Timing]:
    counts = {name: max(20, count // SLOW_SHARE) if name == "srt" else count for name in rivals}
    runs: dict[str, Callable[[], Timing]] = {
        name: partial(time_transfers, words, f"{url}/small", counts[name], *options)
        for name, words in rivals.items()
    }
    return medians(runs, rounds)


def speed_rows(rivals: Sandboxes, site: Site, megabytes: int, quick: bool) -> Iterator[list[str]]:
    rounds = 1 if quick else 5
    urls = {"HTTP": f"http://localhost:{site.plain}", "TLS": f"https://localhost:{site.tls}"}
    for scheme, url in urls.items():
        yield download_row(rivals, rounds, scheme, url, megabytes)
    for scheme, count in NEW_CONNECTIONS.items():
        closing = ("--header", "Connection: close", "--no-sessionid")
        fresh = small_requests(rivals, rounds, urls[scheme], 20 if quick else count, *closing)
        made = [1 / each.by_clock for each in fresh]
        at_least(f"New relayed {scheme} connections, of direct", made[RELAYED] / made[0], 0.6)
        yield rates(f"New {scheme} connections a second", made)
        yield delays(f"Request on a new {scheme} connection, ms", fresh)
    kept = small_requests(rivals, rounds, urls["TLS"], 20 if quick else 300)
    added = max(each.by_curl for each in kept[OPENED]) - kept[0].by_curl
    at_most("Added to a request by intercepting TLS", added * 1000, 1, " ms")
    yield delays("Request on an open TLS connection, ms", kept)


def idle_megabytes(sandbox: list[str], port: int, count: int) -> float:
    command = [*sandbox, "/usr/bin/python3", "-c", HOLD, str(port), str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launched:
        if not launched.stdout or launched.stdout.readline() != b"ready\n":
            sys.exit(f"failed: {' '.join(sandbox)}")
        own = [each for each in process_tree(launched.pid) if each.name != "python3"]
    return sum(process.megabytes for process in own)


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
        idle = {
            name: idle_megabytes(words, site.tls, count)
            for name, words in rivals.items()
            if name.startswith("corral")
        }
        at_most(
            f"{count:,} idle connections, relayed or intercepted", max(idle.values()), 100, " MB"
        )
        print_table(
            [f"{count:,} idle TLS connections", "all corral's processes, MB"],
            ([name, f"{size:.1f}"] for name, size in idle.items()),
        )
