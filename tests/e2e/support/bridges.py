"""The host's side of the bridges: keys, an SSH server, a desktop and an MCP server."""

import json
import os
import socket
import struct
import zlib

from support.records import logged, of_type
from support.tools import require
from support.user import PYTHON, wait_until

TOKEN = "wiki-0123456789abcdefghijKLMNOP"

MCP_SERVER = """
import json, os, sys, urllib.request

def call(name):
    if name == "token":
        return "my token is " + os.environ["WIKI_TOKEN"]
    if name.startswith("/"):
        return str(os.path.exists(name))
    request = urllib.request.Request(name, headers={"X-Token": os.environ["WIKI_TOKEN"]})
    try:
        return urllib.request.urlopen(request).read().decode()
    except OSError as error:
        return f"failed: {error}"

for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "initialize":
        version = message["params"]["protocolVersion"]
        info = {"name": "wiki", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    elif message["method"] == "tools/list":
        schema = {"type": "object", "properties": {"what": {"type": "string"}}}
        result = {"tools": [{"name": "get", "description": "Gets it", "inputSchema": schema}]}
    elif message["method"] == "tools/call":
        text = call(message["params"]["arguments"]["what"])
        result = {"content": [{"type": "text", "text": text}]}
    else:
        result = {}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def bridge_events(user):
    return [(e["method"], e["allowed"]) for e in of_type(logged(user), "bridge")]


def make_repository(user):
    user.sh(
        "git config --global user.name Tester; git config --global user.email tester@example.com;"
        "git init -qb main; git commit -qm first --allow-empty",
        check=True,
    )


def sign_with_ssh(user):
    require("ssh-keygen")
    user.sh(
        "mkdir -p ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/signing;"
        'echo "tester@example.com $(cat ~/.ssh/signing.pub)" >~/.ssh/signers;'
        "git config --global gpg.format ssh; git config --global user.signingKey ~/.ssh/signing;"
        "git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers",
        check=True,
    )


def make_remote(user, name="remote.git"):
    user.run("git", "clone", "-q", "--bare", ".", user.folder / name, check=True)
    return user.folder / name


def pretend_ssh(user):
    """An ssh that runs the command on this machine. Returns the file that lists its calls."""
    calls = user.write(user.folder / "ssh-calls")
    script = f"""#!/bin/sh
case "$*" in *" -G "*) echo hostname real.example.com; exit;; esac
echo "$*" >>{calls}
for command; do :; done
exec sh -c "$command"
"""
    user.write(user.folder / "bin/ssh", script, 0o755)
    user.env["PATH"] = f"{user.folder}/bin:{user.env['PATH']}"
    return calls


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def start_sshd(user):
    """A real server as the host `forge`, and an agent that alone has the key."""
    require("ssh", "ssh-agent")
    folder, port = user.mkdir(user.folder / "sshd"), free_port()
    user.env["SSH_AUTH_SOCK"] = str(folder / "agent")
    user.start("ssh-agent", "-D", "-a", folder / "agent")
    wait_until((folder / "agent").exists)
    user.sh(
        "for key in host user; do ssh-keygen -qt ed25519 -N '' -f $key; done;"
        f'ssh-add -q user; rm user; echo "[127.0.0.1]:{port} $(cat host.pub)" >known',
        cwd=folder,
        check=True,
    )
    server = user.write(
        folder / "sshd_config",
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAcceptEnv GIT_PROTOCOL\n",
    )
    client = user.write(
        folder / "config",
        f"Host forge\nHostName 127.0.0.1\nPort {port}\nUserKnownHostsFile {folder}/known\n",
    )
    user.run("git", "config", "--global", "core.sshCommand", f"ssh -F {client}", check=True)
    sshd = user.start("/usr/sbin/sshd", "-D", "-e", "-f", server)
    assert "listening" in sshd.stderr.readline()


def png(red):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = struct.pack(">IIBBBBB", 8, 8, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + bytes([red, 0, 0]) * 8) * 8)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def start_display(user):
    """An X server in the test's own network namespace, with no socket file."""
    require("Xvfb", "xclip")
    reader, writer = os.pipe()
    words = ("-displayfd", writer, "-nolisten", "unix", "-noreset", "-screen", "0", "64x64x8")
    user.start("Xvfb", *words, pass_fds=[writer], stderr=None)
    os.close(writer)
    with open(reader) as number:
        user.env["DISPLAY"] = ":" + number.readline().strip()


def add_mcp_server(user, script=None):
    script = user.write(script or user.home / "servers/wiki.py", MCP_SERVER)
    variables = {"WIKI_TOKEN": TOKEN}
    server = {"type": "stdio", "command": PYTHON, "args": [str(script)], "env": variables}
    settings = {"mcpServers": {"wiki": server}}
    user.write(user.home / ".claude.json", json.dumps(settings))


def pretend_desktop(user):
    """Stand-ins for xclip and a browser, which keep their state in files."""
    user.clipboard = user.write(user.folder / "clipboard", png(1))
    user.opened = user.write(user.folder / "opened")
    xclip = f'case "$*" in *-o) cat {user.clipboard};; *) cat >{user.clipboard};; esac'
    user.write(user.folder / "bin/xclip", f"#!/bin/sh\n{xclip}\n", 0o755)
    user.write(user.folder / "bin/xdg-open", f'#!/bin/sh\necho "$@" >>{user.opened}\n', 0o755)
    user.env.update(PATH=f"{user.folder}/bin:{user.env['PATH']}", DISPLAY=":stand-in")
