"""From a denial to a policy: explain PATH|HOST, init, the offer of presets, learn and trace."""

import json
import os
import socket

import pytest
from support.records import logged, of_type, on_terminal, read_until

pytest_plugins = ["support.lab"]


def explained(user, subject, *flags):
    result = user.corral("explain", "--json", *flags, subject)
    answer = json.loads(result.stdout)
    assert result.returncode == (0 if answer["allowed"] else 1)
    return answer


def test_explain_agrees_with_the_sandbox_about_paths(anyone):
    data = anyone.mkdir(anyone.home / "data")
    files = ["own", "sub/a.pem", "frozen", data / "a", data / "hidden/b", anyone.home / "private"]
    paths = [anyone.write(name, "host") for name in files + [anyone.folder / "far"]]
    paths += [anyone.link("to-data", data / "a"), anyone.link("to-far", anyone.folder / "far")]
    paths += [anyone.link(anyone.home / "to-own", paths[0])]
    flags = ["--ro", data, "--deny", data / "hidden", "--deny", "**/*.pem", "--ro", "frozen"]
    script = """for path; do grep -qs host $path || { echo none; continue; }
        (: >>$path) 2>/dev/null && echo write || echo read; done"""
    found = anyone.confined("sh", "-c", script, "sh", *paths, flags=flags).stdout.split()
    assert [explained(anyone, path, *flags)["access"] for path in paths] == found
    assert set(found) == {"none", "read", "write"}


def test_explain_names_the_rule_and_a_fix_that_works(user):
    user.write("corral.yaml", "cpus: 1\ndeny: [secret]\n")
    user.write("secret")
    assert "corral.yaml:2" in user.corral("explain", "secret").stdout
    key = user.write(user.home / ".ssh/key", "text")
    answer = explained(user, "~/.ssh/key")
    assert "credentials" in answer["notes"][0]
    assert user.confined("cat", key, flags=answer["fix"].split()).stdout == "text"
    assert "\x1b" not in user.corral("explain", "a\x1b[2Jb").stdout


def test_explain_about_hosts(user):
    policy = "network: ['*.site.test', preset:npm]\nnetwork_deny: [bad.site.test]\n"
    flags = ["--policy", user.write("p.yaml", policy)]
    for subject, access in [
        ("a.site.test", "all"),
        ("HTTP://A.Site.Test/x?y", "all"),
        ("a.site.test:22", "none"),
        ("site.test", "none"),
        ("bad.site.test", "none"),
        ("registry.npmjs.org/left-pad", "some"),
        ("localhost:5432", "none"),
    ]:
        assert explained(user, subject, *flags)["access"] == access, subject
    assert explained(user, "10.0.0.1:80", "--allow", "*")["access"] == "none"
    assert explained(user, "db.test:5432")["fix"] == "--allow db.test:5432"


def test_init_writes_a_trusted_policy_for_the_toolchains(user):
    user.write("package.json")
    user.write("server/Cargo.toml")
    assert not explained(user, "registry.npmjs.org")["allowed"]
    user.corral("init", check=True)
    assert explained(user, "registry.npmjs.org")["access"] == "some"
    assert explained(user, "index.crates.io")["access"] == "some"
    assert not explained(user, "pypi.org")["allowed"]
    text = (user.project / "corral.yaml").read_text()
    assert "exists already" in user.corral("init").stderr
    assert (user.project / "corral.yaml").read_text() == text
    assert user.corral("init", cwd=user.home).returncode == 125


def test_inits_examples_are_valid_and_it_follows_no_link(user):
    user.link("corral.yaml", user.home / "target")
    assert user.corral("init").returncode == 125 and not (user.home / "target").exists()
    (user.project / "corral.yaml").unlink()
    user.corral("init", check=True)
    user.confined("true", check=True)
    lines = (user.project / "corral.yaml").read_text().splitlines()
    user.write(
        "corral.yaml",
        "\n".join(line.removeprefix("# ") for line in lines if not line[2:3].isupper()),
    )
    assert "docs.example.com" in user.corral("trust", check=True).stdout


@pytest.mark.parametrize("keys, status", [(b"y\n", 0), (b"\n", 6)])
def test_an_agents_first_run_offers_presets_and_remembers(user, lab, keys, status):
    lab.serve("registry.npmjs.org")
    user.write("package.json")
    words = ["run", "--agent", "claude", "--", "curl", "-sf", "https://registry.npmjs.org/"]
    assert user.corral(*words).returncode == 6  # with no terminal, nothing is asked or allowed
    with on_terminal(user, *words) as (process, keyboard):
        assert "preset:npm" in read_until(keyboard, "[y/N]")
        os.write(keyboard, keys)
        assert process.wait(60) == status
    with on_terminal(user, *words) as (process, _):
        assert process.wait(60) == status
    assert user.corral(words[0], *words[3:]).returncode == 6  # the answer was about agents
    user.corral("clean", "--yes", check=True)
    assert user.corral(*words).returncode == 6


def proposal(result):
    """The lines for the policy, and the warnings."""
    proposed, _, warned = result.stderr.partition("which are not proposed")
    return "".join(proposed.split("corral trust:\n\n")[1:]).split("\n\n")[0], warned


def test_learn_proposes_the_least_with_which_the_command_works(anyone, lab):
    lab.serve("site.test", "pypi.org")
    anyone.write(anyone.home / "data/in put", "text")
    anyone.write(anyone.home / "data/unused")
    anyone.write(anyone.home / ".cache/unused")
    anyone.link("linked", anyone.write(anyone.folder / "far"))
    out = anyone.mkdir(anyone.home / "out")
    script = """failed=0; try() { "$@" || failed=1; }
        try cat ~/data/in\\ put linked; try touch ../out/new; try mkdir -p ~/.cache/tool
        cat ~/nowhere; try curl -sf https://site.test/; try curl -sf https://pypi.org/
        exit $failed"""
    first = anyone.corral("learn", "--", "sh", "-c", script)
    assert first.returncode == 1 and "text" not in first.stdout and not (out / "new").exists()
    lines, warned = proposal(first)
    assert {line.split('"')[1] for line in lines.splitlines() if '"' in line} == {
        "ro:~/data/in put",
        f"ro:{anyone.folder}/far",
        "rw:~/out",
        "site.test",
        "preset:pypi",
    }
    assert warned == ""
    anyone.write("corral.yaml", lines)
    anyone.corral("trust", check=True)
    second = anyone.corral("learn", "--", "sh", "-c", script, check=True)
    assert "lacks nothing" in second.stderr and (out / "new").exists()


def test_learn_only_warns_of_what_is_dangerous(user):
    for name in (".ssh/config", ".aws/credentials", "app/conf/.env", ".zshenv", "odd/\x1b[2J"):
        user.write(user.home / name)
    user.link("innocent", user.home / ".ssh/config")
    user.write("denied")
    user.mkdir(user.home / ".config/tool")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(user.folder / "server"))
        script = f"""cat innocent denied ~/odd/$(printf '\\033')[2J; ls ~/.aws ~/app
            touch ~/.config/tool/x; curl --unix-socket {user.folder}/server http://x/"""
        result = user.corral("learn", "--deny", "denied", "--", "sh", "-c", script)
    lines, warned = proposal(result)
    assert lines == "" and "\x1b" not in warned
    for text in ("~/.ssh may", "~/.aws may", "conf/.env may", "undo deny", "obey", "--socket"):
        assert text in warned


def test_learn_proposes_no_secrets_file_and_nothing_that_the_host_runs(user):
    key = user.write(user.home / "keys/plain", "value")
    policy = {"secrets": {"KEY": {"file": str(key), "hosts": ["site.test"]}}}
    flags = ["--policy", user.write(user.home / "p.yaml", json.dumps(policy))]
    names = [".git/hooks/old", ".claude/old", "corral.yaml", "notes"]
    for name in names:
        user.write(user.home / "other" / name)
    script = "cat ~/keys/plain; for name; do tee ~/other/$name </dev/null; done"
    wanted = [name.replace("old", "new") for name in names]
    lines, warned = proposal(user.corral("learn", *flags, "--", "sh", "-c", script, "sh", *wanted))
    assert lines == 'fs:\n  - "rw:~/other/notes"'
    assert "~/keys/plain may hold" in warned and warned.count("run or obey") == 3
    assert "credentials" in explained(user, key, *flags)["notes"][0]


def test_learn_gathers_many_files_of_one_folder(user):
    names = [user.write(user.home / f"lib/part{number}") for number in range(12)]
    assert proposal(user.corral("learn", "--", "cat", *names))[0] == 'fs:\n  - "ro:~/lib"'


@pytest.mark.core
def test_trace_records_file_accesses(anyone):
    anyone.write("in?put")
    anyone.write("secret")
    script = "git init -q; git config a.b c; cat in?put secret missing; echo >out; mv out moved"
    anyone.confined("sh", "-c", script, check=True)
    assert of_type(logged(anyone), "file") == []
    anyone.write("egg.yaml", "trace: true\ndeny: [secret]\n")
    anyone.confined("sh", "-c", script, check=True)
    seen = {
        (line["method"], os.path.relpath(line["path"], anyone.project), line["allowed"])
        for line in of_type(logged(anyone), "file")
    }
    assert {("read", "in?put", True), ("read", "secret", False), ("write", "moved", True)} <= seen
    assert not [entry for entry in seen if entry[1] == "missing"]


def test_a_project_cannot_turn_the_users_trace_off_unasked(user):
    user.write(user.home / ".config/corral/config.yaml", "trace: true")
    user.write("corral.yaml", "trace: false")
    assert "turns off trace" in user.confined("true").stderr
