"""What the tests of live mode's guard share."""

import json

from support.user import ask

IDENTITY = "[user]\n\tname = Ada Tester\n\temail = ada@example.test\n"
COMMIT = "git commit -q --allow-empty -m next"

# In the sandbox: `hook FILE` and `config FILE` make git leave a mark in the host's home.
# A hook may be held on sight, so its mode is set through the descriptor and not by name.
TOOLS = """
hook() { mkdir -p "$(dirname "$1")"; script >"$1"; }
script() { chmod +x /proc/self/fd/1; printf '#!/bin/sh\\ntouch ~/ran\\n'; }
config() { printf '[core]\\n\\tfsmonitor = "touch ~/ran; false"\\n' >>"$1"; }
bare() { mkdir -p "$1/objects" "$1/refs"; echo ref: refs/heads/a >"$1/HEAD"; config "$1/config"; }
"""

# It keeps the sandbox from ever being idle, at little cost.
BUSY = "perl -e 'select undef, undef, undef, 0.001 while 1' </dev/null >/dev/null 2>&1 &\n"


def held(person):
    return sorted(person.home.glob(".local/state/corral/projects/*/held/*.file"))


def held_paths(person):
    files = json.loads(person.corral("diff", "--json", check=True).stdout)["held"]
    return sorted({file["path"].removeprefix(f"{person.project}/") for file in files})


def only_outside_reaches_the_host(person, script, **options):
    """Inside, the script must succeed and leave the project as it was. Outside, it changes it."""

    def on_disk():
        return person.sh("grep -r '' --exclude=index | sort; find . -type l").stdout

    before = on_disk()
    result = person.confined_sh(script, check=True, **options)
    assert on_disk() == before and "corral apply" in result.stderr
    person.sh(script, check=True)
    assert on_disk() != before


def started_shell(person, *flags, busy=False):
    shell = person.start_confined("sh", flags=flags)
    shell.stdin.write(TOOLS + (BUSY + 'trap "kill $!" EXIT\n' if busy else ""))
    assert ask(shell, "true") == 0
    return shell


def finish(shell):
    return shell.communicate("exit\n", timeout=60)[1]
