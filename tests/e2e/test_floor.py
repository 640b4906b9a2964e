"""/etc/corral/policy.yaml: what no user, project, flag or live run can loosen."""

import json
import os
import socket
from pathlib import Path

import pytest
from support.floor import FLOOR
from support.lab import PRIVATE
from support.records import LiveRun
from support.tools import require

pytest_plugins = ["support.floor", "support.lab", "support.sandboxes"]

NETWORK = """\
network:
  - site.test
  - "*.corp.test"
  - {host: api.test, methods: [GET], paths: ["/v2/**"]}
  - preset:npm
"""
GET = ["curl", "-so", "/dev/null", "-w", "%{http_code}"]


def refused(result, line=None):
    assert result.returncode == 125, result
    assert f"{FLOOR}:{line or ''}" in result.stderr
    return result.stderr


def only_without_floor(user, floor, text, *flags, line=1, **options):
    assert user.corral("explain", *flags, **options).returncode == 0
    floor(text)
    return refused(user.confined("true", flags=flags, **options), line)


def test_a_denial_holds_within_any_grant_and_under_any_base(anyone, floor):
    anyone.write("../vault/key", "secret")
    anyone.write("../other/deep/.env", "secret")
    anyone.write(".env", "secret")
    anyone.write("ci/job", "job")
    anyone.write("../own.yaml", 'base: none\nfs: ["rw:~", "rw:."]\n')
    script = "cat ../vault/key ../other/deep/.env .env; echo x >>ci/job && echo written; true"
    flags = ["--policy", "../own.yaml"]
    assert anyone.confined("sh", "-c", script, flags=flags).stdout == "secret" * 3 + "written\n"
    floor('deny: [~/vault, "**/.env"]\nfs: ["deny-write:ci"]\n')
    result = anyone.confined("sh", "-c", script, flags=flags)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
    "flags",
    [
        "--ro ../vault",
        "--ro ../vault/inner/key",
        "--ro ../alias/key",
        "--rw .env",
        "--ro ../other/.env",
        "--rw ci/job",
        "--socket ../vault/socket",
    ],
)
def test_a_grant_within_a_denial_is_refused(user, floor, flags):
    for name in ("../vault/inner/key", ".env", "../other/.env", "ci/job"):
        user.write(name, "secret")
    user.link("../alias", "vault/inner")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(user.home / "vault/socket"))
        text = '{deny: [~/vault, "**/.env"], fs: ["deny-write:ci"]}'
        assert flags.split()[0] in only_without_floor(user, floor, text, *flags.split())


def test_a_glob_a_toolchain_a_project_or_a_copy_leads_into_no_denial(user, floor):
    user.write("../vault/bin/tool", "#!/bin/sh\necho secret\n", 0o755)
    user.write("../vault/key", "secret")
    user.write("../vault/settings.json", "{}")
    user.write("../own.yaml", "agent_settings: ~/vault/settings.json\n")
    user.env["PATH"] += f":{user.home}/vault/bin"
    read = ("sh", "-c", "tool; cat ../vault/key")
    assert user.confined(*read, flags=["--ro", "../v*/*"]).stdout == "secret\nsecret"
    only_without_floor(
        user, floor, "deny: [~/vault]", "--agent", "claude", "--policy", "../own.yaml"
    )
    assert user.confined(*read, flags=["--ro", "../v*/*"]).stdout == ""
    refused(user.confined("true", cwd=user.home / "vault/bin"), 1)


def test_another_home_does_not_move_a_denial(user, floor):
    key = user.write("../vault/key", "secret")
    accounts = Path("/etc/passwd").read_text()
    Path("/etc/passwd").write_text(accounts.replace(":/nonexistent:/bin/bash", f":{user.home}:"))
    try:
        elsewhere = {"HOME": str(user.mkdir(user.folder / "elsewhere"))}
        only_without_floor(user, floor, "deny: [~/vault]", "--ro", key, env=elsewhere)
    finally:
        Path("/etc/passwd").write_text(accounts)


def test_roots_sandbox_cannot_change_it(root, floor):
    floor("timeout: 1h")
    script = f"touch /etc/other && ! echo >>{FLOOR} && ! rm {FLOOR} && ! mv /etc/corral /etc/old"
    root.confined_sh(script, flags=["--rw", "/etc"], check=True)
    assert FLOOR.read_text() == "timeout: 1h"


def test_it_allows_nothing_by_itself_and_what_is_within_it_works(user, floor, lab):
    lab.serve("site.test", "git.corp.test", "bad.corp.test", "api.test")
    floor(NETWORK + "network_deny: [bad.corp.test]\n")
    assert user.confined(*GET, "https://site.test").stdout == "000"
    user.write(
        "../own.yaml",
        """network: [site.test:443, "*.corp.test", preset:npm,
                     {host: api.test, methods: [GET], paths: ["/v2/a/*", /v2/b]}]""",
    )
    hosts = ("site.test", "git.corp.test", "api.test/v2/b", "bad.corp.test")
    script = "; ".join(f"curl -so /dev/null -w '%{{http_code}} ' https://{it}" for it in hosts)
    result = user.confined("sh", "-c", script, flags=["--policy", "../own.yaml"])
    assert result.stdout.split() == ["200", "200", "200", "000"]
    assert str(FLOOR) in user.corral("log", "--denied", "--json").stdout


@pytest.mark.parametrize(
    "wider",
    [
        "--allow other.test",
        "--allow site.test:22",
        "--allow *.test",
        "--allow *",
        "--allow api.test",
        "--allow localhost:5432",
        "--allow preset:pypi",
        "--allow-private site.test",
        "--secret KEY@other.test",
        "--agent claude",
        "--repo acme/shop",
        "--local-port all",
        "--macos-service certificates",
        "--device /dev/null",
        "--git-ssh",
        "desktop: true",
        "isolation: network",
        "network: [{host: api.test, methods: [GET, POST], paths: [/v2/a]}]",
        "network: [{host: api.test, methods: [GET], paths: ['/**']}]",
        json.dumps(
            {
                "network": {"allowedDomains": ["other.test"], "deniedDomains": []},
                "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
            }
        ),
    ],
    ids=lambda text: text[:45],
)
def test_a_wider_network_is_refused(user, floor, wider):
    user.env["KEY"] = "a-dummy-key"
    is_flag = wider.startswith("--")
    flags = wider.split() if is_flag else ["--policy", user.write("../own.yaml", wider)]
    only_without_floor(user, floor, NETWORK, *flags)


@pytest.mark.parametrize(
    "widest, within, beyond",
    [
        ("*", "44.99.0.0/24:22", "10.99.0.2:22"),
        ("0.0.0.0/0:443", "44.99.0.2:443", "10.99.0.2:443"),
        ("10.99.0.0/16:*", "10.99.0.0/24:22", "10.0.0.0/8:22"),
        ("*.corp.test", "*.eu.corp.test", "corp.test"),
        ("localhost:80,81", "127.0.0.1:81", "localhost:*"),
    ],
)
def test_ranges_and_wildcards_are_compared_whole(user, floor, widest, within, beyond):
    only_without_floor(user, floor, f'network: "{widest}"', "--allow", beyond)
    user.corral("explain", "--allow", within, check=True)


def test_neither_trust_nor_another_command_gets_past_it(user, floor):
    user.write("corral.yaml", "network: [other.test]\n")
    user.corral("trust", "--yes", check=True)
    assert "corral.yaml:1" in only_without_floor(user, floor, NETWORK)
    for words in ("explain", "verify", "learn -- true", "export seatbelt", "--detach -- true"):
        refused(user.corral(*words.split()), 1)
    refused(user.corral("export", "kubernetes", "--image", "a:1", "--", "true"), 1)


def test_an_agent_gets_the_part_of_its_hosts_that_is_allowed(user, floor, lab):
    lab.serve("api.anthropic.com")
    flags, url = ["--agent", "claude"], "https://api.anthropic.com"
    assert user.confined(*GET, url + "/v1/files", flags=flags).stdout == "200"
    floor("network: [{host: api.anthropic.com, ports: [443], paths: [/v1/messages]}]")
    assert user.confined(*GET, url + "/v1/messages", flags=flags).stdout == "200"
    result = user.confined(*GET, url + "/v1/files", flags=flags)
    assert result.stdout == "403"
    assert f"{FLOOR}:1: this machine does not allow part of api.anthropic.com" in result.stderr


def test_a_live_run_gains_nothing_beyond_it_and_nobody_is_asked(user, floor, lab):
    server = lab.serve("other.test", port=80, address=PRIVATE)
    lab.serve("site.test", port=80)
    floor(NETWORK)
    run = LiveRun(user, "--ask")
    for words in ("other.test --private", "*", "site.test --private", "api.test", "localhost:80"):
        refused(user.corral("allow", run.id, *words.split()), 1)
    assert run.fetch("other.test") == "000" and server.connections == 0
    user.corral("allow", run.id, "site.test", check=True)
    assert run.fetch("site.test") == "200"


def test_learn_proposes_nothing_that_it_forbids(user, floor):
    user.write("../vault/key")
    floor(NETWORK + "deny: [~/vault]\n")
    script = "cat ../vault/key; getent hosts other.test site.test registry.npmjs.org"
    proposed, warned = user.corral("learn", "--", "sh", "-c", script).stderr.split("warning:")
    assert "--allow site.test" in proposed and "--allow preset:npm" in proposed
    assert "--allow other.test" not in proposed and "--ro" not in proposed
    assert warned.count(str(FLOOR)) == 2


def test_a_socket_or_a_proxy_must_be_listed(user, floor):
    user.mkdir("../run")
    with socket.socket(socket.AF_UNIX) as database, socket.socket(socket.AF_UNIX) as daemon:
        database.bind(str(user.home / "run/db.1"))
        daemon.bind(str(user.home / "daemon"))
        user.link("../run/db.2", "../daemon")
        proxy = {"flags": ["--allow", "site.test"], "env": {"HTTPS_PROXY": "http://proxy.test:81"}}
        user.confined("true", check=True, **proxy)
        only_without_floor(user, floor, NETWORK, "--socket", "../run/db.1")
        assert "$HTTPS_PROXY" in refused(user.confined("true", **proxy), 1)
        floor(NETWORK + 'sockets: ["~/run/db.*"]\nproxies: [proxy.test:81]\npermit: [devices]\n')
        user.confined(
            "true", flags=["--socket", "../run/db.1", "--device", "/dev/null"], check=True
        )
        user.confined("true", check=True, **proxy)
        refused(user.confined("true", flags=["--socket", "../run/db.2"]), 6)


def test_limits_bind_every_run_and_can_only_be_lowered(user, floor):
    floor("max_fds: 100\nmemory: 1GB\ndisk_reserve: 2MB\nmax_pids: 1000000\ntimeout: 1h\n")
    assert user.confined_sh("ulimit -Hn").stdout == "100\n"
    assert user.confined_sh("ulimit -Hn", flags=["--max-fds", "50"]).stdout == "50\n"
    for line, flags in enumerate(("--max-fds 101", "--memory 2GB", "--disk-reserve 0"), 1):
        refused(user.confined("true", flags=flags.split()), line)
    rules = json.loads(user.corral("explain", "--json").stdout)["rules"]
    origins = {rule["rule"]: rule["origin"] for rule in rules if rule["area"] == "resources"}
    assert (origins["timeout"], origins["max_pids"]) == (f"{FLOOR}:5", "default")


@pytest.mark.parametrize("flags", ["--nested", "--sudo", "--ask", "--publish 3000"])
def test_a_forbidden_feature_is_refused(user, floor, flags):
    only_without_floor(user, floor, "forbid: [nested, sudo, ask, publish]", *flags.split())


def test_it_holds_for_a_created_sandbox_and_turns_links_off(user, floor, create):
    user.write(".env", "secret")
    assert "no clipboard" not in user.corral("explain").stdout
    floor(NETWORK + "deny: [.env]\n")
    assert "no clipboard, images or links" in user.corral("explain").stdout
    refused(user.corral("create", "--allow", "other.test"), 1)
    box = create(user, "--allow", "site.test")
    assert box.exec("cat", ".env").returncode == 1
    assert user.corral("cp", f"{box.id}:.env", user.home / "copy").returncode != 0
    assert not (user.home / "copy").exists()
    refused(user.corral("allow", box.id, "other.test"), 1)


def test_it_holds_for_an_mcp_servers_sandbox(user, floor):
    settings = {"mcpServers": {"wiki": {"command": "/bin/cat"}}}
    user.write("../.claude.json", json.dumps(settings))
    floor("network: [api.anthropic.com, site.test]")
    user.confined("true", flags=["--agent", "claude", "--mcp", "wiki@site.test"], check=True)
    refused(user.confined("true", flags=["--agent", "claude", "--mcp", "wiki@other.test"]), 1)


def test_it_holds_for_exec_and_in_a_sandbox_within(user, floor):
    user.write(".env", "secret")
    floor("deny: [.env]\nmax_fds: 200\n")
    run = LiveRun(user, "--name", "job")
    result = user.corral("exec", "job", "--", "sh", "-c", "ulimit -Hn; cat .env")
    assert result.stdout == "200\n" and result.returncode == 1
    run.end()
    inner = (user.corral_path, "run", "--max-fds", "300", "--", "true")
    refused(user.confined(*inner, flags=["--nested", "--ro", user.corral_path.parents[1]]), 2)


@pytest.mark.slow
def test_it_holds_under_gvisor(user, floor):
    require("runsc")
    user.write(".env", "secret")
    flags = ["--runtime", "gvisor"]
    assert user.confined("cat", ".env", flags=flags).stdout == "secret"
    floor("deny: [.env]")
    result = user.confined("cat", ".env", flags=flags)
    assert (result.returncode, result.stdout) == (1, "")


@pytest.mark.slow
def test_verify_finds_no_breach_under_it(user, floor):
    floor(NETWORK + 'deny: [~/.ssh, "**/.env"]\nmemory: 2GB\ntimeout: 1h\n')
    user.corral("verify", timeout=300, check=True)


def test_an_exported_job_takes_it_along(user, floor):
    floor("deny: [.env]\nmemory: 1GB\n")
    words = ("export", "kubernetes", "--image", "a:1", "--", "true")
    config_map, _, job = json.loads(user.corral(*words, check=True).stdout)["items"]
    container = job["spec"]["template"]["spec"]["containers"][0]
    (mount,) = (it for it in container["volumeMounts"] if it["mountPath"] == str(FLOOR))
    assert json.loads(config_map["data"][mount["subPath"]]) == {"deny": [".env"], "memory": "1GB"}
    assert "memory" in container["resources"]["limits"]


def replace_by(make):
    return lambda user: (FLOOR.unlink(), make(user))


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: FLOOR.write_text(""),
        lambda _: FLOOR.write_text("network: [a.test"),
        lambda _: FLOOR.write_text("netwrok: none"),
        lambda _: FLOOR.write_text("base: none"),
        lambda _: FLOOR.write_text("fs: [rw:/srv]"),
        lambda _: FLOOR.write_text("forbid: [sodu]"),
        lambda _: FLOOR.write_text("deny: .env, secrets"),
        lambda _: FLOOR.write_text("#" * (2 << 20)),
        lambda _: FLOOR.chmod(0o600),
        lambda _: FLOOR.chmod(0o664),
        lambda _: FLOOR.parent.chmod(0o700),
        lambda _: FLOOR.parent.chmod(0o777),
        lambda _: FLOOR.rename(FLOOR.with_suffix(".yml")),
        lambda user: user.own(FLOOR),
        lambda user: user.own(FLOOR.parent),
        replace_by(lambda _: os.mkfifo(FLOOR)),
        replace_by(lambda _: FLOOR.symlink_to("missing")),
        replace_by(lambda user: FLOOR.symlink_to(user.write("../own.yaml", "{}"))),
    ],
)
def test_a_floor_that_cannot_be_relied_on_refuses_every_launch(user, floor, damage):
    floor("timeout: 1h")
    damage(user)
    refused(user.confined("touch", "ran", flags=["--policy", user.write("../mine.yaml", "{}")]))
    assert not (user.project / "ran").exists()


def test_it_may_be_saved_on_windows_or_lie_behind_roots_link(user, floor):
    stored = floor("\ufeffmax_fds: 100\r\n".encode("utf-16-le")).rename(FLOOR.with_name("stored"))
    FLOOR.symlink_to(stored)
    assert user.confined_sh("ulimit -Hn").stdout == "100\n"


def test_explain_and_doctor_show_it(user, floor):
    user.write("../vault/key")
    floor(NETWORK + "deny: [~/vault]\nforbid: [sudo]\n")
    rows = [" ".join(line.split()) for line in user.corral("explain").stdout.splitlines()]
    for start in ("at most site.test {}:2", "deny ~/vault {}:6", "forbid sudo {}:7"):
        assert any(row.startswith(start.format(FLOOR)) for row in rows), rows
    for subject in ("other.test", "~/vault/key"):
        answer = user.corral("explain", subject).stdout
        assert str(FLOOR) in answer and "to allow" not in answer

    def finding():
        checks = json.loads(user.corral("doctor", "--json").stdout)["checks"]
        return next(check for check in checks if check["check"] == "floor")

    assert finding()["status"] == "ok" and "the network" in finding()["detail"]
    user.own(FLOOR)
    assert finding()["cause"] == "floor-broken" and "chown" in finding()["fixes"][0]["action"]
