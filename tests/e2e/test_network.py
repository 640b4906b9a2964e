"""Which hosts a command can reach, and that nothing else leaves."""

import signal
import socket
import time
from pathlib import Path

import pytest
from support import lab as net
from support.lab import OWN, PRIVATE, PUBLIC, PUBLIC_6, Site, is_listening
from support.user import PYTHON, ask, wait_until
from support.wire import (
    Echo,
    Greeter,
    Recorder,
    allow,
    curl,
    denials,
    events,
    policy,
    python,
    received,
    script,
)

pytest_plugins = ["support.lab"]

HELLO = "hello from a.test\n"
NO_SUCH_NAME, CANNOT_CONNECT = 6, 7  # curl's statuses


@pytest.mark.core
def test_only_allowed_names_are_reached(lab, anyone):
    site = lab.serve("a.test", "b.test")
    assert curl(anyone, "https://b.test").stdout == "hello from b.test\n"
    assert curl(anyone, "https://a.test", flags=[]).returncode == NO_SUCH_NAME
    assert curl(anyone, "https://a.test", flags=allow("a.test")).stdout == HELLO
    (connection,) = events(anyone, "connection")
    assert connection["bytes_sent"] > 0 and connection["bytes_received"] > 0

    result = curl(anyone, "https://b.test", flags=allow("a.test"))
    assert result.returncode == NO_SUCH_NAME
    assert "--allow b.test" in result.stderr
    assert site.connections == 2


def test_other_ports_and_direct_addresses_are_refused(lab, user):
    site = lab.serve("a.test", port=8080)
    for host in ("a.test", PUBLIC, f"[::ffff:{PUBLIC}]"):
        assert curl(user, f"http://{host}:8080", flags=allow("a.test")).returncode == CANNOT_CONNECT
    assert denials(user, "connection")[0]["fix"] == f"--allow {PUBLIC}:8080"
    assert curl(user, f"{PUBLIC}:8080", flags=allow("a.test:8080")).returncode == CANNOT_CONNECT
    assert site.connections == 0
    for host in ("a.test", PUBLIC):
        assert "hello" in curl(user, f"http://{host}:8080", flags=allow(f"{host}:8080")).stdout


def test_udp_and_lookups_go_nowhere(lab, user):
    lab.cover("/etc/resolv.conf", f"nameserver {PUBLIC}\noptions timeout:1 attempts:1\n")
    lab.name("a.test")
    heard = lab.serve_dns(PUBLIC)
    leak = f"""
        for host in ("{PUBLIC}", "a.test"):
            try:
                socket.socket(type=socket.SOCK_DGRAM).sendto(b"leak", (host, 53))
            except OSError:
                pass
        for name in ("leak.b.test", "leak.a.test", "leak.c.test"):
            try:
                print(socket.gethostbyname(name))
            except OSError:
                print("none")
    """
    answers = python(user, leak, allow("a.test:53", "*.c.test")).split()
    assert answers[:2] == ["none", "none"] and answers[2].startswith("198.18.")
    assert python(user, leak).split() == [PUBLIC] * 3
    assert len(heard) == 5  # all from the second run


@pytest.mark.parametrize(
    "pattern, reached",
    [
        ("a.test", ["a.test"]),
        ("*.a.test", ["x.a.test", "y.x.a.test"]),
        ("X.A.Test.", ["x.a.test"]),
    ],
)
def test_wildcards(lab, user, pattern, reached):
    names = ["a.test", "x.a.test", "y.x.a.test", "xa.test", "a.test.b.test"]
    lab.serve(*names, port=80)
    assert curl(user, *names, flags=allow(pattern)).stdout.split()[2::3] == reached


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "::1", OWN, net.OWN_6, PRIVATE, net.PRIVATE_6, net.LINK_LOCAL, net.SHARED]
    + [net.NEIGHBOUR_6, net.NAT64_PRIVATE, net.SIX_TO_FOUR, net.TEREDO],
)
def test_a_name_with_a_private_address_needs_private(lab, user, address):
    site = lab.serve("a.test", address=address, port=80)
    answer = curl(user, "http://a.test", flags=allow("a.test")).stdout
    assert f"resolves to {address}" in answer and "--allow-private a.test" in answer
    assert site.connections == 0
    assert curl(user, "http://a.test", flags=["--allow-private", "a.test"]).stdout == HELLO


@pytest.mark.parametrize("spelling", ["::ffff:127.0.0.1", "0.0.0.0"])
def test_other_spellings_of_loopback_are_private_too(lab, user, spelling):
    site = lab.serve(address="127.0.0.1", port=80)
    lab.name("a.test", spelling)
    assert "loopback" in curl(user, "http://a.test", flags=allow("a.test")).stdout
    assert site.connections == 0
    assert curl(user, "http://a.test", flags=["--allow-private", "a.test"]).stdout == HELLO


def test_only_the_addresses_that_passed_are_dialled(lab, user):
    private = lab.serve(address="127.0.0.1", port=80)
    lab.serve(port=80)
    lab.name("a.test", "127.0.0.1", net.SILENT, PUBLIC)
    assert curl(user, "http://a.test", flags=allow("a.test")).stdout == HELLO
    assert private.connections == 0


def test_a_name_that_moves_mid_run_is_checked_again(lab, user):
    lab.serve("a.test", port=80)
    private = lab.serve(address=PRIVATE, port=80)
    loop = "curl -s a.test; read go; until curl -s a.test | grep resolves; do sleep 0.2; done"
    corral = user.start_confined("sh", "-c", loop, flags=allow("a.test"))
    assert corral.stdout.readline() == HELLO
    lab.name("a.test", PRIVATE)
    assert PRIVATE in corral.communicate("\n", 60)[0]
    assert private.connections == 0


def test_lookups_follow_a_new_resolver_mid_run(lab, user):
    lab.serve(port=80)
    settings = lab.cover("/etc/resolv.conf", f"nameserver {PRIVATE}\n")
    lab.serve_dns(PUBLIC)
    loop = "curl -s a.test; read go; until curl -fs a.test; do sleep 0.2; done"
    corral = user.start_confined("sh", "-c", loop, flags=allow("a.test"))
    assert "cannot resolve" in corral.stdout.readline()
    settings.write_text(f"nameserver {PUBLIC}\n# moved\n")
    assert corral.communicate("\n", 60)[0] == HELLO


def test_an_ipv6_server_is_reached_by_name_and_by_address(lab, user):
    lab.serve("a.test", PUBLIC_6, address=PUBLIC_6)
    assert curl(user, "https://a.test", flags=allow("a.test")).stdout == HELLO
    assert "hello" in curl(user, f"https://[{PUBLIC_6}]", flags=allow(f"[{PUBLIC_6}]:443")).stdout


def test_star_reaches_any_public_address_and_nothing_private(lab, user):
    lab.serve("a.test", port=8080)
    hidden = [lab.serve(address=each, port=8080) for each in (PRIVATE, OWN, "127.0.0.1")]
    lab.name("b.test", PRIVATE)
    urls = [f"{host}:8080" for host in ("a.test", PUBLIC, "b.test", PRIVATE, OWN, "localhost")]
    assert curl(user, *urls).stdout.count("hello") == 6
    for rules in (["*"], ["0.0.0.0/0:8080", "*.test:8080"]):
        assert curl(user, *urls, flags=allow(*rules)).stdout.count("hello") == 2
    assert [server.connections for server in hidden] == [2, 1, 1]
    assert "hello" in curl(user, f"{PRIVATE}:8080", flags=allow("10.99.0.0/24:8080")).stdout


def test_network_deny_wins_by_name_by_address_and_behind_an_address(lab, user):
    site = lab.serve("a.test", "b.test")
    by_address = ("https://b.test", "--resolve", f"b.test:443:{PUBLIC}")
    assert "hello" in curl(user, *by_address, flags=allow("*")).stdout
    flags = policy(user, network="*", network_deny=["b.test"])
    assert curl(user, "https://a.test", flags=flags).stdout == HELLO
    assert curl(user, "https://b.test", flags=flags).returncode == NO_SUCH_NAME
    assert "access denied" in curl(user, *by_address, flags=flags).stderr
    flags = policy(user, network="*", network_deny=["44.99.0.0/24"])
    assert "access denied" in curl(user, "https://a.test", flags=flags).stderr
    assert len(site.requests) == 2


@pytest.mark.parametrize("port", [443, 8443])
def test_the_tls_server_name_must_be_the_allowed_name(lab, user, port):
    site = lab.serve("a.test", "b.test", port=port, tls=True)
    flags = allow(f"a.test:{port}")
    fronted = (f"https://b.test:{port}", "--connect-to", f"b.test:{port}:a.test:{port}")
    nameless = ("-k", f"https://{PUBLIC}:{port}", "--connect-to", f"::a.test:{port}")
    for words in (fronted, nameless):
        assert "hello" in curl(user, *words).stdout
        assert "access denied" in curl(user, *words, flags=flags).stderr
        assert "TLS server name" in denials(user, "connection")[0]["reason"]
    assert len(site.requests) == 2


def test_a_hello_in_many_records_and_segments_is_read_whole(lab, user):
    lab.serve("a.test", "b.test")
    first_bytes = """
        for name in ("a.test", "b.test"):
            link, body = connect("a.test", 443), hello(name)[5:]
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for at in range(0, len(body), 50):
                piece = body[at : at + 50]
                for byte in b"\\x16\\3\\1" + struct.pack(">H", len(piece)) + piece:
                    link.send(bytes([byte]))
                time.sleep(0.002)
            print(link.recv(1)[0])
    """
    assert python(user, first_bytes).split() == ["22", "22"]
    assert python(user, first_bytes, allow("a.test")).split() == ["22", "21"]  # then an alert


@pytest.mark.parametrize("port", [80, 8080])
@pytest.mark.parametrize(
    "second",
    [
        "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n",
        "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test\r\n\r\n",
        "GET / HTTP/1.0\r\n\r\n",
    ],
    ids=["host", "url", "two-hosts", "no-host"],
)
def test_every_request_must_name_the_allowed_host(lab, user, port, second):
    site = lab.serve("a.test", port=port)
    two_requests = f"""
        link = connect("a.test", {port})
        for piece in ("GE", "T / HTTP/1.1\\r\\nHost: A.test:{port}\\r\\n\\r\\n" + {second!r}):
            link.sendall(piece.encode())
            time.sleep(0.02)
        link.shutdown(socket.SHUT_WR)
        print(rest(link).decode())
    """
    answers = python(user, two_requests, allow(f"a.test:{port}"))
    assert answers.index("hello from") < answers.index("the sandbox refused")
    assert len(site.requests) == 1
    assert python(user, two_requests).count("hello from") == 2


def test_an_upgrade_to_http2_is_taken_out(lab, user):
    site = lab.serve("a.test", port=80)
    for flags in (None, allow("a.test")):
        assert curl(user, "--http2", "http://a.test", flags=flags).stdout == HELLO
    assert [request.headers["Upgrade"] for request in site.requests] == ["h2c", None]


def test_other_protocols_pass_on_other_ports_only(lab, user):
    for port in (80, 443, 7000):
        lab.serve("a.test", handler=Echo, port=port, tls=False)
    talk = """
        for port in (80, 443, 7000):
            link = connect("a.test", port)
            link.sendall(b"\\0binary")
            try:
                print(link.recv(7) == b"\\0binary")
            except ConnectionResetError:
                print(False)
    """
    assert python(user, talk).split() == ["True"] * 3
    assert python(user, talk, allow("a.test:80,443,7000")).split() == ["False", "False", "True"]


def test_either_side_may_speak_first_and_half_close(lab, user):
    lab.serve("a.test", handler=Greeter, port=25)
    lab.serve("a.test", handler=Echo, port=7000)
    talk = """
        mail = connect("a.test", 25)
        print(until(mail, b"\\n"))
        mail.shutdown(socket.SHUT_WR)
        print(rest(mail))
        echo = connect("a.test", 7000)
        echo.sendall(b"PING")
        print(until(echo, b"PING"))
        log = connect("a.test", 7000)
        log.sendall(b'<14>web: "GET / HTTP/1.1" 200\\n')
        assert until(log, b"\\n").startswith(b"<14>")
    """
    answers = python(user, talk, allow("a.test:25,7000"))
    assert answers.splitlines() == ["b'220 ready\\r\\n'", "b'<end>'", "b'PING'"]


def test_many_slow_readers_each_get_their_own_bytes(lab, user):
    """More streams than the gateway has pipes."""
    lab.serve("a.test", handler=Echo, port=7000)
    talk = """
        import threading
        blocks = [b"\\0" + os.urandom(1 << 16) * 96 for _ in range(20)]
        links = [connect("a.test", 7000) for _ in blocks]
        def send(link, block):
            link.sendall(block)
            link.shutdown(socket.SHUT_WR)
        for pair in zip(links, blocks):
            threading.Thread(target=send, args=pair).start()
        time.sleep(0.3)
        echoes = (link.makefile("rb").read() for link in links)
        print(all(echo == block + b"<end>" for echo, block in zip(echoes, blocks)))
    """
    assert python(user, talk, allow("a.test:7000")) == "True\n"


def test_what_was_sent_just_before_the_end_arrives(lab, user):
    server = lab.serve("a.test", handler=Recorder, port=7000)
    user.confined("bash", "-c", "echo last >/dev/tcp/a.test/7000", flags=allow("a.test:7000"))
    assert received(server) == [b"last\n"]


def test_a_server_that_is_down_is_explained(lab, user):
    lab.name("a.test")
    answer = curl(user, "--include", "http://a.test", flags=allow("a.test")).stdout
    assert answer.startswith("HTTP/1.1 502") and "Connection refused" in answer


def test_a_redirect_leads_only_to_an_allowed_host(lab, user):
    class Redirect(Site):
        def respond(self):
            self.reply("", 302, Location="https://a.test:8443")

    lab.serve("b.test", handler=Redirect)
    lab.serve("a.test", port=8443, tls=True)
    assert curl(user, "-L", "https://b.test", flags=allow("b.test")).returncode == NO_SUCH_NAME
    opened = policy(user, network=[{"host": "b.test", "methods": ["GET"]}, "a.test:8443"])
    for flags in (allow("b.test", "a.test:8443"), opened):
        assert "hello" in curl(user, "-L", "https://b.test", flags=flags).stdout


def test_a_server_inside_can_bind_a_port_that_is_used_outside(lab, user):
    lab.serve("a.test", handler=Greeter, port=8080)
    both = """
        server = socket.create_server(("0.0.0.0", 8080))
        print(until(connect("a.test", 8080), b"ready"))
        connect("localhost", 8080).sendall(b"inside")
        print(server.accept()[0].recv(6))
    """
    assert python(user, both, allow("a.test:8080")) == "b'220 ready'\nb'inside'\n"


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_localhost_reaches_that_one_service_of_the_host(lab, user, address):
    named, other = (lab.serve(address=address, port=0) for _ in range(2))
    urls = [f"{host}:{named.port}" for host in ("localhost", "127.0.0.1", "[::1]")]
    assert curl(user, *urls, flags=allow("a.test")).stdout == ""
    flags = allow(f"localhost:{named.port}")
    assert curl(user, *urls, f"localhost:{other.port}", flags=flags).stdout.count("hello") == 3
    assert other.connections == 0


def test_a_loopback_range_or_a_name_under_localhost_reaches_the_host(lab, user):
    port = lab.serve(address="127.0.0.1", handler=Greeter, port=0).port
    for host, flags in (
        ("127.0.0.1", allow(f"127.0.0.0/8:{port}")),
        ("app.localhost", ["--allow-private", f"app.localhost:{port}"]),
    ):
        assert python(user, f"print(connect('{host}', {port}).recv(3))", flags) == "b'220'\n"


@pytest.mark.parametrize("bind", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_published_port_answers_on_both_loopbacks_only(lab, user, bind):
    user.write("index.html", "dev server")
    server = (PYTHON, "-um", "http.server", "--bind", bind)
    hidden = user.start_confined(*server, "3001")
    shown = user.start_confined(*server, "3000", flags=["--publish", "3000"])
    assert "Serving" in hidden.stdout.readline() and "Serving" in shown.stdout.readline()
    for host in ("localhost", "127.0.0.1", "[::1]"):
        assert curl(user, f"http://{host}:3000").stdout == "dev server"
    assert not is_listening("127.0.0.1", 3001) and not is_listening(OWN, 3000)
    shown.terminate()
    wait_until(lambda: not is_listening("127.0.0.1", 3000))


def test_a_client_that_comes_as_the_command_ends_does_not_hold_corral_up(lab, user):
    shell = user.start_confined("sh", flags=["--publish", "3000"])
    assert ask(shell, "true") == 0
    children = Path(f"/proc/{shell.pid}/task/{shell.pid}/children")
    init = children.read_text().split()[0]
    shell.send_signal(signal.SIGSTOP)
    with socket.create_connection(("127.0.0.1", 3000)):
        shell.stdin.write("exit\n")
        shell.stdin.flush()
        wait_until(lambda: not Path(f"/proc/{init}/task/{init}/children").read_text())
        shell.send_signal(signal.SIGCONT)
        assert shell.wait(60) == 0


def test_a_port_that_is_taken_cannot_be_published(lab, user):
    port = lab.serve(address="::1", port=0).port
    result = user.confined("touch", "ran", flags=["--publish", str(port)])
    assert result.returncode == 125 and f"cannot publish [::1]:{port}" in result.stderr
    assert not (user.project / "ran").exists()


@pytest.mark.parametrize("kind", ["http", "socks5h"])
def test_the_gateway_is_also_a_proxy_with_the_same_rules(lab, user, kind):
    sites = [lab.serve("a.test", "b.test", "c.test", port=port) for port in (80, 443)]
    lab.name("private.test", PRIVATE)
    proxy = ("--proxy", f"{kind}://proxy.corral.internal:1080")
    flags = allow("a.test", "c.test", "private.test")
    urls = ("https://a.test", "http://a.test/x", "http://c.test")
    assert curl(user, *proxy, *urls, flags=flags).stdout.count("hello") == 3
    assert sites[0].requests[0].path == "/x"
    refused = ("https://b.test", "http://b.test", "https://private.test", f"https://{PUBLIC}")
    assert "hello" not in curl(user, *proxy, *refused, flags=flags).stdout
    assert len(denials(user, "connection")) == 4
    fronted = ("https://b.test", "--connect-to", "::a.test:443")
    assert "access denied" in curl(user, *proxy, *fronted, flags=flags).stderr
    assert sum(len(site.requests) for site in sites) == 3


@pytest.mark.slow
def test_a_stream_survives_a_long_pause(lab, user):
    class Slow(Site):
        def respond(self):
            self.reply("", Content_Length=20)
            for pause in (0, 75, 150, 75):
                time.sleep(pause)
                self.wfile.write(b"tick\n")

    lab.serve("a.test", handler=Slow)
    opened = policy(user, network=[{"host": "a.test", "methods": ["GET"]}])
    fetch = "import urllib.request as r; print(r.urlopen('https://a.test').read())"
    runs = [user.start_confined(*script(fetch), flags=each) for each in (allow("a.test"), opened)]
    assert [run.communicate(timeout=360)[0] for run in runs] == [repr(b"tick\n" * 4) + "\n"] * 2
