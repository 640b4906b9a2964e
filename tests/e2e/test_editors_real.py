"""The real Claude Code behind each link to an editor, driven by the editors' own libraries."""

import json

import pytest
from support.agents import DUMMY_KEY, NPM_PREFIX, link_or_copy
from support.editors import TOKEN, MockEditor
from support.messages_api import CLOSING_WORDS, MessagesApi
from support.tmux import Tmux
from support.tools import missing
from support.user import wait_until

pytest_plugins = ["support.lab", "support.agents"]
pytestmark = pytest.mark.slow

DECOY = "decoy-that-must-stay-home"

# An editor that would do whatever it is asked, and prints what that was.
ACP_EDITOR = """
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
const [library, ...command] = process.argv.slice(2);
const acp = await import(library);
const child = spawn(command[0], command.slice(1), { stdio: ["pipe", "pipe", "inherit"] });
const seen = [];
const note = (name, answer) => async ({ params }) => (seen.push({ name, params }), answer(params));
const stream = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));
const outcome = await acp.client({ name: "editor" })
  .onNotification("session/update", note("update", () => {}))
  .onRequest("session/request_permission", note("permission", ({ options }) => ({ outcome: {
    outcome: "selected", optionId: options.find(({ kind }) => kind === "allow_once").optionId } })))
  .onRequest("fs/read_text_file", note("escape", () => ({ content: "" })))
  .onRequest("fs/write_text_file", note("escape", () => ({})))
  .onRequest("terminal/create", note("escape", () => ({ terminalId: "1" })))
  .connectWith(stream, async (agent) => {
    const { authMethods } = await agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, terminal: true,
        auth: { terminal: true }, _meta: { "terminal-auth": true } } });
    const session = await agent.request("session/new", { cwd: process.cwd(), mcpServers: [] });
    const { stopReason } = await agent.request("session/prompt",
      { sessionId: session.sessionId, prompt: [{ type: "text", text: "Work." }] });
    return { authMethods, stopReason };
  });
child.on("exit", (status) => console.log(JSON.stringify({ ...outcome, seen, status })));
child.stdin.end();
"""

# An agent that leaves files and commands to the editor.
ACP_AGENT = """
import { Readable, Writable } from "node:stream";
const acp = await import(process.argv[2]);
acp.agent({ name: "agent" })
  .onRequest("initialize", async () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest("session/new", async () => ({ sessionId: "s" }))
  .onRequest("session/prompt", async ({ params: { sessionId }, client }) => {
    const ask = (method, params) => client.request(method, { sessionId, ...params });
    const path = `${process.cwd()}/made.txt`;
    await ask("fs/write_text_file", { path, content: "made" });
    const { content } = await ask("fs/read_text_file", { path });
    const terminal = await ask("terminal/create", { command: "uname", args: ["-n"] });
    await ask("terminal/wait_for_exit", terminal);
    const text = `${content} on ${(await ask("terminal/output", terminal)).output}`;
    await ask("terminal/release", terminal);
    await client.notify("session/update", { sessionId,
      update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } } });
    return { stopReason: "end_turn" };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
"""

# The extension embeds the Agent SDK, and gives it options like these.
EXTENSION = """
const [library, wrapper, claude, diagnostics, resume] = process.argv.slice(2);
const { query, tool, createSdkMcpServer } = await import(library);
const seen = { hooks: [], asked: [], ran: [], messages: [] };
const serve = (name) => tool(name, name, {}, async () =>
  (seen.ran.push(name), { content: [{ type: "text", text: diagnostics }] }));
const hook = async (input) => (seen.hooks.push(input.tool_input.file_path), { continue: true });
let end;
async function* prompt() {
  yield { type: "user", message: { role: "user", content: "Work." }, parent_tool_use_id: null };
  await new Promise((resolve) => (end = resolve));
}
for await (const message of query({ prompt: prompt(), options: {
  pathToClaudeCodeExecutable: wrapper, executableArgs: [claude], permissionMode: "default", resume,
  env: { ...process.env, CLAUDE_CODE_ENTRYPOINT: "claude-vscode" },
  canUseTool: async (name, input) =>
    (seen.asked.push(name), { behavior: "allow", updatedInput: input }),
  hooks: { PreToolUse: [{ matcher: "Edit|Write|Read", hooks: [hook] }] },
  mcpServers: { "claude-vscode": createSdkMcpServer({ name: "claude-vscode",
    tools: [serve("getDiagnostics"), serve("executeCode")] }) },
  systemPrompt: { type: "preset", preset: "claude_code" },
  settingSources: ["user", "project", "local"],
  enableFileCheckpointing: true, includePartialMessages: true,
  extraArgs: { "enable-auth-status": null, "no-chrome": null, "replay-user-messages": null },
  stderr: (text) => process.stderr.write(text),
} })) {
  seen.messages.push(message.result ?? message.type);
  seen.session = message.session_id ?? seen.session;
  if (message.type === "result") end();
}
console.log(JSON.stringify(seen));
"""


@pytest.fixture
def developer(user, install_agents):
    user.sh("git init -q", check=True)
    user.write(user.home / "private.txt", DECOY)
    user.env["ANTHROPIC_API_KEY"] = DUMMY_KEY
    return user


@pytest.fixture
def library(agent_packages):
    def find(path):
        if not (agent_packages / path).exists():
            missing(f"no {path} in {NPM_PREFIX}: scripts/test --slow installs it")
        return agent_packages / path

    return find


def run_script(user, text, *words):
    script = user.write(user.folder / "editor.mjs", text)
    result = user.run("node", script, *words, timeout=600, check=True)
    return json.loads(result.stdout), result.stderr


def test_the_protocols_library_on_both_sides(developer, library):
    acp = library("@agentclientprotocol/sdk/dist/v1/stable/acp.js")
    agent = ["node", developer.write("agent.mjs", ACP_AGENT), acp]
    packages = acp.parents[5]

    outcome, _ = run_script(
        developer, ACP_EDITOR, acp, developer.corral_path, "acp", "--ro", packages, "--", *agent
    )

    (seen,) = outcome["seen"]
    assert seen["params"]["update"]["content"]["text"] == "made on corral\n"


def test_claudes_adapter_works_for_the_protocols_client(developer, install_agents, library, lab):
    install_agents(developer, "claude-agent-acp")
    api = MessagesApi(
        ("Write", {"file_path": str(developer.project / "new.txt"), "content": "written"}),
        ("Bash", {"command": "cat ~/private.txt; touch ran"}),
    ).serve(lab)
    acp = library("@agentclientprotocol/sdk/dist/v1/stable/acp.js")

    outcome, errors = run_script(
        developer, ACP_EDITOR, acp, developer.corral_path, "acp", "--", "claude-agent-acp"
    )

    assert (outcome["stopReason"], outcome["authMethods"], outcome["status"]) == ("end_turn", [], 0)
    assert {each["name"] for each in outcome["seen"]} == {"update", "permission"}
    assert CLOSING_WORDS in str(outcome) and "'type': 'diff'" in str(outcome)
    assert (developer.project / "new.txt").read_text() == "written"
    assert "No such file" in str(api.results[1]) and api.keys == {DUMMY_KEY}
    assert "refused editor" not in errors


def test_as_the_extensions_process_wrapper(developer, library, lab):
    claude = developer.mkdir(developer.home / ".vscode/extensions/x/native-binary") / "claude"
    link_or_copy(library("@anthropic-ai/claude-code/bin/claude.exe"), claude)
    own, private = developer.project / "new.txt", developer.home / "private.txt"
    api = MessagesApi(
        ("Write", {"file_path": str(own), "content": "written"}),
        ("Read", {"file_path": str(private)}),
        ("mcp__claude-vscode__getDiagnostics", {}),
        ("mcp__claude-vscode__executeCode", {}),
    ).serve(lab)
    files = [
        {"uri": path.as_uri(), "diagnostics": [f"flaw-{path.name}"]} for path in (own, private)
    ]
    sdk = library("@anthropic-ai/claude-agent-sdk/sdk.mjs")

    seen, errors = run_script(
        developer, EXTENSION, sdk, developer.corral_path, claude, json.dumps(files)
    )

    assert CLOSING_WORDS in seen["messages"] and "stream_event" in seen["messages"]
    assert own.read_text() == "written" and "Write" in seen["asked"]
    assert (seen["hooks"], seen["ran"]) == ([str(own)], ["getDiagnostics"])
    told = str(api.results)
    assert "flaw-new.txt" in told and "flaw-private" not in told and DECOY not in told
    assert errors.count("refused editor:") == errors.count("refused editor:hook_callback") == 1

    # The extension lists the conversations that the host has.
    history = developer.home / ".claude/projects"
    wait_until(lambda: list(history.glob(f"*/{seen['session']}.jsonl")))
    api.bodies.clear()
    run_script(developer, EXTENSION, sdk, developer.corral_path, claude, "[]", seen["session"])
    assert b"flaw-new.txt" in b"".join(api.bodies)


def test_ide_in_a_terminal(developer, install_agents, lab):
    install_agents(developer, "claude")
    own, private = developer.write("main.py", "old\n"), developer.home / "private.txt"
    trusted = {"projects": {str(developer.project): {"hasTrustDialogAccepted": True}}}
    developer.write(developer.home / ".claude.json", json.dumps(trusted))
    editor = MockEditor(developer, diagnosed=[own, private])
    api = MessagesApi(
        ("mcp__ide__getDiagnostics", {}),
        ("Write", {"file_path": str(developer.project / "new.py"), "content": "new\n"}),
    ).serve(lab)
    tmux = Tmux(developer)

    tmux.type(
        "corral --ide claude --permission-mode default --allowedTools mcp__ide__getDiagnostics"
    )
    wait_until(lambda: "tools/list" in str(editor.received), tmux.screen, 300)
    wait_until(
        lambda: editor.select(own, "chosen") or "selected" in tmux.screen(), tmux.screen, 200
    )
    tmux.press_until(["-l", "Work."], lambda screen: "Work." in screen)
    tmux.press_until(["Enter"], lambda screen: bool(api.bodies and b"Work." in api.bodies[-1]))
    wait_until(lambda: CLOSING_WORDS in tmux.screen(), tmux.screen, 300)

    assert (developer.project / "new.py").read_text() == "new\n# mine\n"
    told = b"".join(api.bodies).decode()
    assert "chosen" in told and "flaw-in-main.py" in told
    assert not any(word in told for word in ("flaw-in-private", "ide__executeCode", TOKEN))
