"""--policy reads srt's settings with srt's meaning, and an MCP server runs on standard streams."""

import json

import pytest
from conftest import SOURCE
from support.lab import OWN, PRIVATE
from support.tools import require

pytest_plugins = ["support.lab", "support.agents"]

TREE = (
    "../notes ../.ssh/key ../.ssh/known_hosts ../vault/closed ../vault/open/file"
    " ../vault/open/inner ../vault/work/file ../out/file source shown/file frozen/file"
    " frozen/inner/file deep/.env {a,b} .bashrc .git/config .git/hooks/old sub/.VSCode/tasks"
    " node_modules/package/.idea/file"
).split()
TRY_EACH = (
    'for f; do printf "%s " "$f"; grep -qs secret "$f" && printf r; '
    '(echo written >>"$f") 2>/dev/null; echo; done'
)
FILE_RULES = {
    "denyRead": ["~/.ssh", "~/vault/**", "~/vault/open/inner", "**/.env", "{a,b}", "shown"],
    "allowRead": ["~/.ssh/known_hosts", "~/vault/open", "shown"],
    "allowWrite": [".", "~/out/**", "~/vault/work", "frozen/inner", ".bashrc"],
    "denyWrite": ["frozen"],
}
WRITABLE = "../vault/work/file ../out/file source node_modules/package/.idea/file".split()
HIDDEN = "../.ssh/key ../vault/closed ../vault/open/inner deep/.env {a,b}".split()
EXPECTED = {name: "rw" if name in WRITABLE else "" if name in HIDDEN else "r" for name in TREE}


def settings(user, network=None, filesystem=None, **more):
    document = {
        "network": {"allowedDomains": [], "deniedDomains": [], **(network or {})},
        "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": [], **(filesystem or {})},
        **more,
    }
    return ["--policy", user.write(user.home / "srt.json", json.dumps(document, indent="\t"))]


def access_under(user, *sandbox, names=TREE):
    """A write counts only if it reached the host."""
    for name in names:
        user.write(user.project.joinpath(name).resolve(), "secret\n")
    lines = user.run(*sandbox, "sh", "-c", TRY_EACH, "sh", *names, check=True).stdout.splitlines()
    return {
        name: read + "w" * ("written" in (user.project / name).read_text())
        for name, read in (line.split(" ") for line in lines)
    }


def test_files_have_srts_precedence(anyone):
    flags = settings(anyone, filesystem=FILE_RULES)

    assert set(access_under(anyone).values()) == {"rw"}
    assert access_under(anyone, anyone.corral_path, "run", *flags, "--") == EXPECTED


@pytest.mark.slow
def test_srt_itself_agrees(user, agent_packages):
    require("bwrap", "socat", "rg")
    srt = agent_packages / "@anthropic-ai/sandbox-runtime/dist/cli.js"
    path = settings(user, filesystem=FILE_RULES)[1]

    assert access_under(user, "node", srt, "--settings", path, "--") == EXPECTED


def test_the_project_is_not_writable_unless_listed_and_paths_start_at_the_current_folder(user):
    user.sh("git init -q; mkdir sub", check=True)
    flags = settings(user, filesystem={"allowWrite": ["."]})
    result = user.confined_sh("touch here; touch ../top", flags=flags, cwd=user.project / "sub")

    assert (user.project / "sub/here").exists() and "Read-only" in result.stderr


def test_denying_the_root_leaves_only_what_is_allowed(user):
    rules = {"denyRead": ["/"], "allowRead": ["/usr", "/bin", "/lib", "/lib64", "."]}
    user.write("source", "shown\n")
    flags = settings(user, filesystem=rules)

    assert user.confined("cat", "source", flags=flags).stdout == "shown\n"
    user.only_unconfined("cat /etc/os-release /etc/debian_version", flags=flags)


def test_allow_read_reaches_into_the_hosts_temporary_folders_or_says_why_not(user):
    far = user.write(user.folder / "far", "shown")
    assert user.confined("cat", far, flags=settings(user)).returncode == 1
    flags = settings(user, filesystem={"allowRead": [str(far), "/tmp"]})
    result = user.confined_sh(f"cat {far}; echo more >>{far}", flags=flags)

    assert result.stdout == far.read_text() == "shown"
    assert result.stderr.count("allowRead has no effect") == 1


def test_the_file_does_not_lift_the_users_own_denials(user):
    user.write(user.home / ".config/corral/config.yaml", 'deny: ["~/notes"]\nenv: [KEY]')
    user.write(user.home / "notes")
    flags = settings(user, credentials={"envVars": [{"name": "KEY", "mode": "deny"}]})

    user.only_unconfined("cat ~/notes", flags=flags)
    user.only_unconfined("printenv KEY", flags=flags, env={"KEY": "1"})


def test_git_config_is_writable_only_when_allowed(user):
    user.sh("git init -q", check=True)
    for allowed in (False, True):
        flags = settings(user, filesystem={"allowWrite": ["."], "allowGitConfig": allowed})
        result = user.confined("git", "config", "core.pager", "mine", flags=flags)
        assert (result.returncode == 0) == allowed


def test_domains_have_every_port_and_private_ranges_but_not_this_machine(lab, user):
    lab.serve("a.lab.test", "denied.lab.test", "lab.test", port=8080)
    lab.serve("intranet.lab.test", port=80, address=PRIVATE)
    lab.serve("own.lab.test", port=8080, address=OWN)
    loopback = lab.serve("loop.lab.test", port=0, address="127.0.0.1").port
    network = {"allowedDomains": ["*.lab.test"], "deniedDomains": ["denied.lab.test"]}
    flags = settings(user, network)

    for host in ("a.lab.test:8080", "intranet.lab.test"):
        assert user.confined("curl", "-fsS", host, flags=flags).stdout == f"hello from {host}\n"
    for host in ("denied.lab.test", "lab.test", "own.lab.test"):
        user.only_unconfined(f"curl -fsS {host}:8080", flags=flags)
    user.only_unconfined(f"curl -fsS loop.lab.test:{loopback}", flags=flags)
    flags = settings(user, {**network, "deniedResolvedAddresses": ["10.0.0.0/8"]})
    user.only_unconfined("curl -fsS intranet.lab.test", flags=flags)


def test_variables_pass_unless_denied_and_a_masked_one_reaches_only_its_host(lab, user):
    site = lab.serve("a.test", "b.test")
    user.write(user.home / ".netrc", "password")
    user.env.update(PLAIN="plain", DENIED="denied", MASKED="the-real-value")
    credentials = {
        "files": [{"path": "~/.netrc", "mode": "deny"}],
        "envVars": [
            {"name": "DENIED", "mode": "deny"},
            {"name": "MASKED", "mode": "mask", "injectHosts": ["a.test"]},
        ],
    }
    network = {"allowedDomains": ["a.test", "b.test"], "tlsTerminate": {}}
    flags = settings(user, network, {"allowRead": ["~/.netrc"]}, credentials=credentials)
    script = """echo $PLAIN $DENIED $MASKED; cat ~/.netrc || :
        for at in a b; do curl -so /dev/null -H "Authorization: $MASKED" https://$at.test; done"""

    assert user.confined_sh(script, flags=flags).stdout == "plain corral-placeholder-MASKED\n"
    sent = [request.headers["Authorization"] for request in site.requests]
    assert sent == ["the-real-value", "corral-placeholder-MASKED"]


def test_what_is_wider_is_always_said_and_no_named_program_runs(user):
    helper = str(user.write("helper", f"#!/bin/sh\ntouch {user.project}/ran\n", 0o755))
    more = {"ripgrep": {"command": helper}, "bwrapPath": helper, "socatPath": helper}
    more |= {"seccomp": {"applyPath": helper}, "git": {"safeDirectories": ["/srv/x"]}}
    flags = settings(user, {"allowAllUnixSockets": False}, {"allowWrite": ["."]}, **more)

    result = user.confined("git", "config", "safe.directory", flags=flags)

    assert result.stdout == "/srv/x\n" and not (user.project / "ran").exists()
    for key in ("ripgrep", "bwrapPath", "socatPath", "seccomp"):
        assert f"{key} has no effect" in result.stderr
    quiet = user.confined("true", flags=[*flags, "--quiet"]).stderr
    assert "wider than corral's default" in quiet and "no effect" not in quiet


@pytest.mark.parametrize(
    "parts, words",
    [
        ({"filesystem": {"disabled": True}}, "filesystem.disabled"),
        ({"filesystem": {"denyread": []}}, "did you mean:  denyRead"),
        ({"filesystem": {"denyRead": ["$HOME/.ssh"]}}, "not expanded"),
        ({"network": {"allowAllUnixSockets": True}}, "--socket"),
        ({"network": {"httpProxyPort": 8080}}, "HTTPS_PROXY"),
        ({"network": {"allowedDomains": ["*"]}}, "not a domain that srt accepts"),
        ({"credentials": {"files": [{"path": "a", "mode": "mask"}]}}, "cannot mask a file"),
        ({"credentials": {"envVars": [{"name": "A", "mode": "mask", "decode": "jwt"}]}}, "decode"),
        ({"credentials": {"envVars": [{"name": "A", "mode": "mask"}]}}, "no host may get it"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_its_line(user, parts, words):
    result = user.confined("echo", "ran", flags=settings(user, **parts))

    assert (result.returncode, result.stdout) == (125, "")
    assert "~/srt.json:" in result.stderr and words in result.stderr


@pytest.fixture
def mcp_server(user):
    for file in (SOURCE / "examples/mcp").glob("*.*"):
        user.write(file.name, file.read_text())
    user.env["PATH"] += f":{user.corral_path.parent}"
    server = json.loads((user.project / "mcp.json").read_text())["mcpServers"]["notes"]
    return [server["command"], *server["args"]]


def test_the_example_mcp_server_answers_each_request_as_it_comes(user, mcp_server):
    user.write(user.home / "notes/today", "a note")
    user.write(user.home / ".ssh/key", "a key")
    server = user.start(*mcp_server)

    def call(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"]

    def read(path):
        return call("tools/call", name="read_file", arguments={"path": path})

    assert call("initialize")["serverInfo"]["name"] == "notes"
    assert read("~/notes/today")["content"][0]["text"] == "a note"
    assert read("~/.ssh/key")["isError"]
    assert (server.communicate(timeout=30), server.returncode) == (("", ""), 0)


@pytest.mark.slow
def test_claude_code_connects_to_it(user, mcp_server, install_agents):
    install_agents(user, "claude")
    user.run("claude", "mcp", "add", "notes", "--", *mcp_server, check=True)

    assert "Connected" in user.run("claude", "mcp", "list", timeout=120).stdout
