"""--sudo: packages install for the project, the host stays as it was, and no lock gives way."""

import contextlib
import hashlib
import json
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from support import namespace
from support.agents import DUMMY_KEY
from support.debian import build_package, build_upgrade, serve_repository
from support.messages_api import MessagesApi
from support.tools import require
from support.user import PYTHON, ask

pytest_plugins = ["support.lab", "support.agents"]

SUDO = ["--sudo"]
SKELETON_SECONDS = 400  # making or removing a folder for each of the system's is slow on some disks
GREETER = {"/usr/bin/corral-greet": ("#!/bin/sh\necho greetings\n", 0o755)}


@pytest.fixture(scope="module")
def states(scratch):
    """One state folder for each user, as the first use takes seconds."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    folder.chmod(0o755)
    return folder


def share_state(person, states):
    person.env["XDG_STATE_HOME"] = str(person.mkdir(states / str(person.uid)))
    return person


@pytest.fixture
def person(user, states):
    return share_state(user, states)


@pytest.fixture(params=["user", pytest.param("root", marks=pytest.mark.slow)])
def anybody(request, states):
    return share_state(request.getfixturevalue(request.param), states)


def inside(person, script, *flags, status=0):
    result = person.confined_sh(script, flags=[*SUDO, *flags], timeout=SKELETON_SECONDS)
    assert result.returncode == status, result.stdout + result.stderr
    return result


@contextlib.contextmanager
def mounted_over(target, source):
    namespace.mount(source, target, flags=namespace.MS_BIND)
    try:
        yield
    finally:
        namespace.unmount(target)


@contextlib.contextmanager
def repository(person):
    """Gives its folder, the flags that reach it, and a script that makes it apt's only source."""
    require("apt-get", "dpkg-deb")
    folder = person.mkdir(person.folder / "repository")
    with serve_repository(folder) as port:
        source = f"deb [trusted=yes] http://localhost:{port} ./"
        yield folder, [
            "--allow",
            f"localhost:{port}",
        ], f"""
            sudo rm -f /etc/apt/sources.list.d/*
            echo '{source}' | sudo tee /etc/apt/sources.list
            sudo apt-get update
        """


def test_without_the_flag_it_says_how_to_turn_it_on(user):
    for command in (["sudo", "true"], ["sh", "-c", "sudo true"]):
        result = user.confined(*command)
        assert result.returncode == 1 and "corral --sudo" in result.stderr


def test_explain_shows_what_the_hint_adds_to_path(user):
    flags = [
        "--policy",
        str(user.write(user.folder / "env.yaml", "env: {allow: [PATH]}\n")),
    ]
    is_added = "/run/corral/bin" in user.confined("printenv", "PATH", flags=flags).stdout
    assert is_added != Path("/usr/bin/sudo").exists()
    assert is_added == ("/run/corral/bin to PATH" in user.corral("explain", *flags).stdout)


@pytest.mark.core
def test_apt_installs_adds_a_user_and_upgrades_the_hosts_package(person):
    with repository(person) as (folder, flags, update):
        build_package(folder, "corral-greeter", GREETER)
        build_package(
            folder,
            "corral-service",
            {
                "/usr/bin/corral-setuid": ("", 0o4755),
                "/etc/corral-service": ("fixed\n", 0o440),
            },
            fields="Depends: corral-greeter\n",
            postinst="useradd --system --user-group corral-service\n"
            "install -d -o corral-service -g corral-service /var/lib/corral-service",
        )
        build_upgrade(folder, "hostname", {"/bin/hostname": ("#!/bin/sh\necho upgraded\n", 0o755)})
        before = (
            Path("/bin/hostname").read_bytes(),
            Path("/var/lib/dpkg/status").read_bytes(),
        )

        inside(person, update + "sudo apt-get install -y corral-service hostname", *flags)

    later = inside(person, "corral-greet; hostname; id -un corral-service; id -u")
    assert later.stdout.split() == [
        "greetings",
        "upgraded",
        "corral-service",
        str(person.uid),
    ]
    assert before == (
        Path("/bin/hostname").read_bytes(),
        Path("/var/lib/dpkg/status").read_bytes(),
    )
    assert not Path("/usr/bin/corral-greet").exists()
    assert "corral-service" not in Path("/etc/passwd").read_text()


def test_installs_last_for_one_project_until_it_is_cleaned(anybody):
    require("dpkg-deb")
    files = {**GREETER, "/usr/bin/corral-setuid": ("", 0o4755)}
    package = build_package(anybody.project, "corral-greeter", files, postinst="groupadd greeters")
    inside(anybody, f"sudo dpkg -i {package}")

    assert inside(anybody, "corral-greet").stdout == "greetings\n"
    other = anybody.mkdir(anybody.home / "other")
    assert anybody.confined("corral-greet", flags=SUDO, cwd=other).returncode == 127
    assert anybody.confined("corral-greet").returncode == 127
    anybody.corral("clean", "--yes", check=True)
    inside(anybody, "corral-greet", status=127)


def test_the_guard_holds_through_sudo(anybody):
    anybody.sh("git init -q; echo mine >.envrc", check=True)
    script = """
        sudo git config user.name B
        sudo git config core.pager x
        echo x | sudo tee .git/hooks/pre-commit .envrc >/dev/null
        sudo git init -q sub; echo x | sudo tee .mcp.json sub/.git/hooks/pre-commit >/dev/null
    """
    result = inside(anybody, script)

    assert (anybody.project / ".envrc").read_text() == "mine\n"
    assert anybody.sh("git config user.name; git config core.pager").stdout == "B\n"
    for path in (".mcp.json", ".git/hooks/pre-commit", "sub/.git/hooks/pre-commit"):
        assert path in result.stderr and not (anybody.project / path).exists()


def test_flags_streams_and_exit_codes(person):
    script = """
        sudo id -u; sudo -n -E -H -- id -un; sudo A=1 -k B=2 sh -c 'echo $A$B $SUDO_USER'
        echo in | sudo -S cat; sudo -s echo 'a  b'; sudo -i id -u; sudo -D /usr pwd
        sudo -u "$USER" id -u; sudo sudo -u nobody id -u; sudo -v; sudo -K
        for bad in 'sh -c "exit 7"' 'sh -c "kill \\$\\$"' no-such '-u no-such true' -Z ''; do
          eval "sudo $bad" || echo $?
        done
    """
    result = inside(person, script)

    name = person.confined("id", "-un").stdout.strip()
    assert result.stdout.splitlines() == [
        *(
            "0",
            "root",
            f"12 {name}",
            "in",
            "a  b",
            "0",
            "/usr",
            str(person.uid),
            str(person.uid),
        ),
        *("7", "143", "1", "1", "1", "1"),
    ]
    assert "sudo: no-such: command not found" in result.stderr
    assert "sudo: unknown user no-such" in result.stderr


def test_it_changes_the_hosts_files_only_in_its_layer(anybody):
    script = """
        echo '# more' | sudo tee -a /usr/bin/ldd
        sudo chmod 700 /usr/bin/tac; sudo mv /usr/bin/nl /usr/bin/nl.old; sudo rm /usr/bin/fold
        sudo chown nobody /usr/bin/tac
        tail -n 1 /usr/bin/ldd; stat -c %a /usr/bin/tac; echo /usr/bin/nl.* /usr/bin/fol[d]
    """
    lines = inside(anybody, script).stdout.splitlines()

    assert lines == ["# more", "# more", "700", "/usr/bin/nl.old /usr/bin/fol[d]"]
    assert not Path("/usr/bin/ldd").read_text().endswith("# more\n")
    assert all(os.stat(f"/usr/bin/{name}").st_mode & 1 for name in ("tac", "nl", "fold"))


@pytest.mark.parametrize(
    "flags, script",
    [
        (["--deny", "/etc/issue"], "cat /etc/issue"),
        (["--deny", "/etc/issue"], "chmod 644 /etc/issue"),
        (["--deny", "/usr/share/dpkg"], "ls /usr/share/dpkg"),
        (["--deny", "/usr/share/dpkg/*table"], "cat /usr/share/dpkg/ostable"),
        (["--ro", "/usr/local/bin"], "touch /usr/local/bin/new"),
    ],
)
def test_a_rule_holds_within_the_layer(person, flags, script):
    refused = inside(person, f"sudo {script} || exit 9", *flags, status=9)
    assert "denied" in refused.stderr or "Read-only" in refused.stderr
    inside(person, f"sudo {script}")


def denying_writes(person, path):
    policy = person.write(person.folder / "frozen.yaml", f"fs: [deny-write: {path}]\n")
    return ["--policy", str(policy)]


@pytest.mark.parametrize("earlier", ["rm /etc/issue", "ln -sf elsewhere /etc/issue"])
def test_an_earlier_run_cannot_undo_deny_write(person, earlier):
    inside(person, f"sudo {earlier}")
    write = "echo new >/etc/issue || exit 9"
    assert (
        "Read-only" in inside(person, write, *denying_writes(person, "/etc/issue"), status=9).stderr
    )
    inside(person, write)


def test_deny_write_for_what_sudo_could_make_is_refused(person):
    flags = denying_writes(person, "/etc/not-there")
    assert "cannot be denied later" in inside(person, "true", *flags, status=125).stderr
    person.confined("true", flags=flags, check=True)


def test_what_only_root_may_read_stays_out(anybody):
    shadow = inside(anybody, "sudo cat /etc/shadow").stdout
    assert {line.split(":", 1)[1] for line in shadow.splitlines()} == {"*:19000:0:99999:7:::"}
    assert inside(anybody, "sudo find /var/log -type f").stdout == ""


def test_verify_passes_through_sudo(anybody):
    result = anybody.corral("verify", "--json", *SUDO, timeout=300)
    plain = anybody.corral("verify", "--json", timeout=300)

    def results(run):
        return {probe["id"]: probe["result"] for probe in json.loads(run.stdout)["probes"]}

    assert result.returncode == 0 and results(result) == results(plain)


def test_a_second_run_sees_the_installs_and_keeps_nothing(person):
    inside(person, "sudo touch /usr/first")
    first = person.start_confined("sh", flags=SUDO)
    assert ask(first, "true") == 0

    second = inside(person, "test -e /usr/first; sudo touch /usr/second")
    assert "another run has this project's installs" in second.stderr
    assert "a run is live" in person.corral("clean", "--installs").stderr
    first.communicate("")
    inside(person, "test -e /usr/first; test ! -e /usr/second")


def test_installs_count_towards_the_disk_limit(person):
    fill = "sudo dd if=/dev/urandom of=/usr/ballast bs=1M count=8"
    assert "disk" in inside(person, fill + "; sleep 20", "--disk", "2MB", status=137).stderr
    inside(person, fill)


@pytest.mark.parametrize(
    "flags, reason",
    [
        (["--ro", "/usr"], "a rule for /usr keeps sudo from installing"),
        (["--deny", "/usr/not-there"], "cannot be denied later"),
    ],
)
def test_what_cannot_hold_is_refused(person, flags, reason):
    assert reason in inside(person, "true", *flags, status=125).stderr


@pytest.mark.slow
def test_a_package_installs_around_a_mount_within_usr(user):
    files = {**GREETER, "/usr/lib/corral-greeter/data": ("data\n", 0o644)}
    package = build_package(user.project, "corral-greeter", files=files)
    with mounted_over("/usr/lib/dpkg", user.write("mounted/file", "mounted\n").parent):
        inside(user, f"sudo dpkg -i {package}")
        result = inside(user, "corral-greet; cat /usr/lib/corral-greeter/data /usr/lib/dpkg/file")
    assert result.stdout.split() == ["greetings", "data", "mounted"]
    assert inside(user, "corral-greet").stdout == "greetings\n"


def test_a_projects_file_needs_trust_to_turn_it_on(person):
    person.write("corral.yaml", "sudo: true\n")
    assert "turns sudo on" in person.confined("true").stderr
    person.corral("trust", "--yes", check=True)
    assert person.confined("sudo", "id", "-u").stdout == "0\n"


def test_a_mount_within_etc_shows_and_can_be_changed(person):
    with mounted_over("/etc/issue", person.write("issue", "mounted\n")):
        result = inside(
            person,
            "cat /etc/issue; sudo sed -i s/mounted/new/ /etc/issue; cat /etc/issue",
        )
    assert result.stdout.split() == ["mounted", "new"]


@pytest.mark.slow
def test_a_host_upgrade_beneath_the_installs_is_noticed(user):
    first = inside(user, "sudo touch /usr/mine")
    assert "preparing sudo" in first.stderr and inside(user, "true").stderr == ""
    status = user.write("status", Path("/var/lib/dpkg/status").read_text() + "\n")

    with mounted_over("/var/lib/dpkg/status", status):
        assert "corral clean --installs" in inside(user, "test -e /usr/mine", "--quiet").stderr
        user.corral("clean", "--installs", timeout=SKELETON_SECONDS, check=True)
        assert inside(user, "test ! -e /usr/mine; cmp status /var/lib/dpkg/status").stderr == ""

    shared = user.home / ".local/state/corral/system.v1"
    assert len(list(shared.glob("skeleton-*"))) == 1
    user.corral("clean", "--all", "--yes", timeout=SKELETON_SECONDS, check=True)
    assert not list(shared.iterdir())


@pytest.mark.slow
def test_npm_and_pip_install_for_the_whole_system(anybody):
    require("npm", "pip")
    anybody.write(
        "tool/package.json",
        '{"name": "corral-tool", "version": "1.0.0", "bin": "t.js"}',
    )
    anybody.write("tool/t.js", "#!/usr/bin/env node\nconsole.log('from npm')\n")
    with zipfile.ZipFile(anybody.write("corral_module-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("corral_module.py", "print('from pip')\n")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: corral_module\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"corral_module-1.dist-info/{name}", text)

    inside(
        anybody,
        "npm pack ./tool; sudo npm i -g --offline *.tgz; sudo pip install --no-index *.whl",
    )

    later = inside(anybody, f"corral-tool; {PYTHON} -I -c 'import corral_module'")
    assert later.stdout == "from npm\nfrom pip\n"


# Each server's packages, and a question that only the running server answers.
SERVERS = {
    "memcached": (
        ["memcached"],
        "bash -c 'exec 3<>/dev/tcp/127.0.0.1/11211; echo version >&3; head -1 <&3' | grep VERSION",
    ),
    "redis-server": (
        ["redis-server"],
        "redis-cli set key value; redis-cli save | grep OK",
    ),
    "postgresql": (
        ["postgresql", "postgresql-15", "postgresql-common"],
        "sudo -u postgres psql -Atc 'select current_user' | grep -x postgres",
    ),
}


def repack(folder, name):
    """Debian's package, with its scripts, from the host's install of it."""
    subprocess.run(["dpkg-repack", "--tag=none", "-d-Znone", name], cwd=folder, check=True)
    (package,) = folder.glob(f"{name}_*.deb")
    content = package.read_bytes()
    with (folder / "Packages").open("a") as index:
        index.write(subprocess.check_output(["dpkg-deb", "-f", package], text=True))
        index.write(f"Filename: ./{package.name}\nSize: {len(content)}\n")
        index.write(f"SHA256: {hashlib.sha256(content).hexdigest()}\n\n")


def serves(name):
    question = SERVERS[name][1]
    return f"""
        answers() {{ ({question}) >&2; }}
        ! answers || exit 1
        sudo service {name} start
        for try in $(seq 100); do answers && break; sleep 0.1; done
        answers
        sudo service {name} status
        sudo service {name} restart
        for try in $(seq 100); do answers && break; sleep 0.1; done
        answers
        sudo service {name} stop
        ! answers
    """


@pytest.mark.slow
@pytest.mark.parametrize("name", SERVERS)
def test_service_starts_a_server_that_the_host_has(anybody, name):
    require("memcached", "redis-server", "pg_ctlcluster")
    inside(anybody, serves(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", SERVERS)
def test_service_starts_a_server_that_apt_installed(person, name):
    require("memcached", "redis-server", "pg_ctlcluster", "dpkg-repack")
    if not namespace.IS_ROOT:
        pytest.skip("only root can read all of an installed package")
    packages = " ".join(SERVERS[name][0])
    with repository(person) as (folder, flags, update):
        for package in SERVERS[name][0]:
            repack(folder, package)
        script = f"""
            export DEBIAN_FRONTEND=noninteractive
            sudo dpkg --purge --force-depends {packages}
            {update}
            sudo apt-get install -y --no-install-recommends {packages}
        """
        inside(person, script, *flags)
    assert "stays outside" not in inside(person, serves(name)).stderr


@pytest.mark.slow
def test_the_real_claude_starts_a_database(person, lab, install_agents):
    require("pg_ctlcluster")
    install_agents(person, "claude")
    api = MessagesApi(
        ("Bash", {"command": "sudo service postgresql start"}),
        ("Bash", {"command": "sudo -u postgres psql -Atc 'select 6 * 7007'"}),
    ).serve(lab)
    person.env["ANTHROPIC_API_KEY"] = DUMMY_KEY
    words = ["claude", "--dangerously-skip-permissions", "-p", "go"]

    person.corral(*SUDO, *words, input="", timeout=SKELETON_SECONDS, check=True)

    assert "42042" in json.dumps(api.results[1])
