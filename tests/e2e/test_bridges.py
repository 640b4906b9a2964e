"""--sign, --git-ssh and --mcp: the work is done outside, and only that work."""

import json
import os

import pytest
from support import bridges
from support.bridges import TOKEN, bridge_events
from support.npm_registry import Registry
from support.records import on_terminal, read_until, state_of
from support.user import PYTHON

pytest_plugins = ["support.lab"]

STUBS = "/run/corral/bridge/files"
COMMIT = "git commit -qm second --allow-empty"
SIGNATURE = "git log -1 --format=%G?"


@pytest.fixture
def signer(user):
    bridges.make_repository(user)
    bridges.sign_with_ssh(user)
    return user


@pytest.fixture
def remote(user):
    bridges.make_repository(user)
    folder = bridges.make_remote(user)
    user.sh(f"git remote add origin git@forge.test:{folder}", check=True)
    user.ssh_calls = bridges.pretend_ssh(user)
    return folder


def refs_of(user, remote):
    return user.run("git", "-C", remote, "for-each-ref", "--format=%(refname)").stdout.split()


def test_a_run_that_uses_no_bridge_has_none(user):
    result = user.confined_sh("ls /run/corral; env")
    assert result.returncode == 0 and "bridge" not in result.stdout


def test_commits_and_tags_are_signed_with_a_key_that_stays_outside(anyone):
    bridges.make_repository(anyone)
    bridges.sign_with_ssh(anyone)
    assert anyone.confined_sh(COMMIT + " -S").returncode != 0

    script = f"{COMMIT}; git tag -am one v1; cat ~/.ssh/signing && exit; {SIGNATURE}"
    result = anyone.confined_sh(script, flags=["--sign"])

    assert result.stdout == "G\n", result
    anyone.sh("git verify-commit HEAD; git verify-tag v1", check=True)
    assert bridge_events(anyone) == [("sign", True)] * 2
    assert not list(state_of(anyone).glob("projects/*/*.bridge"))


def test_nothing_else_is_signed(signer):
    sign = f"echo any text >text; {STUBS}/sign -Y sign -n git -f outside-the-sandbox text"
    result = signer.confined_sh(sign, flags=["--sign"])

    assert result.returncode != 0 and "only commits and tags" in result.stderr
    assert bridge_events(signer) == [("sign", False)]
    signer.sh("rm text.sig; ssh-keygen -Y sign -n git -f ~/.ssh/signing text", check=True)


def test_a_test_suites_own_repository_is_not_signed(signer):
    script = f"cd /tmp; git init -q other; cd other; {COMMIT}; {SIGNATURE}"
    assert signer.confined_sh(script, flags=["--sign"]).stdout == "N\n"


def test_a_signer_that_the_sandbox_can_write_is_refused(signer):
    program = signer.write("sign", "#!/bin/sh\n", 0o755)
    signer.sh(f"git config --global gpg.ssh.program {program}", check=True)
    result = signer.confined("true", flags=["--sign"])
    assert result.returncode == 125 and "could rewrite" in result.stderr


def test_a_user_whose_git_signs_is_asked_once(signer):
    signer.sh("git config --global commit.gpgSign true", check=True)
    script = f"{COMMIT}; {SIGNATURE}"
    unasked = signer.confined_sh(script)
    assert unasked.stdout == "N\n" and "commits will be unsigned" in unasked.stderr

    with on_terminal(signer, "run", "--", "sh", "-c", script) as (process, keyboard):
        read_until(keyboard, "[y/N]")
        os.write(keyboard, b"y\n")
        assert process.stdout.read() == "G\n"

    later = signer.confined_sh(script)
    assert later.stdout == "G\n" and "unsigned" not in later.stderr


def test_a_repository_that_requires_signing_is_named(signer):
    signer.sh("git config commit.gpgSign true", check=True)
    result = signer.confined_sh(COMMIT)
    assert result.returncode != 0 and "a commit in this run will fail" in result.stderr


def test_a_job_for_kubernetes_has_no_bridge(user):
    result = user.corral("export", "kubernetes", "--image", "image", "--sign", "--", "true")
    assert result.returncode == 125 and "signing key of yours" in result.stderr


@pytest.mark.slow
def test_the_macos_launcher_reaches_the_bridges(user, remote):
    bridges.sign_with_ssh(user)
    user.corral_path = user.testing_path.with_name("corral-as-mac")
    script = f"{COMMIT}; git push -q origin HEAD:new"
    user.confined_sh(script, flags=["--sign", "--git-ssh"], check=True)
    assert user.sh(SIGNATURE + " new", cwd=remote).stdout == "G\n"


@pytest.mark.slow
def test_signing_with_gpg(user):
    bridges.make_repository(user)
    key = "'Tester <tester@example.com>' ed25519 sign"
    user.sh(f"gpg -q --batch --passphrase '' --quick-generate-key {key}", check=True)
    try:
        result = user.confined_sh(f"{COMMIT}; git tag -am one v1", flags=["--sign"])
        assert result.returncode == 0, result
        user.sh("git verify-commit HEAD; git verify-tag v1", check=True)
    finally:
        user.run("gpgconf", "--kill", "all")


@pytest.mark.slow
def test_signing_with_a_key_that_only_the_agent_has(signer):
    bridges.start_sshd(signer)
    key = (signer.home / ".ssh/signing.pub").read_text().strip()
    signer.sh(
        f"ssh-add ~/.ssh/signing; rm ~/.ssh/signing; git config user.signingKey 'key::{key}'",
        check=True,
    )
    assert signer.confined_sh(f"{COMMIT}; {SIGNATURE}", flags=["--sign"]).stdout == "G\n"


def test_ssh_does_not_get_stars_for_a_key_and_its_failure_says_what_it_lacked(user, remote):
    user.env["PROXY_KEY"] = "sk-real-0123456789abcdef"
    user.env["GIT_SSH_COMMAND"] = 'echo "it has ${PROXY_KEY-none}" >&2; test "$PROXY_KEY" && ssh'
    fetch = "git", "ls-remote", "origin"

    plain = user.confined(*fetch, flags=["--git-ssh"])
    result = user.confined(*fetch, flags=["--git-ssh", "--secret", "PROXY_KEY@a.test"])

    assert plain.returncode == 0 and "secrets" not in plain.stderr
    assert "it has none" in result.stderr and "this run's secrets: PROXY_KEY" in result.stderr


def test_git_reaches_only_its_remotes_and_two_services(user, remote):
    other = bridges.make_remote(user, "other.git")
    attempts = [
        f"git ls-remote git@forge.test:{other}",
        f"git ls-remote git@other.test:{remote}",
        f"git ls-remote ssh://git@forge.test:2222{remote}",
        "git archive --remote=origin HEAD",
        "git ls-remote --upload-pack='true; git-upload-pack' origin",
    ]
    script = "".join(f"if {line} >/dev/null; then echo reached; fi; " for line in attempts)

    result = user.confined_sh(script + "git push -q origin HEAD:new", flags=["--git-ssh"])

    assert result.returncode == 0 and result.stdout == "", result
    assert "refs/heads/new" in refs_of(user, remote)
    assert len(user.ssh_calls.read_text().splitlines()) == 1
    assert [allowed for _, allowed in bridge_events(user)] == [False] * 5 + [True]
    assert user.sh(script).stdout == "reached\n" * 5


def test_a_remote_that_a_sandbox_set_waits_for_trust(user, remote):
    other = bridges.make_remote(user, "other.git")
    user.confined_sh(f"git remote add other git@forge.test:{other}", check=True)

    refused = user.confined_sh("git ls-remote other", flags=["--git-ssh"])
    assert refused.returncode == 128 and "corral trust" in refused.stderr

    assert str(other) in user.corral("trust", check=True).stdout
    user.confined_sh("git ls-remote other", flags=["--git-ssh"], check=True)


def test_branch_limits_a_push_over_ssh(user, remote):
    pushes = ["HEAD:main", "HEAD:refs/tags/v1", ":fix", "HEAD:more HEAD:main"]
    script = f"{COMMIT}; git push -q origin HEAD:fix; "
    script += "".join(f"if git push -q origin {refs}; then echo pushed; fi; " for refs in pushes)

    result = user.confined_sh(script, flags=["--git-ssh", "--branch", "*"])

    assert result.returncode == 0 and result.stdout == "", result
    assert "the default branch is writable only by name" in result.stderr
    assert refs_of(user, remote) == ["refs/heads/fix", "refs/heads/main"]
    assert user.confined_sh(script, flags=["--git-ssh"]).stdout == "pushed\n" * 4


def test_what_closes_the_network_closes_ssh(user, remote):
    offline = user.confined("true", flags=["--git-ssh", "--offline"])
    assert offline.returncode == 125 and "allows no network" in offline.stderr

    user.write("corral.yaml", "network_deny: [real.example.com]\n")
    denied = user.confined("true", flags=["--git-ssh"])
    assert denied.returncode == 125 and "network_deny covers real.example.com" in denied.stderr


@pytest.mark.parametrize("line", ["sign: true", "git_ssh: true", "mcp: [wiki]"])
def test_a_project_needs_trust_to_ask_for_a_bridge(user, line):
    user.write("corral.yaml", line + "\n")
    result = user.confined("true")
    assert result.returncode == 125 and "corral trust" in result.stderr


@pytest.mark.slow
def test_fetch_and_push_with_a_real_sshd(user):
    bridges.make_repository(user)
    remote = bridges.make_remote(user)
    bridges.start_sshd(user)
    user.sh(f"git remote add origin forge:{remote}", check=True)
    user.only_unconfined("git fetch -q")
    script = (
        "head -c 20000000 /dev/urandom >large; git add large; git commit -qm large;"
        "git push -q origin HEAD:agent/fix; git push origin HEAD:main && exit 1;"
        f"git clone -qb agent/fix forge:{remote} /tmp/again; cmp large /tmp/again/large;"
        "! ssh-add -l"
    )

    result = user.confined_sh(script, flags=["--git-ssh", "--branch", "agent/*"], timeout=200)

    assert result.returncode == 0 and "only --branch agent/*" in result.stderr, result
    assert refs_of(user, remote) == ["refs/heads/agent/fix", "refs/heads/main"]


def test_a_malformed_or_oversized_request_is_refused(signer):
    program = f"""
import socket
for request in b"\\xff\\xff\\xff\\xff", b"\\0\\0\\0\\2ab":
    link = socket.socket(socket.AF_UNIX)
    link.connect("{STUBS}/../socket")
    link.sendall(request)
    print(link.recv(999))
"""
    said = signer.confined(PYTHON, "-c", program, flags=["--sign"]).stdout
    assert "over 4 MB" in said and "malformed" in said


def test_requests_past_the_limit_wait_for_their_turn(signer):
    program = f"""
import select, socket
links = [socket.socket(socket.AF_UNIX) for _ in range(33)]
for link in links:
    link.connect("{STUBS}/../socket")
links[-1].sendall(b"\\0\\0\\0\\2ab")
print(bool(select.select(links[-1:], [], [], 1)[0]))
links[0].close()
print(b"malformed" in links[-1].recv(999))
"""
    assert signer.confined(PYTHON, "-c", program, flags=["--sign"]).stdout == "False\nTrue\n"


CLIENT = """
import json, os, subprocess, sys
server = json.load(open(os.path.expanduser("~/.claude.json")))["mcpServers"]["wiki"]
calls = [{"id": 1, "method": "tools/call", "params": {"arguments": {"what": what}}}
         for what in sys.argv[1:]]
done = subprocess.run([server["command"], *server["args"]], text=True, stdout=subprocess.PIPE,
                      input="".join(json.dumps(call) + "\\n" for call in calls), env={})
for line in done.stdout.splitlines():
    print(json.loads(line)["result"]["content"][0]["text"].strip())
print(open(os.path.expanduser("~/.claude.json")).read(), os.environ, file=sys.stderr)
"""


def test_an_mcp_server_has_its_own_hosts_and_token(anyone, lab):
    wiki = lab.serve("wiki.example.com", "other.example.com", port=80)
    bridges.add_mcp_server(anyone)
    calls = ["http://wiki.example.com/", "http://other.example.com/", "token", str(anyone.project)]
    script = f"{PYTHON} -c \"$0\" {' '.join(calls)}; ! curl -sS http://wiki.example.com/"
    flags = ["--agent", "claude", "--mcp", "wiki@wiki.example.com"]

    result = anyone.confined("sh", "-ec", script, CLIENT, flags=flags)

    reached, refused, token, sees_project = result.stdout.splitlines()
    assert result.returncode == 0 and reached == "hello from wiki.example.com"
    assert [request.headers["X-Token"] for request in wiki.requests] == [TOKEN]
    assert refused.startswith("failed") and "--mcp wiki@other.example.com" in result.stderr
    assert token.startswith("my token is ***") and TOKEN not in result.stdout + result.stderr
    assert sees_project == "False"


def test_an_mcp_server_ends_with_its_own_status(user):
    server = {"command": "sh", "args": ["-c", "echo no such wiki >&2; exit 3"]}
    user.write(user.home / ".claude.json", json.dumps({"mcpServers": {"wiki": server}}))
    result = user.confined(f"{STUBS}/mcp", "wiki", flags=["--agent", "claude", "--mcp", "wiki"])
    assert result.returncode == 3 and "no such wiki" in result.stderr


def test_an_mcp_server_that_the_agent_can_rewrite_is_refused(user):
    bridges.add_mcp_server(user, user.project / "server.py")
    result = user.confined("true", flags=["--agent", "claude", "--mcp", "wiki"])
    assert result.returncode == 125 and "could take its token" in result.stderr


def test_only_the_users_own_settings_define_an_mcp_server(user):
    user.write(".mcp.json", json.dumps({"mcpServers": {"wiki": {"command": "true"}}}))
    result = user.confined("true", flags=["--agent", "claude", "--mcp", "wiki"])
    assert result.returncode == 125 and "no MCP server named wiki" in result.stderr


def test_an_mcp_server_of_codex_with_a_policy_of_its_own(user):
    script = user.write(user.home / "servers/wiki.py", bridges.MCP_SERVER)
    notes = user.write(user.home / "notes/page")
    server = f'command = "{PYTHON}"\nargs = ["{script}"]\nenv_vars = ["WIKI_TOKEN"]\n'
    user.write(user.home / ".codex/config.toml", "[mcp_servers.wiki]\n" + server)
    user.write(user.home / ".config/corral/config.yaml", "mcp: [wiki]\n")
    user.write(user.home / ".config/corral/mcp/wiki.yaml", "fs: ['ro:~/notes']\n")
    client = CLIENT.replace("import json", "import tomllib, json").replace(
        'json.load(open(os.path.expanduser("~/.claude.json")))["mcpServers"]',
        'tomllib.load(open(os.path.expanduser("~/.codex/config.toml"), "rb"))["mcp_servers"]',
    )
    client = client.replace(".claude.json", ".codex/config.toml")

    result = user.confined(
        PYTHON, "-c", client, notes, "token", flags=["--agent", "codex"], env={"WIKI_TOKEN": TOKEN}
    )

    assert result.stdout == f"True\nmy token is {'*' * len(TOKEN)}\n", result
    assert TOKEN not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--nested", "--review", "--sudo"])
def test_signing_works_in_each_kind_of_run(signer, flag):
    result = signer.confined_sh(f"{COMMIT}; {SIGNATURE}", flags=["--sign", flag], timeout=300)
    assert result.stdout == "G\n", result


@pytest.mark.slow
def test_an_mcp_server_that_npx_fetches(user, lab):
    class SecureRegistry(Registry):
        def packument(self):
            return json.loads(json.dumps(super().packument()).replace("http://", "https://"))

    lab.serve("registry.npmjs.org", handler=SecureRegistry)
    server = {"command": "npx", "args": ["-y", "greet"]}
    user.write(user.home / ".claude.json", json.dumps({"mcpServers": {"greet": server}}))

    result = user.confined(
        f"{STUBS}/mcp", "greet", flags=["--agent", "claude", "--mcp", "greet"], timeout=200
    )

    assert result.stdout == "hello from greet\n", result
