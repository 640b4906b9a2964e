"""scripts/start and scripts/test offer to load a profile where Ubuntu restricts user namespaces.

Only Ubuntu's kernel has that restriction, so sysctl, sudo, the parser and the build are stand-ins.
"""

import os
import pty
import re
import shutil

import pytest
from conftest import SOURCE

STAND_INS = {
    "sysctl": 'echo "$RESTRICTED"',
    "sudo": 'exec "$@"',
    "apparmor_parser": 'for last; do :; done; cat "$last" >>"$HOME/loaded"',
    "dpkg-query": "echo installed",
    "apt-get": "exit 1",
    "cmake": "true",
    "ctest": "echo ran",
    "cat": """
        if [ "$1" != /proc/self/attr/current ]; then exec /bin/cat "$@"; fi
        sed -n 's/^profile //p' "$HOME/loaded" 2>/dev/null || echo unconfined
    """,
}
CORRAL = """
    if [ "$RESTRICTED" = 1 ] && [ ! -e "$HOME/loaded" ]; then
        echo '{"cause": "apparmor"}'; exit 1
    fi
    echo "ran $*"
"""
SCRIPTS = {"start": "bin/corral", "test": "apparmor/with-namespaces"}


class Checkout:
    def __init__(self, user):
        self.user, self.folder = user, user.mkdir(user.home / "R&D checkout")
        for part in ("scripts", "packaging/apparmor"):
            shutil.copytree(SOURCE / part, self.folder / part)
        for name, script in STAND_INS.items():
            user.write(user.home / "tools" / name, f"#!/bin/sh\n{script}\n", 0o755)
        user.write(self.folder / "build/bin/corral", f"#!/bin/sh\n{CORRAL}", 0o755)
        agents = (SOURCE / "scripts/packages/npm.txt").read_text().split()
        user.write(user.home / ".cache/corral-tests/npm/npm.installed", " ".join(sorted(agents)))
        user.env |= {"PATH": f"{user.home}/tools:{user.env['PATH']}", "RESTRICTED": "1"}

    def run(self, script, typed=None, **env):
        command = (self.folder / "scripts" / script, "--version")
        if typed is None:
            return self.user.run(*command, env=env)
        keyboard, terminal = pty.openpty()
        try:
            os.write(keyboard, typed.encode())
            return self.user.run(*command, env=env, stdin=terminal)
        finally:
            os.close(keyboard)
            os.close(terminal)

    def loaded(self):
        """Each profile's name and program."""
        file = self.user.home / "loaded"
        return re.findall(r'profile (\S+) "(.*)"', file.read_text()) if file.exists() else []


@pytest.fixture
def checkout(user):
    return Checkout(user)


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_yes_loads_the_profile_once(checkout, script):
    for typed in ("y\n", None):
        result = checkout.run(script, typed)
        assert result.returncode == 0 and result.stdout.startswith("ran")

    ((name, program),) = checkout.loaded()
    assert program == f"{checkout.folder}/build/{SCRIPTS[script]}"
    assert name != "corral", "it would replace the profile of an installed corral"


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("typed", ["\n", None])
def test_nothing_is_loaded_without_a_yes(checkout, script, typed):
    result = checkout.run(script, typed)

    assert (result.returncode, result.stdout, checkout.loaded()) == (1, "", [])
    (command,) = re.findall(r"^  (sudo .*)", result.stderr, re.MULTILINE)
    checkout.user.run("bash", "-c", command, check=True)
    assert checkout.run(script).returncode == 0


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_variable_answers_for_a_machine_without_a_terminal(checkout, script):
    assert checkout.run(script, CORRAL_APPARMOR="yes").returncode == 0
    assert len(checkout.loaded()) == 1


@pytest.mark.parametrize("script", SCRIPTS)
def test_other_systems_are_not_asked(checkout, script):
    result = checkout.run(script, RESTRICTED="")

    assert result.returncode == 0 and "AppArmor" not in result.stderr


def test_a_path_that_apparmor_would_read_as_a_pattern_is_refused(checkout):
    result = checkout.run("test", CORRAL_APPARMOR="yes", CORRAL_BUILD=f"{checkout.folder}/b*")

    assert "cannot name" in result.stderr and not checkout.loaded()
