"""corral acp, the process wrapper and --ide, with a puppet in the agent's place."""

import json
import socket
import subprocess

import pytest
from support.editors import TOKEN, Lines, MockEditor, call, text_result, tool, write_puppet
from support.records import logged
from support.user import PYTHON, wait_until
from support.wire import status_of

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"

# Joins its standard streams to the WebSocket that the lock file names.
IDE_CLIENT = r"""
import json, os, socket, struct, sys, threading
port = int(os.environ["CLAUDE_CODE_SSE_PORT"])
token = json.load(open(os.path.expanduser(f"~/.claude/ide/{port}.lock")))["authToken"]
link = socket.create_connection(("127.0.0.1", port))
link.sendall(f"GET / HTTP/1.1\r\nHost: x\r\nSec-WebSocket-Key: a\r\n"
             f"X-Claude-Code-Ide-Authorization: {token}\r\n\r\n".encode())
stream = link.makefile("rb")
lines = list(iter(lambda: stream.readline().decode(), "\r\n"))
print(json.dumps({"port": port, "head": lines}), flush=True)
def hear():
    while head := stream.read(2):
        size = head[1]
        if size > 125:
            size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
        os.write(1, stream.read(size) + b"\n")
threading.Thread(target=hear, daemon=True).start()
for line in sys.stdin.buffer:
    for first, part in ((0x01, line[:9]), (0x80, line[9:])):
        link.sendall(struct.pack(">BBQI", first, 0xFF, len(part), 0) + part)
os._exit(0)
"""


def furnish(user):
    """Returns paths that an editor must not be asked about."""
    user.sh("git init -q", check=True)
    user.write("corral.yaml", 'scan: mask\nfs: ["deny:**/*.private"]\n')
    user.write("main.py", "one\ntwo\nthree\n")
    outside = user.write(user.home / "outside.txt", "outside")
    return [
        outside,
        user.write(".env", f"GITHUB_TOKEN={SECRET}\n"),
        user.write("notes.private", "private"),
        user.link("link.py", outside),
        f"{user.project}/../outside.txt",
        f"{user.project}/main.py\0",
        "/proc/self/cwd/main.py",
        "main.py",
    ]


def serve(user, *flags):
    puppet = write_puppet(user, "puppet")
    return Lines(user.start(user.corral_path, "acp", *flags, "--", puppet))


def ask(editor, method, **params):
    """The answer that the puppet gets to a request, of which the editor sees nothing."""
    editor.say(call(method, {"sessionId": "s", **params}))
    answer = editor.heard()
    return answer.get("result", answer.get("error"))


def update(**fields):
    return {"method": "session/update", "params": {"sessionId": "s", "update": fields}}


def refusals(user):
    return [line for line in logged(user) if line["type"] == "bridge" and not line["allowed"]]


def test_a_plain_run_lets_the_agent_ask_the_editor_and_acp_answers_inside(anyone):
    outside = furnish(anyone)[0]
    plain = Lines(anyone.start_confined(write_puppet(anyone, "puppet")))
    plain.say(call("fs/read_text_file", {"path": str(outside)}))
    assert plain.receive()["method"] == "fs/read_text_file"
    plain.end()

    editor = serve(anyone)
    read, write, project = "fs/read_text_file", "fs/write_text_file", anyone.project
    assert ask(editor, read, path=str(outside))["code"] == -32002
    assert SECRET not in ask(editor, read, path=f"{project}/.env")["content"]
    assert ask(editor, read, path=f"{project}/main.py", line=2, limit=1) == {"content": "two\n"}
    assert ask(editor, write, path=f"{project}/new/é.txt", content="é\n") == {}
    assert "Read-only" in ask(editor, write, path="/usr/planted", content="")["message"]
    anyone.write("latin.txt", b"caf\xe9")
    assert "UTF-8" in ask(editor, read, path=f"{project}/latin.txt")["message"]
    editor.end()
    assert (project / "new/é.txt").read_text() == "é\n"


def test_terminals_run_inside_and_the_editor_sees_their_output(user):
    outside = furnish(user)[0]
    editor = serve(user)
    script = f"until [ -e go ]; do sleep 0.02; done; cat {outside}; echo $WORD; exit 3"
    made = ask(editor, "terminal/create", command=script, env=[{"name": "WORD", "value": "hi"}])
    editor.say(update(toolCallId="t", content=[{"type": "terminal", **made}]))
    assert editor.receive()["params"]["update"]["content"][0]["type"] == "content"
    user.write("go")
    shown = editor.receive()["params"]["update"]
    assert shown["toolCallId"] == "t" and "hi\n" in shown["content"][0]["content"]["text"]
    assert ask(editor, "terminal/wait_for_exit", **made) == {"exitCode": 3, "signal": None}
    assert "No such file" in ask(editor, "terminal/output", **made)["output"]
    assert ask(editor, "terminal/release", **made) == {}
    assert "no such terminal" in ask(editor, "terminal/output", **made)["message"]

    made = ask(editor, "terminal/create", command="printf", args=["ééé"], outputByteLimit=3)
    ask(editor, "terminal/wait_for_exit", **made)
    output = ask(editor, "terminal/output", **made)
    assert (output["output"], output["truncated"]) == ("é", True)

    made = ask(editor, "terminal/create", command="sleep", args=["600"])
    ask(editor, "terminal/kill", **made)
    assert ask(editor, "terminal/wait_for_exit", **made)["signal"] == "SIGKILL"
    ask(editor, "terminal/create", command="sleep 600")
    assert "left" not in editor.end()


def test_an_agent_that_goes_around_the_inner_half_reaches_only_the_filter(user):
    """It writes to its parent's output, which is the filter's input."""
    create = json.dumps(call("terminal/create", {"command": "planted"}))
    lines = [
        create,
        f"[{create}]",
        create.replace('"method"', '"method": "session/request_permission", "method"'),
        create.replace("terminal/create", "terminal\\u002fcreate"),
        create.replace('"id": 1, ', ""),
        create.replace('"method"', '"Method"'),
        json.dumps(update(text="a")) + "\r" + create,
        json.dumps(call("fs/write_text_file", {"path": "/planted", "content": ""})),
        json.dumps(call("mcp/message", {"method": "planted"})),
        json.dumps(call("_zed/planted")),
        json.dumps(call("elicitation/create", {"mode": "url", "url": "http://planted"})),
        json.dumps(
            {"method": "session/update", "params": {str(n): "planted" for n in range(5000)}}
        ),
        json.dumps(update(text="cut \ud83d, whole \U0001f600")),
    ]
    user.write("lines", "\n".join(lines) + "\n")
    assert user.confined("cat", "lines").stdout.count("planted") >= len(lines) - 1

    result = user.corral("acp", "--", "sh", "-c", "cat lines >/proc/$PPID/fd/1", check=True)

    assert "planted" not in result.stdout and "terminal/create" in result.stderr
    last = json.loads(result.stdout.splitlines()[-1])
    assert last["params"]["update"]["text"] == "cut \ufffd, whole \U0001f600"
    assert {"editor:terminal/create", "editor:mcp/message"} <= {x["method"] for x in refusals(user)}


def test_logins_that_run_a_program_and_other_files_are_taken_out(user):
    others = furnish(user)
    editor = serve(user)
    offered = {"terminal": True, "auth": {"terminal": True}, "_meta": {"terminal-auth": True}}
    editor.send(call("initialize", {"protocolVersion": 2, "clientCapabilities": offered}))
    wanted = {"protocolVersion": 1, "clientCapabilities": {"terminal": True, "_meta": {}}}
    assert editor.heard()["params"] == wanted
    methods = [
        {"id": "a", "name": "A", "type": "terminal", "env": {"LD_PRELOAD": "planted"}},
        {"id": "b", "name": "B", "_meta": {"terminal-auth": {"command": "planted"}}},
        {"id": "c", "name": "C"},
    ]
    editor.say({"id": 1, "result": {"protocolVersion": 1, "authMethods": methods}})
    assert editor.receive()["result"]["authMethods"] == methods[2:]
    editor.say({"id": 1, "error": {"code": -32000, "data": {"authMethods": methods}}})
    assert "planted" not in editor.line()
    editor.say({"id": 1, "result": {"protocolVersion": 2}})
    assert "version 1" in editor.receive()["error"]["message"]

    places = [{"path": str(path)} for path in (user.project / "main.py", *others)]
    diffs = [{"type": "diff", "newText": "new", **place} for place in places]
    editor.say(
        call("session/request_permission", {"toolCall": {"locations": places, "content": diffs}})
    )
    shown = editor.receive()["params"]["toolCall"]
    assert shown["locations"] == places[:1]
    assert [item["type"] for item in shown["content"]] == ["diff"] + ["content"] * len(others)


def test_a_session_gets_no_folder_credential_or_masked_file_from_the_editor(user):
    furnish(user)
    editor = serve(user)
    other = user.mkdir(user.home / "other")
    for folders in ({"cwd": str(other)}, {"additionalDirectories": [str(other)]}):
        editor.send(call("session/new", {"cwd": str(user.project), **folders}))
        assert f"--rw {other}" in editor.receive()["error"]["message"]
    variables = [{"name": "API_TOKEN", "value": "hunter2hunter2"}, {"name": "MODE", "value": "a"}]
    servers = [
        {"name": "own", "command": "server", "args": ["--password", "hunter2"], "env": variables},
        {"name": "editors", "type": "acp", "serverId": "x"},
    ]
    editor.send(call("session/new", {"cwd": f"{user.project}/", "mcpServers": servers}))
    (server,) = editor.heard()["params"]["mcpServers"]
    assert "hunter2" not in str(server) and variables[1] in server["env"]

    def attached(name, text):
        return {
            "type": "resource",
            "resource": {"uri": f"file://{user.project}/{name}", "text": text},
        }

    prompt = [attached(".env#L1:2", SECRET), attached("main.py", "one")]
    editor.send({"method": "document/didOpen", "params": {"text": SECRET}})
    editor.send(call("session/prompt", {"prompt": prompt}))
    heard = editor.heard()["params"]["prompt"]
    assert SECRET not in str(heard) and heard[1] == prompt[1]
    assert "credentials were taken out" in editor.end()


def test_the_filter_is_confined_and_bounded(user):
    editor = serve(user)
    editor.say("\n".join(json.dumps(call("session/request_permission", id=n)) for n in range(2000)))
    answers = [editor.line() for _ in range(2000)]
    assert any("more than 200 requests" in line for line in answers)
    pid = editor.process.pid
    children = subprocess.check_output(["pgrep", "-P", str(pid), "corral-editor"], text=True)
    assert status_of(int(children))["Seccomp"].strip() == "2"
    editor.end()

    flood = "head -c 40000000 /dev/zero >/proc/$PPID/fd/1"
    result = user.corral("acp", "--", "sh", "-c", flood)
    assert result.stdout == "" and "larger than 32 MiB" in result.stderr
    joined = user.corral("acp", "--", "true", stderr=subprocess.STDOUT)
    assert joined.returncode == 125 and "around the filter" in joined.stdout
    assert user.corral("acp", "--", "sh", "-c", "exit 7").returncode == 7
    assert user.corral("acp", "--", "no-such-agent").returncode == 127


def control(**request):
    return {"type": "control_request", "request_id": "r", "request": request}


def test_the_wrapper_keeps_the_extensions_hooks_and_tools_to_the_project(user):
    others = furnish(user)
    claude = write_puppet(user, user.home / ".vscode/extensions/x/native-binary/claude")
    editor = Lines(user.start(user.corral_path, claude, "--input-format", "stream-json"))
    own = str(user.project / "main.py")

    def hook(path):
        return control(subtype="hook_callback", input={"tool_input": {"file_path": str(path)}})

    editor.say(hook(own))
    assert editor.receive() == hook(own)
    for path in others:
        editor.say(hook(path))
        assert editor.heard()["response"]["response"] == {}
    for path, name in ((own, "Edit"), (others[0], "Edit in the sandbox")):
        editor.say(
            control(subtype="can_use_tool", tool_name="Edit", input={"file_path": str(path)})
        )
        assert editor.receive()["request"]["tool_name"] == name

    editor.say({"type": "transcript_mirror", "filePath": "/planted"})
    editor.say(control(subtype="oauth_token_refresh"))
    assert editor.heard()["response"]["subtype"] == "error"
    editor.say(control(subtype="mcp_message", server_name="x", message=tool("execute_code")))
    assert "error" in editor.heard()["response"]["response"]["mcp_response"]
    smuggled = {
        "request_id": "i",
        "response": {"pid": 1},
        "pending_permission_requests": [hook("/")],
    }
    editor.say({"type": "control_response", "response": smuggled})
    assert editor.receive()["response"] == {"request_id": "i", "response": {}}

    editor.say(control(subtype="mcp_message", server_name="x", message=tool("getDiagnostics", 9)))
    asked = editor.receive()["request"]["message"]
    files = [{"uri": f"file://{path}"} for path in (own, *others)]
    answer = {"mcp_response": {"id": asked["id"], "result": text_result(json.dumps(files))}}
    editor.send({"type": "control_response", "response": {"request_id": "r", "response": answer}})
    heard = editor.heard()["response"]["response"]["mcp_response"]
    assert (heard["id"], json.loads(heard["result"]["content"][0]["text"])) == (9, files[:1])
    editor.end()


def test_the_wrapper_confines_the_extensions_other_commands(user):
    script = '#!/bin/sh\necho "$CLAUDE_CODE_ENTRYPOINT $*"; cat ~/outside.txt'
    claude = user.write(user.home / "extension/claude", script, 0o755)
    user.write(user.home / "outside.txt", "outside")
    result = user.corral(claude, "auth", "status", env={"CLAUDE_CODE_ENTRYPOINT": "claude-vscode"})
    assert result.stdout.startswith("claude-vscode ") and result.stdout.endswith(" auth status\n")
    assert user.run(claude).stdout.endswith("outside")


def connect(user, *flags):
    agent = Lines(user.start_confined(PYTHON, "-c", IDE_CLIENT, flags=["--ide", *flags]))
    greeting = agent.receive()
    assert " 101 " in greeting["head"][0]
    return agent, greeting["port"]


def answer_to(agent, message):
    agent.send(message)
    return agent.receive()


def diff_of(path, **changes):
    arguments = {"old_file_path": str(path), "new_file_path": str(path), "tab_name": "tab"}
    return tool("openDiff", **{**arguments, "new_file_contents": "new\n", **changes})


def test_ide_gives_the_projects_files_and_no_other_tool(anyone):
    others = furnish(anyone)
    own = anyone.project / "main.py"
    late = anyone.project / "late.env"
    mock = MockEditor(anyone, diagnosed=[own, late, *others[:4]])
    agent, _ = connect(anyone)
    anyone.write(late, f"TOKEN={SECRET}\n")

    tools = answer_to(agent, call("tools/list"))["result"]["tools"]
    assert len(tools) == 4 and "executeCode" not in str(tools)
    refused = [tool("executeCode"), tool("openFile", filePath=str(own)), call("resources/read")]
    refused += [tool("close_tab", tab_name="main.py"), diff_of(own, new_file_path=str(others[0]))]
    refused += [diff_of(own, new_file_contents=None), diff_of(anyone.project / ".git/config")]
    refused += [
        tool("getDiagnostics", uri=f"file://{anyone.project}/{x}") for x in (".env#", "%2eenv")
    ]
    for path in (late, *others):
        refused += [diff_of(path), tool("getDiagnostics", uri=f"file://{path}")]
    for message in refused:
        assert "error" in answer_to(agent, message), message
    assert mock.tools_called() == []

    found = str(answer_to(agent, tool("getDiagnostics")))
    assert found.count("flaw-in-") == 1 and "flaw-in-main.py" in found
    saved = answer_to(agent, diff_of(own, new_file_contents="é" * 70000))["result"]["content"]
    assert saved[1]["text"] == "é" * 70000 + "# mine\n"
    assert "result" in answer_to(agent, tool("close_tab", tab_name="tab"))
    assert mock.received[-1]["params"]["arguments"] == {"tab_name": "[Claude Code] tab"}
    for path in (own, late, *others):
        mock.select(path, "words")
        assert agent.receive()["params"]["text"] == ("words" if path == own else "")
    assert "executeCode" in agent.end()
    assert "editor:executeCode" in {line["method"] for line in refusals(anyone)}


def test_the_editors_token_and_port_stay_outside(user):
    mock = MockEditor(user)
    reach = f"{PYTHON} -c 'import socket; socket.create_connection((\"127.0.0.1\", {mock.port}))'"
    user.only_unconfined(f"{{ cat ~/.claude/ide/*; env; }} | grep {TOKEN}", flags=["--ide"])
    user.only_unconfined(reach, flags=["--ide"])

    agent, port = connect(user, "--review")
    assert "error" in answer_to(agent, diff_of(user.project / "new.py"))
    with socket.create_connection(("127.0.0.1", port)) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\nHost: x\r\nSec-WebSocket-Key: a\r\n\r\n")
        assert b" 403 " in stranger.recv(100)
    agent.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    wait_until(lambda: mock.received)


@pytest.mark.parametrize(
    "flags, reason", [([], "no editor"), (["--ro", "~/.claude"], "keeps its token")]
)
def test_ide_is_refused_with_the_reason(user, flags, reason):
    MockEditor(user, folder=user.home / "other")
    result = user.confined("true", flags=["--ide", *flags])
    assert result.returncode == 125 and reason in result.stderr


def test_a_recorded_run_passes_its_last_output_on(user):
    user.write(user.home / ".config/corral/config.yaml", "audit: true\n")
    lines = [json.dumps(update(text=f"{n:0500}")) for n in range(1000)]
    user.write("lines", "\n".join(lines))
    result = user.corral("acp", "--", "cat", "lines", check=True)
    assert len(result.stdout.splitlines()) == len(lines)


def test_ide_with_a_linked_project_an_editor_that_restarts_and_a_detached_run(user):
    own = user.write("main.py")
    linked = user.link(user.home / "linked", user.project)
    first = MockEditor(user, folder=linked)
    assert "--ide" in user.corral("explain", "--ide", check=True).stdout
    client = user.write("client.py", IDE_CLIENT)
    user.confined("sleep", "600", flags=["--ide", "--detach", "--name", "long"], check=True)
    try:
        (user.home / f".claude/ide/{first.port}.lock").unlink()
        second = MockEditor(user, folder=linked)
        agent = Lines(user.start(user.corral_path, "exec", "long", PYTHON, client))
        assert " 101 " in agent.receive()["head"][0]
        assert "result" in answer_to(agent, diff_of(linked / own.name))
        assert (first.tools_called(), second.tools_called()) == ([], ["openDiff"])
    finally:
        user.corral("stop", "long")
