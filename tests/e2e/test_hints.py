"""What a command lacked is said, with a flag that works, and nothing is said that misleads."""

import json
import os
import re
import shlex

import pytest
from support.agents import empty_tmp
from support.records import state_of
from support.tools import require
from support.user import PYTHON

pytest_plugins = ["support.lab"]


def flags_in(result):
    return re.findall(r"(?m)^ .*: +(--\S+(?: \S+)?)$", result.stderr)


def following(result):
    return shlex.split(" ".join(flags_in(result)))


@pytest.mark.parametrize("address, host", [("127.0.0.1", "localhost"), ("::1", "[::1]")])
def test_a_server_on_the_hosts_localhost_is_named(anyone, lab, address, host):
    lab.serve(address=address, port=5432)
    script = f"curl -s {host}:5433; curl -s {host}:5432"

    refused = anyone.confined("sh", "-c", script)
    learned = anyone.corral("learn", "--", "sh", "-c", script)

    assert flags_in(refused) == ["--allow localhost:5432"]
    assert "--allow localhost:5432" in learned.stderr and "lacks nothing" not in learned.stderr
    assert "hello" in anyone.confined("sh", "-c", script, flags=following(refused)).stdout


def test_a_server_inside_on_the_same_port_is_not_taken_for_the_hosts(user, lab):
    lab.serve(address="127.0.0.1", port=5432)
    code = """import socket, struct
server = socket.create_server(("127.0.0.1", 5432))
client = socket.create_connection(("127.0.0.1", 5432))
accepted = server.accept()[0]
accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
accepted.close()"""
    result = user.confined(PYTHON, "-c", code)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_stripped_variable_that_the_project_uses_is_named(user):
    user.env.update(DATABASE_URL="postgres://db", UNUSED="1", STRIPE_TOKEN="t", DISPLAY=":0")
    user.write("src/app.py", 'import os\nos.environ["DATABASE_URL"], os.getenv("DISPLAY")\n')
    user.write("src/pay.js", "process.env.STRIPE_TOKEN")

    failed = user.confined(PYTHON, "src/app.py")
    learned = user.corral("learn", "--", "true")

    assert sorted(flags_in(failed)) == ["--env DATABASE_URL", "--secret STRIPE_TOKEN@HOST"]
    assert "--env DATABASE_URL" in learned.stderr and "lacks nothing" not in learned.stderr
    passed = user.confined(PYTHON, "src/app.py", flags=["--env", "DATABASE_URL"])
    assert passed.returncode == 0 and "DATABASE_URL" not in passed.stderr


def test_a_variable_that_a_program_does_without_is_named_once(user):
    user.env["DATABASE_URL"] = "postgres://db"
    user.write("app.sh", "echo ${DATABASE_URL:-sqlite}")
    assert flags_in(user.confined("sh", "app.sh", check=True)) == ["--env DATABASE_URL"]
    assert user.confined("sh", "app.sh", check=True).stderr == ""


@pytest.mark.parametrize("place", ["project", "work/deep/project"])
def test_writes_beside_the_project_can_be_fetched(anyone, place):
    project = anyone.mkdir(anyone.home / place)
    anyone.sh(
        "git init -q; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty", cwd=project
    )
    script = "git worktree add -q ../wt; echo text >'../my notes.md'; mkdir ~/.cache ~/go"
    script += "; mkdir ../wt/web; touch ../wt/web/.envrc"

    result = anyone.confined_sh(script, cwd=project)

    assert "git worktree prune" in result.stderr
    assert re.search(r"would obey: .*wt/web/.envrc", result.stderr)
    commands = re.findall(r"to fetch it: +(.*)", result.stderr)
    anyone.sh("\n".join(commands), check=True)
    assert len(commands) == 2 and (project / "../my notes.md").read_text() == "text\n"
    assert anyone.sh("git -C ../wt branch --show-current", cwd=project).stdout == "wt\n"
    data = anyone.mkdir(anyone.home / "data/sets")
    assert anyone.confined("true", cwd=project, flags=["--ro", data]).stderr == ""


def test_a_write_beside_a_project_in_a_temporary_folder_fails(anyone):
    project = anyone.mkdir(anyone.folder / "elsewhere/project")
    anyone.only_unconfined("echo >../notes.md", cwd=project)
    assert anyone.confined_sh("touch /var/tmp/x own", cwd=project).returncode == 0


@pytest.mark.parametrize("flags", [[], ["--review"]])
def test_writes_beside_a_project_at_the_top_of_tmp_can_be_fetched(anyone, flags):
    with empty_tmp():
        project = anyone.mkdir("/tmp/project")
        script = "echo text >../notes.md; mkdir -p ../out/a; ln -s /etc/passwd ../out/a/link"
        script += "; mktemp; mkfifo ../pipe; truncate -s 1G ../zeros"

        result = anyone.confined_sh(script, cwd=project, flags=flags)

        assert "/tmp/zeros is lost" in result.stderr and os.listdir("/tmp") == ["project"]
        anyone.sh("\n".join(re.findall(r"to fetch it: +(.*)", result.stderr)), check=True)
        assert sorted(os.listdir("/tmp")) == ["notes.md", "out", "project"]
        assert (
            anyone.sh("cat /tmp/notes.md; readlink /tmp/out/a/link").stdout == "text\n/etc/passwd\n"
        )
        assert "written in" not in anyone.confined("mktemp", cwd=project, flags=flags).stderr


def test_a_program_that_cannot_replace_a_private_copy_is_told_why(user):
    file = user.write(".envrc", "old")
    user.write("save.py", "import os; open('new', 'w').write('new'); os.replace('new', '.envrc')")
    assert user.confined("sh", "-c", "cat .envrc; false").stderr == ""

    refused = user.confined(PYTHON, "save.py")

    assert refused.returncode == 1 and flags_in(refused) == [f"--rw {file}"]
    user.confined(PYTHON, "save.py", flags=["--rw", file], check=True)
    assert file.read_text() == "new"


@pytest.mark.parametrize("script", ["mv .git old", "cd ../w; rm -rf .git"])
def test_a_git_folder_that_cannot_be_moved_is_explained(user, script):
    git = "git -c user.name=a -c user.email=a@b"
    user.sh(f"git init -q; {git} commit -qm a --allow-empty; git worktree add -q ../w", check=True)
    place = user.home / "w" if "../w" in script else user.project
    assert ".git is pinned" in user.only_unconfined(script, cwd=place).stderr


def test_a_server_is_told_of_publish_while_it_runs(user):
    code = "import socket, sys; s = [socket.create_server(('', p)) for p in (3000, 3001)]; input()"
    run = user.start_confined(PYTHON, "-c", code, flags=["--publish", "3000"])
    assert "port 3001" in run.stderr.readline() and "--publish 3001" in run.stderr.readline()
    assert run.communicate("\n")[1] == ""


def test_a_program_that_makes_namespaces_is_told_of_nested(user):
    user.write("job.sh", "unshare -Ur true\n")
    refused = user.confined("sh", "job.sh")
    assert flags_in(refused) == ["--nested"]
    assert user.confined("sh", "job.sh", flags=following(refused)).returncode == 0
    assert not flags_in(user.confined_sh("false chromium --no-sandbox"))


def test_a_program_that_sudo_installed_is_told_of_sudo(user):
    user.confined("true")
    layer = next(state_of(user).glob("projects/*")) / "installs.v1/upper/usr/local/bin"
    user.write(layer / "installed-tool", "#!/bin/sh\n", 0o755)
    user.write("Makefile", "all:\n\tinstalled-tool\n")

    assert "--sudo" in flags_in(user.confined("installed-tool"))
    assert flags_in(user.confined("make")) == ["--sudo"]
    assert "--sudo" not in user.confined("other-tool").stderr


@pytest.mark.parametrize(
    "script, flag",
    [
        ("curl -s https://registry.npmjs.org/a", "--allow preset:npm"),
        ("curl -s https://storage.googleapis.com/a", "--allow storage.googleapis.com"),
        ("git ls-remote git@github.com:a/b", "--allow github.com:22"),
        ("git ls-remote ssh://git@git.test:2222/b", "--allow git.test:2222"),
        ("ssh -o HostName=box.test alias", "--allow box.test:22"),
        ("curl -s http://api.test:8080/", "--allow api.test:8080"),
        ("getent hosts db.test", "--allow db.test:5432"),
    ],
)
def test_the_flag_for_a_blocked_host_fits_its_use(anyone, script, flag):
    flags = ["--env", "DB=postgresql+psycopg://me:pw@db.test/x"]
    assert flags_in(anyone.confined_sh(script, flags=flags)) == [flag]


def test_a_service_lookup_is_logged_and_not_shown_as_blocked(user):
    script = "getent hosts _http._tcp.deb.debian.org || true"
    assert user.confined_sh(script, flags=["--allow", "preset:apt"]).stderr == ""
    assert "_http._tcp" in user.corral("log", "--denied").stdout
    assert "lacks nothing" in user.corral("learn", "--", "sh", "-c", script).stderr


def test_an_agents_own_check_is_not_shown_and_its_commands_need_is(user):
    lookup = "import socket\ntry: socket.gethostbyname('raw.githubusercontent.com')\nexcept: pass\n"
    user.write("bin/codex", f"#!{PYTHON}\n{lookup}", 0o755)
    user.write("fetch.py", lookup)

    assert not flags_in(user.confined("bin/codex"))
    fetched = user.confined(PYTHON, "fetch.py", flags=["--agent", "codex"])
    assert flags_in(fetched) == ["--allow preset:github"]


def test_a_blocked_npm_ci_waits_only_briefly_between_its_tries(user):
    require("npm")
    package = {"name": "a", "version": "1.0.0", "dependencies": {"b": "1.0.0"}}
    locked = {"version": "1.0.0", "resolved": "https://registry.npmjs.org/b/-/b-1.0.0.tgz"}
    user.write("package.json", json.dumps(package))
    lock = {"lockfileVersion": 3, "packages": {"": package, "node_modules/b": locked}}
    user.write("package-lock.json", json.dumps(lock))

    # Its own pauses come to 70 seconds.
    assert flags_in(user.confined("npm", "ci", timeout=60)) == ["--allow preset:npm"]
    assert "retry" not in user.confined("env", flags=["--allow", "preset:npm"]).stdout
