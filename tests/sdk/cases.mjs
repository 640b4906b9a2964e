// Programs that use the TypeScript package. `node cases.mjs NAME...` runs them, and prints each name.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { Client, Sandbox } from "corral-sandbox";

const SECRET = `${process.env.HOME}/secret`;
const WORK = `echo $((6 * 7)) >answer; cat answer ${SECRET}`;

const cases = {
  async core() {
    const box = await Sandbox.create({ workspace: "review", env: { A: "set" } });
    const result = await box.exec("echo $A >file; cat file; echo said >&2; exit 3");
    assert.deepEqual([result.stdout, result.stderr, result.exitStatus], ["set\n", "said\n", 3]);
    assert.throws(() => result.check(), /exited with 3/);
    assert.ok((await box.exec(["sleep", "600"], { timeout: 0.05 })).timedOut);
    await assert.rejects(box.exec("sleep 600", { signal: AbortSignal.timeout(50) }));
    const data = randomBytes(3_000_000);
    await box.files.write("/tmp/data", data);
    assert.ok(data.equals(await box.files.readBytes("/tmp/data")));
    await assert.rejects(box.files.read(SECRET), { code: "ENOENT" });
    const unread = await box.spawn("yes");
    const shell = await box.spawn("read line; stty size", { pty: { rows: 10, columns: 50 } });
    await shell.write("\n");
    assert.match((await shell.wait()).stdout, /10 50/);
    unread.kill("SIGTERM");
    assert.equal((await unread.wait()).signal, 15);
    const base = await box.snapshot();
    await box.close();
    const fork = await base.fork();
    assert.match(await fork.diff(), /\+set/);
    await fork.apply();
    assert.equal(readFileSync("file", "utf8"), "set\n");
    await base.remove();
    await Sandbox.create(); // it does not keep this process alive
    await assert.rejects(Sandbox.create({ client: new Client(["no-such-program"]) }), /cannot run/);
  },

  async claude() {
    const { query } = await import("@anthropic-ai/claude-agent-sdk");
    const { inCorral } = await import("corral-sandbox/claude");
    const options = { spawnClaudeCodeProcess: inCorral(), allowedTools: ["Bash"] };
    let last;
    for await (last of query({ prompt: "Work.", options })) continue;
    assert.equal(last.result, "The mock turn is over.");
  },

  async openai() {
    const { run, setTracingDisabled, tool, Usage } = await import("@openai/agents");
    const { Manifest, SandboxAgent, shell, filesystem } = await import("@openai/agents/sandbox");
    const { CorralSandboxClient } = await import("corral-sandbox/openai");
    setTracingDisabled(true);
    const call = (name, given) => ({ type: "function_call", name, arguments: JSON.stringify(given) });
    const operation = { type: "update_file", path: "notes/task", diff: "@@\n-given\n+patched\n" };
    const turns = [
      { type: "apply_patch_call", status: "completed", operation },
      call("ask", {}),
      call("exec_command", { cmd: `cat /workspace/notes/task; echo $A; ${WORK}` }),
      call("exec_command", { cmd: "read line; echo got $line", tty: true, yield_time_ms: 1 }),
      call("write_stdin", { session_id: 2, chars: "typed\n", yield_time_ms: 60_000 }),
      { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: "done" }] },
    ];
    let heard;
    const model = {
      async getResponse({ input }) {
        heard = JSON.stringify(input.filter?.((item) => item.type.endsWith("_result")));
        return { usage: new Usage(), output: [{ callId: `call${turns.length}`, ...turns.shift() }] };
      },
    };
    const entries = { "notes/task": { type: "file", content: "given\n" } };
    const defaultManifest = new Manifest({ entries, environment: { A: "of the manifest" } });
    const parameters = { type: "object", properties: {}, required: [], additionalProperties: false };
    const tools = [tool({ name: "ask", description: "", parameters, needsApproval: true, execute: () => "yes" })];
    const capabilities = [shell(), filesystem()];
    const agent = new SandboxAgent({ name: "worker", model, defaultManifest, capabilities, tools });
    const sandbox = { client: new CorralSandboxClient() };
    const paused = await run(agent, "Work.", { sandbox });
    paused.state.approve(paused.interruptions[0]);
    const result = await run(agent, paused.state, { sandbox });
    assert.equal(result.finalOutput, "done");
    assert.match(heard, /patched\\nof the manifest\\n42\\n.*No such file.*got typed/);
    assert.deepEqual(await Client.shared().sandboxes(), []);
  },

  async deepagents() {
    const { createDeepAgent } = await import("deepagents");
    const { BaseChatModel } = await import("@langchain/core/language_models/chat_models");
    const { AIMessage } = await import("@langchain/core/messages");
    const { CorralSandbox } = await import("corral-sandbox/deepagents");
    const turns = [
      { name: "write_file", args: { file_path: "/tmp/made", content: "written" } },
      { name: "execute", args: { command: `cat /tmp/made given; ${WORK}` } },
    ];
    class Model extends BaseChatModel {
      _llmType() {
        return "mock";
      }
      bindTools = () => this;
      async _generate() {
        const tool_calls = turns.splice(0, 1).map((turn) => ({ ...turn, id: turn.name }));
        return { generations: [{ text: "", message: new AIMessage({ content: "done", tool_calls }) }] };
      }
    }
    const backend = await CorralSandbox.create({ initialFiles: { given: " and given " } });
    const agent = createDeepAgent({ model: new Model({}), backend });
    const { messages } = await agent.invoke({ messages: [{ role: "user", content: "Work." }] });
    assert.match(JSON.stringify(messages.at(-2).content), /written and given 42.*No such file/);

    await backend.write("/tmp/tree/a b/one.txt", "first 'line'\nsecond\n");
    assert.equal((await backend.edit("/tmp/tree/a b/one.txt", "second", "other")).error, undefined);
    assert.match((await backend.read("/tmp/tree/a b/one.txt")).content, /other/);
    assert.equal((await backend.glob("**/*.txt", "/tmp/tree")).files.length, 1);
    assert.equal((await backend.grep("'line'", "/tmp/tree")).matches.length, 1);
    assert.equal((await backend.ls("/tmp/tree")).files[0].is_dir, true);
    const errors = (await backend.downloadFiles(["missing", "/tmp", "given"])).map(({ error }) => error);
    assert.deepEqual(errors, ["file_not_found", "is_directory", null]);
    await backend.close();
    assert.ok(!backend.isRunning && !existsSync("given"));
  },
};

for (const name of process.argv.slice(2)) {
  await cases[name]();
  console.log(name);
}
