"""A secret reaches its host, and never the sandbox."""

import base64
import gzip
import json
import os
import select
import time
from pathlib import Path
from urllib.parse import quote

import pytest
from support.lab import Site
from support.messages_api import CLOSING_WORDS, MessagesApi
from support.user import wait_until
from support.wire import WebSocketSite, allow, curl, gateway_of, policy, python

pytest_plugins = ["support.lab", "support.agents"]

REAL = "sk-real-0123456789abcdef"
PLACEHOLDER = "corral-placeholder-KEY"
SECRET = ["--secret", "KEY@a.test"]
BEARER = ("--header", f"Authorization: Bearer {PLACEHOLDER}")


@pytest.fixture(autouse=True)
def key(user):
    user.env["KEY"] = REAL


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


def sent(site, header="Authorization"):
    return [request.headers[header] for request in site.requests]


def from_source(user, **source):
    return policy(user, secrets={"KEY": {"hosts": ["a.test"], **source}})


@pytest.mark.core
def test_the_host_gets_the_value_and_the_sandbox_a_stable_placeholder(lab, anyone):
    site = lab.serve("a.test")
    use = 'echo $KEY; curl -sS -H "Authorization: Bearer $KEY" https://a.test'
    for _ in range(2):
        result = anyone.confined_sh(use, flags=SECRET, env={"KEY": REAL})
        assert result.stdout == f"{PLACEHOLDER}\nhello from a.test\n"
    assert sent(site) == [f"Bearer {REAL}"] * 2


@pytest.mark.parametrize(
    "header, form",
    [
        ("x-api-key", str),
        ("X-Custom-Token", str),
        ("Authorization", "token {}".format),
        ("Authorization", lambda key: basic(f"git:{key}")),
        ("Authorization", lambda key: basic(f"{key}:")),
    ],
)
def test_credential_headers_are_swapped_and_nothing_else(lab, user, header, form):
    site = lab.serve("a.test")
    elsewhere = ("-A", PLACEHOLDER, "-d", PLACEHOLDER, f"https://a.test/{PLACEHOLDER}")
    stored = ("Idempotency-Key", "X-Amz-Meta-Api-Key")
    elsewhere += tuple(f"-H{name}: {PLACEHOLDER}" for name in stored)
    curl(user, "-H", f"{header}: {form(PLACEHOLDER)}", *elsewhere, flags=SECRET)
    (request,) = site.requests
    assert request.headers[header] == form(REAL)
    assert [request.headers[name] for name in stored] == [PLACEHOLDER] * 2
    assert request.headers["User-Agent"] == request.body.decode() == request.path[1:] == PLACEHOLDER


def test_another_host_gets_only_the_placeholder(lab, user):
    site = lab.serve("a.test", "b.test")
    opened = policy(user, network=[{"host": "b.test", "methods": ["GET"]}])
    for flags in (allow("b.test"), opened):
        curl(user, *BEARER, "https://b.test", flags=SECRET + flags)
    fronted = curl(user, *BEARER, "-HHost: b.test", "https://a.test", flags=SECRET + opened)
    assert "another host" in fronted.stdout
    assert sent(site) == [f"Bearer {PLACEHOLDER}"] * 2


def test_it_is_sent_only_over_verified_tls(lab, user):
    plain = lab.serve("a.test", port=80)
    assert "only over TLS" in curl(user, *BEARER, "http://a.test", flags=SECRET).stdout
    stranger = lab.other_ca("company-ca")
    site = lab.serve("a.test", ca=stranger)
    assert "issuer" in curl(user, "-k", *BEARER, "https://a.test", flags=SECRET).stdout
    trusting = {"SSL_CERT_FILE": str(stranger.path)}
    lab.name("b.test")
    words = ("-k", *BEARER, "https://b.test")
    assert "mismatch" in curl(user, *words, flags=["--secret", "KEY@b.test"], env=trusting).stdout
    assert plain.requests == site.requests == []
    curl(user, *BEARER, "https://a.test", flags=SECRET, env=trusting)
    assert sent(site) == [f"Bearer {REAL}"]


@pytest.mark.parametrize(
    "words",
    [
        ["-HAuthorization: Bearer theirs", "https://a.test"],
        ["-HAuthorization: Bearer theirs", "http://a.test"],
        ["-HX-Api-Key: theirs", *BEARER, "https://a.test"],
        [f"-HAuthorization: Bearer {PLACEHOLDER}, Bearer theirs", "https://a.test"],
        ["-u", f"{PLACEHOLDER}:theirs", "https://a.test"],
        ["-u", f"sk-0123456789-of-their-own:{PLACEHOLDER}", "https://a.test"],
        ["-HSec-WebSocket-Protocol: openai-insecure-api-key.theirs", "https://a.test"],
        ["https://a.test/?access_token=theirs"],
    ],
)
def test_another_accounts_credential_is_refused(lab, user, words):
    sites = [lab.serve("a.test", port=port) for port in (80, 443)]
    assert "not this run's" in curl(user, *words, flags=SECRET).stdout
    assert not any(site.requests for site in sites)
    assert "hello" in curl(user, *words, flags=allow("a.test")).stdout


def test_a_root_that_a_sandbox_can_write_vouches_for_no_secrets_host(lab, user):
    stranger = lab.other_ca("company-ca")
    site = lab.serve("a.test", ca=stranger)
    for path in (user.write("ca.pem", stranger.path.read_text()), "ca.pem"):
        trusting = {"SSL_CERT_FILE": str(path)}
        answer = curl(user, *BEARER, "https://a.test", flags=SECRET, env=trusting)
        assert "issuer" in answer.stdout and "a copy outside the project" in answer.stderr
    assert site.requests == []
    assert "hello" in curl(user, "https://a.test", flags=allow("a.test"), env=trusting).stdout


def test_an_echo_in_a_url_or_in_json_is_scrubbed(lab, user):
    class Escaper(Site):
        def respond(self):
            heard = self.headers["X-Api-Key"]
            self.reply(quote(heard, safe="") + " " + heard.replace("/", "\\/"))

    lab.serve("a.test", handler=Escaper)
    words = ("-H", f"X-Api-Key: {PLACEHOLDER}", "https://a.test")
    answer = curl(user, *words, flags=SECRET, env={"KEY": "real/0123+4567=="})
    assert set(answer.stdout) == {"*", " "}


def test_cookies_do_not_reach_the_host(lab, user):
    site = lab.serve("a.test")
    for flags in (allow("a.test"), SECRET):
        curl(user, "--cookie", "session=theirs", "https://a.test", flags=flags)
    assert sent(site, "Cookie") == ["session=theirs", None]


class Parrot(Site):
    def respond(self):
        heard = self.server.requests[0].headers["Authorization"]
        if self.path == "/sized":
            self.reply(heard, X_Heard=heard)
        elif self.path == "/always-gzip" or "gzip" in self.headers.get("Accept-Encoding", ""):
            self.reply(gzip.compress(heard.encode()), Content_Encoding="gzip")
        else:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for at in range(0, len(heard), 12):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(heard[at:][:12]), heard[at:][:12].encode()))
                time.sleep(0.01)
            self.wfile.write(f"0\r\nX-Heard: {heard}\r\n\r\n".encode())


@pytest.mark.parametrize("path", ["sized", "chunked"])
@pytest.mark.parametrize("login", [BEARER, ("--user", f"git:{PLACEHOLDER}")])
def test_an_echo_is_scrubbed(lab, user, path, login):
    site = lab.serve("a.test", handler=Parrot)
    words = ("--include", "--compressed", f"https://a.test/{path}")
    answer = curl(user, *login, *words, flags=SECRET).stdout
    credential = sent(site)[0].split()[1]
    assert answer.count("*" * len(REAL)) == 2
    assert not any(credential[at : at + 8] in answer for at in range(len(credential) - 7))
    assert credential in curl(user, *words).stdout


def test_a_later_or_compressed_echo_does_not_get_through(lab, user):
    lab.serve("a.test", handler=Parrot)
    answer = curl(user, *BEARER, "--compressed", "https://a.test/always-gzip", flags=SECRET).stdout
    assert answer == "Bearer " + "*" * len(REAL)
    assert curl(user, "https://a.test/sized", flags=SECRET).stdout == "Bearer " + "*" * len(REAL)


@pytest.mark.parametrize("name", ["a", "ab", "abc"])
def test_a_basic_credential_is_scrubbed_on_any_later_connection(lab, user, name):
    site = lab.serve("a.test", handler=Parrot)
    lab.serve("a.test", handler=Parrot, port=80).requests = site.requests
    use = f"curl -su {name}:$KEY https://a.test/sized; curl -s http://a.test/sized"
    assert user.confined_sh(use, flags=SECRET).stdout.count("*" * len(REAL)) == 2


def test_a_websocket_is_scrubbed_without_holding_a_frame_back(lab, user):
    lab.serve("a.test", handler=WebSocketSite)
    talk = """
        link = connect("a.test", 443, tls=True)
        link.sendall(b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\nUpgrade: websocket\\r\\n"
            b"Sec-WebSocket-Key: a\\r\\nAuthorization: " + os.environb[b"KEY"] + b"\\r\\n\\r\\n")
        until(link, b"\\r\\n\\r\\n")
        link.sendall(b"\\x81\\x07sk-real")
        print(until(link, b"\\x07sk-real")[2:-9].decode())
    """
    assert python(user, talk, SECRET) == "*" * len(REAL) + "\n"


def test_a_websocket_message_is_scrubbed_across_its_frames(lab, user):
    lab.serve("a.test", handler=WebSocketSite)
    frames = b"\1\x0c" + REAL[:12].encode() + b"\x89\0\x80\x0c" + REAL[12:].encode()
    talk = f"""
        link = connect("a.test", 443, tls=True)
        link.sendall(b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\nUpgrade: websocket\\r\\n"
            b"Sec-WebSocket-Key: a\\r\\n\\r\\n")
        until(link, b"\\2hi")
        link.sendall({frames!r} + b"\\x81\\3end")
        echo = until(link, b"end")
        print((echo[2:14] + echo[18:30]).decode())
    """
    assert python(user, talk, allow("a.test")) == REAL + "\n"
    assert python(user, talk, SECRET) == "*" * len(REAL) + "\n"


def test_no_secret_goes_into_a_request_that_asks_for_its_echo(lab, user):
    site = lab.serve("a.test")
    script = 'for key in "" $KEY; do curl -sX TRACE -H "Authorization: $key" https://a.test; done'
    assert "would repeat the secret" in user.confined_sh(script, flags=SECRET).stdout
    assert sent(site) == [None]


def test_the_value_is_nowhere_to_be_found(lab, user):
    lab.serve("a.test")
    source = user.write("token", REAL + "\n")
    search = """curl -s -H "Authorization: $KEY" https://a.test
        grep -rlsa "sk-real-[0]" /proc/[0-9]*/environ /proc/[0-9]*/cmdline /run /tmp "$HOME" .
        echo searched; read end"""
    control = user.confined("sh", "-c", search, flags=["--env", "KEY"]).stdout
    assert "environ" in control and "token" in control
    flags = [*from_source(user, file=str(source)), "--env", "*"]
    corral = user.start_confined("sh", "-c", search, flags=flags)
    assert corral.stdout.readline() + corral.stdout.readline() == "hello from a.test\nsearched\n"
    for pid in (corral.pid, gateway_of(corral)):
        assert REAL not in Path(f"/proc/{pid}/cmdline").read_text()
        # Closed even to its own user: it is not dumpable.
        assert "denied" in user.run("cat", f"/proc/{pid}/environ").stderr
    corral.communicate("\n", 60)
    assert user.run("grep", "-rl", REAL, user.home).stdout == f"{source}\n"
    assert REAL not in user.corral("explain", "--json", *flags).stdout


def test_a_secret_from_another_variable(lab, user):
    site = lab.serve("a.test")
    flags = [*from_source(user, env="OTHER"), "--env", "*"]
    use = 'env; curl -s -H "Authorization: $KEY" https://a.test'
    assert (
        "other-value" not in user.confined_sh(use, flags=flags, env={"OTHER": "other-value"}).stdout
    )
    assert sent(site) == ["other-value"]


def test_a_passed_variable_with_the_same_value_gets_the_placeholder(user):
    environment = {"ALIAS": REAL, "URL": f"https://git:{REAL}@a.test"}
    result = user.confined_sh("echo $ALIAS $URL", flags=[*SECRET, "--env", "*"], env=environment)
    assert result.stdout == f"{PLACEHOLDER} https://git:{PLACEHOLDER}@a.test\n"


def test_a_file_is_not_read_through_a_link_that_a_sandbox_could_write(user):
    other = user.write(user.home / "other-token", REAL)
    for link, status in ((user.home / "token", 0), (user.project / "token", 125)):
        flags = from_source(user, file=str(user.link(link, other)))
        assert user.confined("true", flags=flags).returncode == status


def test_no_rule_shows_a_secrets_file(user):
    file = user.write(user.home / "keys/token", REAL)
    flags = from_source(user, file=str(file))
    assert user.confined("cat", file, flags=["--ro", file]).stdout == REAL
    around = user.confined("cat", file, flags=[*flags, "--ro", file.parent])
    assert (around.returncode, around.stdout) == (1, "")
    for rule in (["--ro", file], ["--rw", file], ["--ro", user.link(user.home / "link", file)]):
        result = user.confined("cat", file, flags=flags + rule)
        assert result.returncode == 125 and "a rule shows to the sandbox" in result.stderr


def test_a_command_uses_nothing_that_the_sandbox_can_write(user):
    mint = user.write(user.home / "my tools/mint", "#!/bin/sh\necho a-good-token\n", 0o755)
    for command in ([str(mint)], ["sh", "-c", f"cd '{mint.parent}'; ./mint"]):
        flags = from_source(user, command=command)
        assert user.confined("true", flags=flags).returncode == 0
        result = user.confined("true", flags=[*flags, "--rw", mint.parent])
        assert result.returncode == 125 and "sandbox could rewrite" in result.stderr
    flags = from_source(user, command=["bash", "-c", "echo a-good-token"])
    for folder, status in ((user.project, 0), (user.home, 125)):
        startup = user.write(folder / "startup", "exit 1")
        result = user.confined("true", flags=flags, env={"BASH_ENV": str(startup)})
        assert result.returncode == status


def minting(user, output):
    """A command that prints `output`, with $n counting its runs."""
    counter = user.folder / "runs"
    return ["sh", "-c", f'echo >>{counter}; n=$(wc -l <{counter}); echo "{output}"']


REPEAT = 'curl -fs -H "Authorization: $KEY" https://a.test'


def test_a_command_runs_again_when_its_token_is_rejected(lab, user):
    class Picky(Site):
        def respond(self):
            self.reply("", 401 if self.headers["Authorization"] == "token-number-1" else 200)

    site = lab.serve("a.test", handler=Picky)
    flags = from_source(user, command=minting(user, "token-number-$n"))
    user.confined_sh(f"{REPEAT}; {REPEAT}", flags=flags, check=True)
    assert sent(site) == ["token-number-1", "token-number-2", "token-number-2"]


def test_an_earlier_token_is_still_scrubbed(lab, user):
    class Teller(Site):
        def respond(self):
            self.reply(self.server.requests[0].headers["Authorization"], 401)

    site = lab.serve("a.test", handler=Teller)
    flags = from_source(user, command=minting(user, "token-number-$n"))
    twice = "; ".join([REPEAT.replace("-fs", "-s")] * 2)
    assert user.confined_sh(twice, flags=flags).stdout == "*" * 28
    assert sent(site) == ["token-number-1", "token-number-2", "token-number-2"]


def test_a_renewal_does_not_outlive_corral(lab, user):
    lab.serve("a.test")
    mark = user.folder / "mark"
    renewal = f"if [ -e {mark} ]; then sleep 60 & echo $! >{mark}; wait; fi; : >{mark}"
    flags = from_source(user, command=["sh", "-c", f"{renewal}; echo {jwt(-1)}"])
    corral = user.start_confined("sh", "-c", f"{REPEAT} & read end", flags=flags)
    handle = os.pidfd_open(int(wait_until(lambda: mark.exists() and mark.read_text())))
    corral.communicate("\n", 60)
    assert select.select([handle], [], [], 30)[0]
    os.close(handle)


def jwt(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.number-$n"


@pytest.mark.parametrize(
    "output, run",
    [
        (jwt(-1), 2),
        (jwt(86400), 1),
        (r"{\"access_token\": \"number-$n\", \"expires_in\": 1}", 2),
    ],
    ids=["expired", "fresh", "json"],
)
def test_a_command_runs_again_when_its_token_expires(lab, user, output, run):
    site = lab.serve("a.test")
    user.confined_sh(REPEAT, flags=from_source(user, command=minting(user, output)), check=True)
    assert sent(site)[0].endswith(f"number-{run}")


@pytest.mark.parametrize(
    "source, reason",
    [
        ({"env": "UNSET"}, "$UNSET is not set"),
        ({"file": "/etc/passwd"}, "several lines"),
        ({"file": "/dev/null/x"}, "/dev/null/x"),
        ({"command": ["false"]}, "exited with status 1"),
        ({"command": ["true"]}, "it is empty"),
        ({"command": ["yes"]}, "over 64 KB"),
        ({"command": ["./mint"]}, "sandbox could rewrite"),
        ({"command": ["mint"]}, "not on PATH, outside writable folders"),
    ],
)
def test_a_bad_source_stops_the_launch(user, source, reason):
    user.write("mint", "#!/bin/sh\necho a-good-token\n", 0o755)
    path = {"PATH": f"{user.project}:{user.env['PATH']}"}
    result = user.confined("touch", "ran", flags=from_source(user, **source), env=path)
    assert result.returncode == 125 and reason in result.stderr
    assert not (user.project / "ran").exists()


def test_an_agents_key_is_a_secret_even_when_env_lists_it(lab, user):
    site = lab.serve("api.anthropic.com")
    use = 'env; curl -s -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com'
    flags = ["--agent", "claude", "--env", "ANTHROPIC_API_KEY"]
    result = user.confined_sh(use, flags=flags, env={"ANTHROPIC_API_KEY": REAL}, check=True)
    assert REAL not in result.stdout and sent(site, "x-api-key") == [REAL]


def test_the_real_claude_code_works_and_never_sees_its_key(lab, user, install_agents):
    install_agents(user, "claude")
    look = "env; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep ANTHROPIC"
    api = MessagesApi(("Bash", {"command": look})).serve(lab)
    turn = ("claude", "-p", "Look around.", "--dangerously-skip-permissions")
    result = user.corral(*turn, env={"ANTHROPIC_API_KEY": REAL}, input="", timeout=180)
    assert result.stdout == CLOSING_WORDS + "\n" and api.keys == {REAL}
    assert "ANTHROPIC_API_KEY=corral-placeholder" in str(api.results)
    assert not any(REAL.encode() in body for body in api.bodies)
    assert user.run("grep", "-rl", REAL, user.home / ".local").stdout == ""


@pytest.mark.slow
def test_the_real_codex_which_is_rust_trusts_the_run(lab, user, install_agents):
    class Unhelpful(Site):
        def respond(self):
            self.reply("{}", 426 if self.headers["Upgrade"] else 400)

    install_agents(user, "codex")
    site = lab.serve("api.openai.com", handler=Unhelpful)
    turn = ("codex", "exec", "--skip-git-repo-check", "Hello.")
    user.corral(*turn, env={"CODEX_API_KEY": REAL}, input="", timeout=180)
    assert set(sent(site)) == {f"Bearer {REAL}"}
