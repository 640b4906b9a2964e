// For the Claude Agent SDK: query({ prompt, options: { spawnClaudeCodeProcess: inCorral() } })

import { spawn, type ChildProcessByStdio } from "node:child_process";
import { realpathSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import type { Readable, Writable } from "node:stream";
import { corralProgram } from "./client.js";
import { policyFlags, type PolicyOptions } from "./flags.js";

export interface ClaudeOptions extends PolicyOptions {
  /** "review" stages its changes, for `corral diff` and `corral apply`. */
  workspace?: "review" | "live";
}

interface ClaudeCommand {
  command: string;
  args: string[];
  cwd?: string;
  env: Record<string, string | undefined>;
  signal: AbortSignal;
}

// What the SDK sets to tell Claude Code how it is run.
const SDK_VARIABLES = [
  "CLAUDE_AGENT_SDK_VERSION",
  "CLAUDE_CODE_ENTRYPOINT",
  "CLAUDE_CODE_EMIT_*",
  "CLAUDE_CODE_ENABLE_*",
  "CLAUDE_CODE_QUESTION_PREVIEW_FORMAT",
  "CLAUDE_CODE_SDK_HAS_*",
  "CLAUDE_CODE_SDK_READS_*",
];

/**
 * All of Claude Code runs in the sandbox, as with `corral claude`, and its key stays outside. This
 * program's hooks, `canUseTool` and in-process MCP tools still run here.
 */
export function inCorral(options: ClaudeOptions = {}): (claude: ClaudeCommand) => ChildProcessByStdio<Writable, Readable, null> {
  return ({ command, args, cwd, env, signal }) => {
    const flags = ["--agent=claude", ...SDK_VARIABLES.map((name) => `--env=${name}`), ...policyFlags(options)];
    if (options.workspace === "review") flags.push("--review");
    // The SDK's own copy of Claude Code, a program or a script, may lie outside the project.
    if (isAbsolute(command)) flags.push(`--ro=${(command = realpathSync(command))}`);
    else if (args[0] && isAbsolute(args[0])) flags.push(`--ro=${dirname(args[0])}`);
    const words = ["run", ...flags, "--", command, ...args];
    return spawn(corralProgram(), words, { cwd, env, signal, stdio: ["pipe", "pipe", "inherit"] });
  };
}
