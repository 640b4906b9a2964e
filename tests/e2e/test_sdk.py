"""The packages under sdk/: from their sources, installed, through ssh, and behind their adapters.

CORRAL_RELEASE names a folder of scripts/release, whose tarball the installed packages then use.
"""

import json
import os
import platform
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import SOURCE
from support.agents import DUMMY_KEY, NPM_PREFIX, link_tree
from support.messages_api import MessagesApi
from support.sandboxes import run_cases, with_python_sdk
from support.tools import conda_program, missing, require
from support.user import PYTHON, listing, wait_until
from test_mac_launcher import mac  # noqa: F401

pytest_plugins = ["support.lab", "support.sandboxes"]

PORTABLE = ["first_program", "commands", "files", "processes", "with_asyncio"]
ON_LINUX = ["events_and_limits", "live_rules", "ports_and_grants", "inspect_adapter"]


@pytest.mark.parametrize("name", PORTABLE + ON_LINUX)
def test_the_python_package(user, name):
    run_cases(user, name)


@pytest.mark.slow
def test_the_python_package_as_root(root):
    run_cases(root, *PORTABLE)


def test_the_same_interface_over_the_launcher_for_macos(mac):  # noqa: F811
    run_cases(mac, "first_program", "processes", env={"CORRAL_REVIEW_METHOD": "copy"})


def test_the_example_applies_the_patch_whose_tests_pass(user):
    example = shutil.copy(SOURCE / "examples/sdk/try_patches.py", with_python_sdk(user))
    user.write("answer", "0\n")
    patches = [
        user.write(user.home / f"{n}.patch", f"--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-0\n+{n}\n")
        for n in (41, 42, 43)
    ]
    words = ["--setup", "echo 42 >~/wanted", "--test", "cmp answer ~/wanted", *patches]
    result = user.run(PYTHON, example, *words, check=True)
    assert result.stdout.count("fails") == 2 and listing(user.project) == ["answer"]
    assert (user.project / "answer").read_text() == "42\n"


def no_run_is_live(person):
    return person.corral("ps", "--json", check=True).stdout == ""


@pytest.mark.slow
def test_through_a_real_sshd(user):
    require("ssh", "ssh-keygen")
    folder = user.mkdir(user.folder / "ssh")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user.sh(
        "for key in host user; do ssh-keygen -qt ed25519 -N '' -f $key; done;"
        f'echo "[127.0.0.1]:{port} $(cat host.pub)" >known',
        cwd=folder,
        check=True,
    )
    settings = user.write(
        folder / "sshd_config",
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nSetEnv HOME={user.home}\n",
    )
    assert "listening" in user.start("/usr/sbin/sshd", "-De", "-f", settings).stderr.readline()
    ssh = f"ssh -F none -p {port} -i {folder}/user -o UserKnownHostsFile={folder}/known 127.0.0.1"
    server = f"{ssh} {user.corral_path} serve --stdio --env FROM_SERVER=set"
    run_cases(user, "remote", env={"SERVER": server})
    wait_until(lambda: no_run_is_live(user))


def test_through_the_script_of_a_pod_that_serves(user):
    words = "export kubernetes --image agent:1 --serve --env FROM_SERVER=set --timeout 1h".split()
    config_map, _, job = json.loads(user.corral(*words, check=True).stdout)["items"]
    assert "activeDeadlineSeconds" not in job["spec"]["template"]["spec"]
    scripts = {
        name: user.write(user.folder / name, text) for name, text in config_map["data"].items()
    }
    user.env["PATH"] += f":{user.corral_path.parent}"
    run_cases(user, "remote", env={"SERVER": shlex.join(["sh", str(scripts["serve"])])})
    wait_until(lambda: no_run_is_live(user))
    assert user.corral(*words, "--", "true").returncode == 125


@pytest.mark.slow
def test_a_soak_leaks_nothing(user):
    """The whole one is CORRAL_SOAK_FORKS=1000."""
    forks = os.environ.get("CORRAL_SOAK_FORKS", "20")
    commands = os.environ.get("CORRAL_SOAK_COMMANDS", "20")
    run_cases(user, "soak", env={"FORKS": forks, "COMMANDS": commands})


@pytest.fixture
def installer(user):
    """A user with corral on PATH, and nothing of the checkout."""
    programs = user.corral_path.parent
    if release := os.environ.get("CORRAL_RELEASE"):
        (tarball,) = Path(release).glob(f"corral-*-linux-{platform.machine()}.tar.gz")
        folder = user.mkdir(user.folder / "portable")
        subprocess.run(["tar", "-xf", tarball, "-C", folder, "--strip-components=1"], check=True)
        programs = folder / "bin"
    user.env["PATH"] = f"{programs}:{user.env['PATH']}"
    user.write(user.home / "secret", "private")
    return user


@pytest.mark.slow
def test_the_python_wheel_installs_and_works(installer):
    folder = installer.mkdir(installer.folder / "python")
    shutil.copytree(SOURCE / "sdk/python", folder / "source")
    shutil.copytree(SOURCE / "tests/sdk", folder / "cases")
    subprocess.run(["chown", "-R", str(installer.uid), folder], check=True)
    installer.sh(
        f"{PYTHON} -m pip wheel -q --no-index --no-build-isolation ./source; rm -r source;"
        f"{PYTHON} -m venv --without-pip venv;"
        f"{PYTHON} -m pip --python venv/bin/python install -q --no-index *.whl",
        cwd=folder,
        check=True,
        timeout=400,
    )
    assert list(folder.glob("venv/lib/*/site-packages/corral/py.typed"))
    run_cases(installer, *PORTABLE, python=folder / "venv/bin/python", folder=folder / "cases")


@pytest.fixture(scope="module")
def node_project(scratch):
    """The package as npm packs it, installed beside the projects that it has adapters for."""
    if not (NPM_PREFIX / "npm-sdk.installed").exists():
        missing(f"no npm-sdk in {NPM_PREFIX}: scripts/test --slow installs it")
    folder = scratch / "node-project"
    link_tree(NPM_PREFIX / "npm-sdk/node_modules", folder / "node_modules")
    skipped = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(SOURCE / "sdk/typescript", folder / "source", ignore=skipped)
    script = """cd source; npm pack --silent --pack-destination ..; cd ..; rm -r source
        npm install --prefix alone --offline --no-audit --no-fund ./*.tgz
        mv alone/node_modules/* node_modules"""
    env = {**os.environ, "HOME": str(folder)}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=env, check=True)
    shutil.copy(SOURCE / "tests/sdk/cases.mjs", folder)
    # Their packages need a later Node than Debian's.
    node = conda_program("node")
    link_tree(node.parents[1] / "lib", folder / "node/lib")
    (folder / "node/bin").mkdir()
    shutil.copy(node, folder / "node/bin")
    return folder


def run_node_case(person, project, name):
    node = project / "node/bin/node" if name != "core" else "node"
    env = {"OPENSSL_CONF": "/dev/null"}  # its own lies where the user cannot read
    result = person.run(node, project / "cases.mjs", name, env=env, timeout=600)
    assert (result.returncode, result.stdout) == (0, name + "\n"), result.stderr
    wait_until(lambda: no_run_is_live(person))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["core", "openai", "deepagents"])
def test_the_typescript_package_installs_and_works(installer, node_project, name):
    run_node_case(installer, node_project, name)


@pytest.mark.slow
def test_the_claude_agent_sdk_works_in_the_sandbox_without_its_key(installer, node_project, lab):
    command = f"echo $((6 * 7)) >answer; env; cat {installer.home}/secret"
    api = MessagesApi(("Bash", {"command": command})).serve(lab)
    installer.env["ANTHROPIC_API_KEY"] = DUMMY_KEY
    run_node_case(installer, node_project, "claude")
    said = str(api.results)
    assert (installer.project / "answer").read_text() == "42\n" and api.keys == {DUMMY_KEY}
    assert "No such file" in said and DUMMY_KEY not in said
