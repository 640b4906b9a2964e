"""The real agents, as `npm install --global` leaves them in a user's home.

A test module that wants the `install_agents` fixture says `pytest_plugins = ["support.agents"]`.
"""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from support import namespace
from support.tools import CACHE, missing, require

NPM_PREFIX = Path(os.environ.get("CORRAL_NPM_PREFIX") or CACHE / "npm")
PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "copilot": "@github/copilot",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
    "claude-agent-acp": "@agentclientprotocol/claude-agent-acp",
}
DUMMY_KEY = "sk-ant-dummy-key-for-the-mock-api"


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def link_tree(source, target):
    shutil.copytree(source, target, symlinks=True, copy_function=link_or_copy)


@pytest.fixture(scope="session")
def agent_packages(scratch):
    """On the file system of the scratch homes, so that each of those needs only hard links."""
    require("node")
    if not (NPM_PREFIX / "npm.installed").exists():
        missing(f"no agents in {NPM_PREFIX}: scripts/test installs them")
    link_tree(NPM_PREFIX / "lib/node_modules", scratch / "agents")
    return scratch / "agents"


@pytest.fixture
def install_agents(agent_packages):
    """install_agents(person, "claude", "codex") puts them in ~/.npm-global, and on PATH."""

    def install(person, *names):
        prefix = person.home / ".npm-global"
        modules = prefix / "lib/node_modules"
        for name in names:
            if not (agent_packages / PACKAGES[name]).exists():
                missing(f"no {name} in {NPM_PREFIX}: scripts/test --slow installs it")
            package = modules / PACKAGES[name]
            person.mkdir(package.parent)
            link_tree(agent_packages / PACKAGES[name], package)
            person.link(prefix / "bin" / name, os.readlink(NPM_PREFIX / "bin" / name))
        person.env["PATH"] = f"{prefix}/bin:{person.env['PATH']}"

    return install


@contextlib.contextmanager
def empty_tmp():
    """Keeps an agent that is unconfined, or granted /tmp, out of the machine's real /tmp."""
    namespace.mount("tmpfs", "/tmp", "tmpfs")
    try:
        yield
    finally:
        namespace.unmount("/tmp")
