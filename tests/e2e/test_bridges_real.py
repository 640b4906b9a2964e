"""Each bridge with the real Claude Code, as the guide gives it."""

import base64
import json
import re
import urllib.parse
import urllib.request

import pytest
from support import bridges
from support.agents import DUMMY_KEY
from support.bridges import TOKEN, png
from support.lab import Site
from support.messages_api import CLOSING_WORDS, MessagesApi
from support.model_apis import ResponsesApi
from support.tmux import Tmux
from support.user import wait_until

pytest_plugins = ["support.lab", "support.agents"]
pytestmark = pytest.mark.slow

UNATTENDED = ["claude", "--dangerously-skip-permissions", "-p", "Do the work."]


@pytest.fixture
def developer(user, install_agents):
    install_agents(user, "claude")
    bridges.make_repository(user)
    user.env["ANTHROPIC_API_KEY"] = DUMMY_KEY
    return user


def trusting(user):
    return {"projects": {str(user.project): {"hasTrustDialogAccepted": True}}}


def start_claude(user, **settings):
    user.write(user.home / ".claude.json", json.dumps({**trusting(user), **settings}))
    tmux = Tmux(user)
    tmux.type("clear; corral claude")
    wait_until(lambda: "❯" in tmux.screen(), tmux.screen, 200)
    return tmux


def enter(tmux, text, then):
    tmux.press_until(["-l", text], lambda screen: text in screen)
    tmux.press_until(["Enter"], lambda screen: then in screen)


def put_on_clipboard(user, image):
    path = user.write(user.folder / "shot.png", image)
    user.sh(f"xclip -selection clipboard -t image/png {path} >/dev/null 2>&1", check=True)


def test_images_and_copy(developer, lab):
    api = MessagesApi().serve(lab)
    bridges.start_display(developer)
    put_on_clipboard(developer, png(10))
    dragged = developer.write(developer.home / "Pictures/a shot.png", png(20))
    tmux = start_claude(developer)

    tmux.press_until(["-l", "Look. "], lambda screen: "Look." in screen)
    tmux.press("C-v")
    tmux.expect("[Image #1]")
    tmux.command("set-buffer", f"'{dragged}' ")
    tmux.command("paste-buffer", "-p")
    tmux.expect("[Image #2]")
    tmux.press_until(["Enter"], lambda screen: CLOSING_WORDS in screen)
    for red in 10, 20:
        assert any(base64.b64encode(png(red)) in body for body in api.bodies)

    enter(tmux, "/copy", "22 characters")
    paste = "xclip -selection clipboard -o"
    wait_until(lambda: developer.sh(paste, text=False).stdout == CLOSING_WORDS.encode())
    assert tmux.command("show-buffer") == CLOSING_WORDS


def test_codex_takes_a_pasted_image(developer, install_agents, lab):
    install_agents(developer, "codex")
    developer.env["CODEX_API_KEY"] = DUMMY_KEY
    ResponsesApi(lab, "true", lambda headers: True)
    trust = f'model = "own-model"\n[projects."{developer.project}"]\ntrust_level = "trusted"\n'
    developer.write(developer.home / ".codex/config.toml", trust)
    bridges.start_display(developer)
    put_on_clipboard(developer, png(10))
    tmux = Tmux(developer)
    tmux.type("clear; corral codex")
    wait_until(lambda: "own-model" in tmux.screen(), tmux.screen, 200)

    tmux.press_until(["C-v"], lambda screen: "[Image #1]" in screen)


class LoginServer(Site):
    """An MCP server over HTTP, and the OAuth server that guards it."""

    def respond(self):
        base, path = "https://notes.example.com:8443", self.path.partition("?")[0]
        documents = {
            "/.well-known/oauth-protected-resource": {
                "resource": base + "/mcp",
                "authorization_servers": [base],
            },
            "/.well-known/oauth-authorization-server": {
                "issuer": base,
                "authorization_endpoint": base + "/authorize",
                "token_endpoint": base + "/token",
                "registration_endpoint": base + "/register",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            },
            "/token": {"access_token": "granted", "token_type": "Bearer", "expires_in": 3600},
        }
        document = documents.get(path.removesuffix("/mcp"))
        if path == "/register":
            document = {**json.loads(self.body), "client_id": "client"}
        if path == "/mcp":
            if self.headers["Authorization"] != "Bearer granted":
                return self.reply("", 401, WWW_Authenticate="Bearer")
            message = json.loads(self.body or "{}")
            if "id" not in message:
                return self.reply("", 202 if self.body else 405)
            info = {"name": "notes", "version": "1"}
            result = {"protocolVersion": "2025-03-26", "capabilities": {}, "serverInfo": info}
            document = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        self.reply(json.dumps(document), 200 if document else 404, Content_Type="application/json")


def test_an_mcp_servers_browser_login(developer, lab):
    MessagesApi().serve(lab)
    notes = lab.serve("notes.example.com", handler=LoginServer, port=8443, tls=True)
    opened = developer.write(developer.folder / "opened")
    browser = developer.write(
        developer.folder / "browser", f'#!/bin/sh\necho "$1" >{opened}', 0o755
    )
    developer.env["BROWSER"] = str(browser)
    developer.write(
        developer.home / ".config/corral/config.yaml", "network: [notes.example.com:8443]\n"
    )
    server = {"type": "http", "url": "https://notes.example.com:8443/mcp"}
    tmux = start_claude(developer, mcpServers={"notes": server})

    enter(tmux, "/mcp", "notes")
    tmux.press_until(["Enter"], lambda screen: "Authenticate" in screen)
    tmux.press("Enter")
    tmux.press("-l", tmux.wait(lambda: re.search(r"Type (\d+) for yes", tmux.screen()))[1])
    link = wait_until(opened.read_text).strip()
    fields = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(link).query))
    answer = urllib.parse.urlencode({"code": "from-the-browser", "state": fields["state"]})
    urllib.request.urlopen(f"{fields['redirect_uri']}?{answer}").read()

    tmux.expect("connected to notes")
    tmux.expect("Claude Code")  # which it has drawn again after the question
    assert any(b"from-the-browser" in request.body for request in notes.requests)


def test_a_signed_commit_is_pushed_over_ssh(developer, lab):
    bridges.sign_with_ssh(developer)
    remote = bridges.make_remote(developer)
    bridges.start_sshd(developer)
    developer.sh(f"git remote add origin forge:{remote}", check=True)
    work = "git checkout -qb fix && git commit -qm work --allow-empty && git push"
    api = MessagesApi(("Bash", {"command": work})).serve(lab)

    flags = ["--sign", "--git-ssh", "--branch", "fix"]
    result = developer.corral(*flags, *UNATTENDED, input="", timeout=300)

    assert CLOSING_WORDS in result.stdout, result
    assert developer.sh("git log -1 --format=%G? fix", cwd=remote).stdout == "G\n", api.results


def test_an_mcp_server_in_its_own_sandbox(developer, lab):
    wiki = lab.serve("wiki.example.com", port=80)
    bridges.add_mcp_server(developer)
    search = f"grep -rs '{TOKEN[:8]}[{TOKEN[8]}]' ~ /run /tmp /proc/[0-9]*/environ; echo searched"
    api = MessagesApi(
        ("mcp__wiki__get", {"what": "http://wiki.example.com/"}), ("Bash", {"command": search})
    ).serve(lab)

    result = developer.corral("--mcp", "wiki@wiki.example.com", *UNATTENDED, input="", timeout=300)

    assert CLOSING_WORDS in result.stdout and "left behind" not in result.stderr, result
    assert "hello from wiki.example.com" in str(api.results[0])
    assert "searched" in str(api.results[1])
    assert [request.headers["X-Token"] for request in wiki.requests] == [TOKEN]
    assert not any(TOKEN.encode() in body for body in api.bodies)
