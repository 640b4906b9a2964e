"""Intercepted TLS speaks HTTP/2, under the same rules as HTTP/1."""

import concurrent.futures
import gzip
import json
import socket
import struct
import textwrap

import grpc
import pytest
from support.github import GitHub, check_out, sign_in
from support.http2 import CLIENT, Http2Site, speak_http2
from support.lab import PUBLIC
from support.wire import curl, events, policy, python, received, start_nginx

pytest_plugins = ["support.lab"]

REAL = "sk-real-0123456789abcdef"
HIDDEN = "Bearer " + "*" * len(REAL)
SECRET = ["--secret", "KEY@a.test"]
BEARER = ("-H", "Authorization: Bearer corral-placeholder-KEY")
VERSION = ("-w", "%{http_version}")
CANCEL = 8


@pytest.fixture(autouse=True)
def key(user):
    user.env["KEY"] = REAL


def serve(lab, handler=Http2Site):
    return speak_http2(lab.serve("a.test", handler=handler))


def talk(user, text, flags):
    """What the script leaves in `answers`."""
    whole = f"{CLIENT}client = Client()\n{textwrap.dedent(text)}\n"
    return json.loads(python(user, whole + "import json; print(json.dumps(answers))", flags))


def rule(user, **limits):
    return policy(user, network=[{"host": "a.test", **limits}])


def test_the_client_gets_the_version_that_it_would_get_outside(lab, user):
    start_nginx(lab, user, "a.test").joinpath("index.html").write_text("")
    lab.serve("b.test", port=8443, tls=True)
    flags = [*SECRET, "--secret", "OTHER@b.test:8443"]
    user.env["OTHER"] = REAL
    for words, version in [
        (["https://a.test"], "2"),
        (["--head", "https://a.test"], "2"),
        (["--http1.1", "https://a.test"], "1.1"),
        (["https://b.test:8443"], "1.1"),
    ]:
        for where in (None, flags):
            assert curl(user, *VERSION, "-fo/dev/null", *words, flags=where).stdout == version


def test_each_stream_is_judged_and_logged(lab, user):
    site = serve(lab)
    streams = """
        with_body = client.begin("/v2/a", last=False)
        client.h2.send_data(with_body, b"x", True)
        answers = client.exchange(
            client.begin("/v2/a"), client.begin("/admin"), client.begin("/v2/a", "DELETE"),
            client.begin("/v2/../admin"), client.begin("/v2/a", authority="b.test"),
            client.begin("/v2/a", more=[("host", "b.test")]),
            client.begin("/v2/a", more=[("x-http-method-override", "DELETE")]),
            with_body, client.begin("/v2/b"))
    """
    answers = talk(user, streams, rule(user, methods=["GET"], paths=["/v2/**"]))
    statuses = [answer[":status"] for answer in answers]
    assert statuses == ["200", "403", "403", "403", "403", "400", "403", "403", "200"]
    assert "--allow a.test" in answers[1]["body"]
    assert [request.path for request in site.requests] == ["/v2/a", "/v2/b"]
    assert sum(not event["allowed"] for event in events(user, "request")) == 7


@pytest.mark.parametrize(
    "request_",
    [
        "client.begin('/a HTTP/1.1')",
        "client.begin(more=[('x', 'a\\r\\nx-original-url: /admin')])",
        "client.begin(more=[('transfer-encoding', 'chunked')])",
        "client.begin(method='POST', more=[('content-length', '5')])",
        "client.begin(more=[(f'x{n}', 'a' * 1000) for n in range(100)])",
        "client.begin(method='POST', last=False); client.h2.send_headers(1, [('host', 'b')], True)",
    ],
)
def test_a_malformed_request_reaches_no_server_and_the_next_one_does(lab, user, request_):
    site = serve(lab)
    both = f"{request_}\nanswers = client.exchange(1) + client.exchange(client.begin('/next'))"
    bad, good = talk(user, both, rule(user, paths=["/**"]))
    assert bad.get("reset") or bad[":status"] == "400"
    assert good[":status"] == "200"
    assert [each.path for each in site.requests if not isinstance(each, str)] == ["/next"]


class Parrot(Http2Site):
    def respond(self, request):
        echo = request.headers["authorization"]
        if request.path == "/gzip":
            return self.reply(gzip.compress(echo.encode()), content_encoding="gzip")
        self.begin(103, link=echo)
        self.begin(x_echo=echo)
        self.send(echo[:20])
        self.send(echo[20:])
        self.link.send_headers(self.stream, [("x-trailer", echo)], True)


def test_a_secret_is_swapped_and_scrubbed_on_many_streams_at_once(lab, user):
    site = serve(lab, Parrot)
    streams = """
        more = [("authorization", "Bearer " + os.environ["KEY"]), ("cookie", "other=1")]
        answers = client.exchange(
            client.begin(more=[("authorization", "Bearer anothers")]),
            client.begin("/gzip", more=more), *(client.begin(more=more) for _ in range(50)))
    """
    foreign, compressed, *answers = talk(user, streams, SECRET)
    assert (foreign[":status"], compressed["body"]) == ("403", HIDDEN)
    places = ("link", "x-echo", "body", "x-trailer")
    assert [answer[place] for answer in answers for place in places] == [HIDDEN] * 200
    sent = {(each.headers["authorization"], each.headers["cookie"]) for each in site.requests}
    assert sent == {(f"Bearer {REAL}", None)}


def test_a_rejected_token_is_renewed_and_the_request_sent_again(lab, user):
    class Picky(Http2Site):
        def respond(self, request):
            self.reply(request.body, 401 if len(self.server.requests) == 1 else 200)

    site = serve(lab, Picky)
    source = {"hosts": ["a.test"], "command": ["/bin/cat", "/proc/sys/kernel/random/uuid"]}
    flags = policy(user, secrets={"KEY": source})
    answer = curl(user, *BEARER, "-fd", "body", "https://a.test", flags=flags)
    assert answer.stdout == "body"
    assert len({request.headers["authorization"] for request in site.requests}) == 2


@pytest.mark.parametrize("path", ["/reset-stream", "/no-error", "/close", "/reset"])
def test_a_response_that_is_cut_does_not_look_whole(lab, user, path):
    class Cutter(Http2Site):
        def respond(self, request):
            self.begin()
            self.send("part")
            if path in ("/reset-stream", "/no-error"):
                return self.link.reset_stream(self.stream, 0 if path == "/no-error" else 2)
            linger = struct.pack("ii", path == "/reset", 0)
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            raise OSError("hang up")

    serve(lab, Cutter)
    assert curl(user, "https://a.test" + path, flags=SECRET).returncode in (55, 56, 92)


def test_a_clients_reset_reaches_the_server(lab, user):
    site = serve(lab)
    cancel = f"""
        upload = client.begin(method="POST", last=False)
        client.exchange(client.begin())
        client.h2.reset_stream(upload, {CANCEL})
        answers = client.exchange(client.begin())
    """
    talk(user, cancel, SECRET)
    assert f"reset {CANCEL}" in received(site, 3)


def test_a_servers_goodbye_loses_no_request(lab, user):
    """nginx ends a connection after 1,000 requests."""
    start_nginx(lab, user, "a.test").joinpath("index.html").write_text("x")
    answer = curl(user, "-f", "https://a.test/?[1-1010]", flags=SECRET)
    assert (answer.stderr, answer.stdout) == ("", "x" * 1010)


def test_a_repositorys_limits_hold(lab, user):
    sign_in(user)
    github = GitHub(lab, port=8443, tls=True)
    folder = user.mkdir(user.folder / "front")
    certificate, private_key = lab.ca.issue("github.com", "api.github.com")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    configuration = f"""daemon off; master_process off; pid pid; events {{}}
        http {{ access_log access.log; {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
          server {{ listen 443 ssl http2; client_max_body_size 0;
            ssl_certificate {certificate}; ssl_certificate_key {private_key};
            location / {{ proxy_pass https://{PUBLIC}:8443; proxy_set_header Host $host; }} }} }}"""
    user.write(folder / "conf", configuration)
    lab.start(user, "/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "conf", port=443)
    check_out(user)
    work = """head -c 3000000 /dev/urandom >big; git add big; git commit -qm work
        git push -q origin HEAD:refs/heads/fix-1
        git push -q origin HEAD:trunk || echo refused
        for name in shop vault; do
            curl -so /dev/null -w '%{http_code} ' https://api.github.com/repos/acme/$name
        done
        curl -s https://api.github.com/graphql \\
            -d '{"query": "{repository(owner: \\"acme\\", name: \\"shop\\") {x: tempCloneToken}}"}'
    """
    before = github.refs()["refs/heads/trunk"]
    result = user.confined_sh(work, flags=["--branch", "fix-*"])
    assert result.stdout.startswith("refused\n200 403 ") and "give out a token" in result.stdout
    assert "remote rejected" in result.stderr
    assert github.refs()["refs/heads/trunk"] == before != github.refs()["refs/heads/fix-1"]
    assert "git-receive-pack HTTP/2.0" in (folder / "access.log").read_text()


GRPC_CLIENT = """
    sys.path.append("/usr/lib/python3/dist-packages")
    import grpc, queue
    channel = grpc.secure_channel("a.test:443", grpc.ssl_channel_credentials())
    login = [("authorization", "Bearer " + os.environ["KEY"])]
    words = queue.Queue()
    call = channel.stream_stream("/lab.Echo/Chat")(iter(words.get, None), metadata=login)
    for word in (b"one", b"two" * 400_000):
        words.put(word)
        print(next(call) == word)
    words.put(None)
    print(set(next(call).split(b",")).pop().decode(), list(call), dict(call.trailing_metadata()))
    for method in ("/lab.Echo/Missing", "/lab.Admin/Drop"):
        try:
            channel.unary_unary(method)(b"", metadata=login)
        except grpc.RpcError as error:
            print(error.code().name, "no rule" in error.details())
"""


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_grpc_streams_both_ways_with_trailers(lab, user, compression):
    def chat(words, context):
        yield from words
        login = dict(context.invocation_metadata())["authorization"]
        logins.append(login)
        yield ",".join([login] * 50).encode()
        context.set_trailing_metadata([("seen", login)])

    logins = []
    methods = {"Chat": grpc.stream_stream_rpc_method_handler(chat)}
    handlers = [grpc.method_handlers_generic_handler("lab.Echo", methods)]
    pool = concurrent.futures.ThreadPoolExecutor(2)
    certificate, private_key = (path.read_bytes() for path in lab.ca.issue("a.test"))
    lab.name("a.test")
    with lab.on_far_machine():
        server = grpc.server(pool, handlers, compression=compression)
        identity = grpc.ssl_server_credentials([(private_key, certificate)])
        server.add_secure_port(f"{PUBLIC}:443", identity)
    server.start()
    lab.cleanup.callback(lambda: server.stop(None).wait())
    network = [{"host": "a.test", "paths": ["/lab.Echo/*"]}]
    flags = policy(user, network=network, secrets={"KEY": {"hosts": ["a.test"]}})
    assert python(user, GRPC_CLIENT, flags).splitlines() == [
        "True",
        "True",
        f"{HIDDEN} [] {{'seen': '{HIDDEN}'}}",
        "UNIMPLEMENTED False",
        "PERMISSION_DENIED True",
    ]
    assert logins == [f"Bearer {REAL}"]
