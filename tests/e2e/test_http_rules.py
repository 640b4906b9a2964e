"""Rules by method and path, and that what they allow passes as it was sent."""

import os
import time

import pytest
from support.lab import Site
from support.wire import (
    Recorder,
    WebSocketSite,
    allow,
    curl,
    denials,
    events,
    gateway_of,
    policy,
    python,
    received,
    start_nginx,
    status_of,
)

pytest_plugins = ["support.lab"]

both_ports = pytest.mark.parametrize("port", [80, 443])


def only(user, **rule):
    return policy(user, network=[{"host": "a.test", **rule}])


def statuses(user, port, requests, flags):
    """Sends each request on a connection of its own."""
    each = f"""
        for request in {requests!r}:
            link = connect("a.test", {port}, tls={port == 443})
            link.sendall(request.encode("latin1"))
            try:
                print(link.recv(12)[9:].decode() or "closed")
            except OSError:
                print("closed")
    """
    return python(user, each, flags).split()


def get(path, more="", method="GET"):
    return f"{method} {path} HTTP/1.1\r\nHost: a.test\r\n{more}\r\n"


@both_ports
def test_methods_and_paths(lab, user, port):
    site = lab.serve("a.test", port=port)
    good = ["/v2", "/v2/a?x=/../admin", "/v2/a/../b", "/v2//a", "/%76%32/a", "/v2/@a%2fb"]
    bad = ["/", "/v22", "/v2/../admin", "/v2/%2e%2e/admin", "/v2/..%2fadmin", "/admin/../v2/a"]
    bad += ["/v2/..;/admin", "/v2/..\\admin", "/v2/%252e%252e/admin", "/v2/%00", "/v2/%zz", "*"]
    bad += ["/v2%2Fa", "/v2/%252e%252e/admin;%25", "/v2/a?%5Fmethod=PUT", "/v2/a?b;_method=PUT"]
    refused = [get(path) for path in bad] + [get("/v2/a", method="POST")]
    refused += [get("/v2/a", "X-HTTP-Method-Override: DELETE\r\n"), get("/v2/a?_method=DELETE")]
    refused += [get("/v2/a", "Content-Length: 1\r\n") + "x", get("/v2/a", "Connection: Host\r\n")]
    refused += [get("/v2/a", "Connection: close, Content-Type\r\n")]
    flags = only(user, methods=["GET"], paths=["/v2/**"])
    assert statuses(user, port, [get(path) for path in good], flags) == ["200"] * len(good)
    assert set(statuses(user, port, refused, flags)) == {"400", "403"}
    assert [request.path for request in site.requests] == good
    assert set(statuses(user, port, refused, None)) == {"200"}


def test_each_request_on_a_connection_is_judged_logged_and_explained(lab, user):
    site = lab.serve("a.test")
    words = ("https://a.test/1", "https://a.test/2", "--next", "-s", "-dx", "https://a.test/3?q")
    answer = curl(user, *words, flags=only(user, methods=["GET"])).stdout
    assert answer.count("hello") == 2 and site.connections == 1 and len(site.requests) == 2
    assert "no rule allows this method and path" in answer and "--allow a.test" in answer
    logged = [(each["method"], each["path"], each["allowed"]) for each in events(user, "request")]
    assert logged == [("GET", "/1", True), ("GET", "/2", True), ("POST", "/3", False)]


def test_rules_for_one_host_add_up(lab, user):
    lab.serve("a.test")
    rules = [{"methods": ["GET"]}, {"methods": ["POST"], "paths": ["/*/search"]}]
    flags = policy(user, network=[{"host": "a.test", **rule} for rule in rules])
    requests = [get("/x"), *(get(path, method="POST") for path in ("/x/search", "/x/y/search"))]
    assert statuses(user, 443, requests, flags) == ["200", "200", "403"]
    assert statuses(user, 443, requests, flags + allow("a.test")) == ["200"] * 3


def test_a_pattern_may_hold_an_escape(lab, user):
    lab.serve("a.test")
    requests = [get(path) for path in ("/p/g%2fx/issues", "/p/g%2Fy/issues")]
    assert statuses(user, 443, requests, only(user, paths=["/p/g%2Fx/**"])) == ["200", "403"]
    requests = [get("/*"), get("/x")]
    assert statuses(user, 443, requests, only(user, paths=["/%2A"])) == ["200", "403"]


def test_a_rule_that_a_wider_one_overrides_is_named(user):
    flags = only(user, methods=["GET"])
    assert "no effect" not in user.confined("true", flags=flags).stderr
    assert "no effect" in user.confined("true", flags=flags + allow("*")).stderr
    assert "no effect" in user.corral("explain", *flags, *allow("*")).stdout


def test_ask_does_not_offer_to_lift_a_rule(lab, user):
    lab.serve("a.test", port=80)
    flags = [*only(user, ports=[443], methods=["GET"]), "--ask"]
    result = curl(user, "http://a.test", flags=flags)
    assert result.returncode == 7 and "--allow a.test:80" in result.stderr


def test_a_preset_downloads_and_cannot_publish(lab, user):
    site = lab.serve("registry.npmjs.org")
    url = "https://registry.npmjs.org/@scope%2fname"
    assert "hello" in curl(user, url, flags=allow("preset:npm")).stdout
    assert "refused" in curl(user, "-XPUT", "-dx", url, flags=allow("preset:npm")).stdout
    assert len(site.requests) == 1


@both_ports
def test_allowed_bytes_are_forwarded_unchanged(lab, user, port):
    server = lab.serve("a.test", handler=Recorder, port=port)
    sent = get("/a/./%62?c", "x-ODD:  spaced \t\r\nX-Empty:\r\nx-odd: \xe9\r\n")
    sent += get("/", "Transfer-Encoding: Chunked\r\n", "POST")
    sent += "003;name=value\r\nabc\r\nA\r\n0123456789\r\n0\r\nx-checksum: 1\r\n\r\n"
    byte_by_byte = f"""
        link = connect("a.test", {port}, tls={port == 443})
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in {sent!r}.encode("latin1"):
            link.sendall(bytes([byte]))
            time.sleep(0.0003)
        until(link, b"\\r\\n\\r\\n"), until(link, b"\\r\\n\\r\\n")
    """
    python(user, byte_by_byte, only(user, methods=["GET", "POST"]))
    assert received(server) == [sent.encode("latin1")]


def test_ambiguous_framing_is_refused(lab, user):
    server = lab.serve("a.test", handler=Recorder, port=80)
    headers = [
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip\r\nContent-Length: 1",
        "Transfer-Encoding: chunked, identity",
        "Transfer-Encoding : chunked",
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: 1, 1",
        "Content-Length: +1",
        "Content-Length: 99999999999999999999",
        "X: a\r\n Content-Length: 1",
        "X: a\nContent-Length: 1",
        "X: a\rContent-Length: 1",
        "X: " + "a" * 70000,
    ]
    requests = [get("/", f"{each}\r\n", "POST") for each in headers]
    assert statuses(user, 80, requests, only(user, methods=["POST"])) == ["400"] * len(requests)
    assert set(received(server, len(requests))) == {b""}
    assert statuses(user, 80, requests, None) == ["200"] * len(requests)


@pytest.mark.parametrize("chunks", ["1\r\nab\r\n", "1\nx\r\n", "-1\r\n", "0\r\nHost: b\r\n\r\n"])
def test_a_bad_chunk_ends_the_connection(lab, user, chunks):
    server = lab.serve("a.test", handler=Recorder, port=80)
    request = get("/", "Transfer-Encoding: chunked\r\n", "POST") + chunks + get("/smuggled")
    python(user, f"a = connect('a.test', 80); a.send({request.encode()}); rest(a)", allow("a.test"))
    assert b"smuggled" not in received(server)[0] and denials(user, "request")


@pytest.mark.parametrize("mode", ["plain", "opened", "secret"])
def test_each_chunk_arrives_before_the_next_is_sent(lab, user, mode):
    class Lockstep(Site):
        def serve_request(self):
            self.send_response(200)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            while (line := self.rfile.readline()) != b"0\r\n":
                self.wfile.write(line + self.rfile.readline())
            self.wfile.write(b"0\r\n\r\n")

    port = 80 if mode == "plain" else 443
    lab.serve("a.test", handler=Lockstep, port=port)
    head = get("/", "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n", "POST")
    talk = f"""
        link = connect("a.test", {port}, tls={port == 443})
        link.sendall({head.encode()})
        assert b" 100 " in until(link, b"\\r\\n\\r\\n")
        until(link, b"\\r\\n\\r\\n")
        for word in (b"one", b"yes", b"ask"):
            link.sendall(b"3\\r\\n" + word + b"\\r\\n")
            until(link, word + b"\\r\\n")
        link.sendall(b"0\\r\\n\\r\\n")
        until(link, b"0\\r\\n\\r\\n")
    """
    flags = ["--secret", "KEY@a.test"] if mode == "secret" else only(user, methods=["POST"])
    python(user, talk, flags, env={"KEY": "sk-0123456789"})


@both_ports
def test_websocket_passes_and_a_declined_one_opens_nothing(lab, user, port):
    site = lab.serve("a.test", handler=WebSocketSite, port=port)
    upgrade = get("/ws", "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: a\r\n")
    talk = f"""
        link = connect("a.test", {port}, tls={port == 443})
        link.sendall({upgrade.encode()} + {get("/admin").encode()})
        print(b" 101 " in until(link, b"GET /admin"))
    """
    assert python(user, talk, only(user, paths=["/ws"])) == "True\n"
    site.RequestHandlerClass = Site
    declined = talk.replace('b"GET /admin"', 'b"the sandbox refused"')
    assert python(user, declined, only(user, paths=["/ws"])) == "False\n"
    assert [request.path for request in site.requests] == ["/ws", "/ws"]


@both_ports
def test_responses_without_a_length_or_a_body(lab, user, port):
    class Varied(Site):
        def respond(self):
            if self.path == "/unchanged":
                return self.reply("", 304, Content_Length=5)
            if self.path != "/until-close":
                return super().respond()
            self.wfile.write(b"HTTP/1.0 200\r\n\r\nall of it")
            self.close_connection = True

    site = lab.serve("a.test", handler=Varied, port=port)
    talk = f"""
        link = http.client.HTTP{"S" * (port == 443)}Connection("a.test")
        for request in ("HEAD /", "GET /unchanged", "GET /", "GET /until-close"):
            link.request(*request.split())
            print(len(link.getresponse().read()))
    """
    assert python(user, talk, only(user, paths=["/**"])).split() == ["0", "0", "18", "9"]
    assert site.connections == 1


def test_an_early_answer_reaches_a_client_that_is_still_sending(lab, user):
    class Impatient(Site):
        def serve_request(self):
            self.reply("too large", 413, Connection="close")
            time.sleep(0.3)

    lab.serve("a.test", handler=Impatient)
    os.truncate(user.write("big"), 1 << 28)
    words = ("-Tbig", "-HExpect:", "https://a.test")
    assert curl(user, *words, flags=only(user, methods=["PUT"])).stdout == "too large"


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("megabytes", [100, pytest.param(2100, marks=pytest.mark.slow)])
@pytest.mark.unsanitized
def test_large_bodies_pass_in_constant_memory(lab, user, scheme, megabytes):
    folder = start_nginx(lab, user, "a.test")
    size = megabytes << 20
    both_ways = f"""head -c {size} /dev/zero | curl -sSfT- {scheme}://a.test/big
        curl -sSf {scheme}://a.test/big | wc -c; read end"""
    corral = user.start_confined("sh", "-ec", both_ways, flags=only(user, paths=["/big"]))
    assert int(corral.stdout.readline()) == size == (folder / "big").stat().st_size
    assert int(status_of(gateway_of(corral))["VmHWM"].split()[0]) < 16 * 1024
    (folder / "big").unlink()
