// For OpenAI Agents: run(sandboxAgent, prompt, { sandbox: { client: new CorralSandboxClient() } })

import { posix, resolve } from "node:path";
import { applyDiff, type Editor, type ToolOutputImage } from "@openai/agents-core";
import * as agents from "@openai/agents-core/sandbox";
import * as shared from "@openai/agents-core/sandbox/internal";
import { CorralError, Sandbox, type Process, type SandboxOptions } from "./index.js";

const MOST_UNREAD_CHARACTERS = 1 << 20;

function unsupported(what: string): Error {
  return new agents.SandboxUnsupportedFeatureError(`corral does not support ${what}`);
}

function refuseOtherUser(runAs?: string): void {
  if (runAs) throw unsupported(`runAs: a sandbox has only one user, and no "${runAs}"`);
}

function modeOf({ permissions }: agents.Entry): number | undefined {
  return permissions === undefined ? undefined : new agents.Permissions(permissions).toMode() & 0o777;
}

/** A command whose output is handed over in parts, whenever the model looks. */
class RunningCommand {
  #unread = { output: "", stdout: "", stderr: "" };
  #exitCode?: number;
  readonly #end: Promise<void>;

  constructor(
    readonly process: Process,
    readonly hasTerminal: boolean,
  ) {
    this.#end = this.#follow();
    this.#end.catch(() => {}); // the next look throws it
  }

  async #follow(): Promise<void> {
    const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
    for await (const { stream, data } of this.process) {
      const text = decoders[stream].decode(data, { stream: true });
      for (const part of ["output", stream] as const) {
        const all = this.#unread[part] + text;
        const isLong = all.length > 2 * MOST_UNREAD_CHARACTERS;
        this.#unread[part] = isLong ? `[earlier output was dropped]\n${all.slice(-MOST_UNREAD_CHARACTERS)}` : all;
      }
    }
    this.#exitCode = (await this.process.wait()).exitStatus;
  }

  async look(milliseconds: number, maxOutputTokens?: number): Promise<agents.SandboxExecResult> {
    const began = Date.now();
    let timer: NodeJS.Timeout | undefined;
    const patience = new Promise((done) => (timer = setTimeout(done, milliseconds)));
    await Promise.race([this.#end, patience]).finally(() => clearTimeout(timer));
    const unread = this.#unread;
    this.#unread = { output: "", stdout: "", stderr: "" };
    const { text, originalTokenCount } = shared.truncateOutput(unread.output, maxOutputTokens);
    const wallTimeSeconds = shared.elapsedSeconds(began);
    return { ...unread, output: text, originalTokenCount, wallTimeSeconds, exitCode: this.#exitCode };
  }
}

/** The manifest's root, such as /workspace, stands for the sandbox's folder in paths and commands. */
export class CorralSandboxSession implements agents.SandboxSession {
  readonly state: agents.SandboxSessionState;
  readonly #running = new Map<number, RunningCommand>();
  #lastSession = 0;

  private constructor(
    readonly sandbox: Sandbox,
    readonly folder: string,
    root: string,
  ) {
    this.state = { manifest: new agents.Manifest({ root }), environment: {}, workspaceReady: true, sandbox: sandbox.id };
  }

  /** For `{ sandbox: { session } }`, which leaves the sandbox open for diff() and apply(). */
  static async on(sandbox: Sandbox, manifest = new agents.Manifest()): Promise<CorralSandboxSession> {
    const session = new CorralSandboxSession(sandbox, (await sandbox.files.stat(".")).path, manifest.root);
    await session.applyManifest(manifest);
    return session;
  }

  #inside(path = "."): string {
    const whole = posix.resolve(this.state.manifest.root, path);
    const inner = posix.relative(this.state.manifest.root, whole);
    return inner === ".." || inner.startsWith("../") ? whole : posix.join(this.folder, inner);
  }

  #withFolder(command: string): string {
    const root = this.state.manifest.root.replace(/[^\w/]/g, "\\$&");
    return command.replace(new RegExp(`(?<![\\w./~-])${root}(?![\\w.-])`, "g"), () => this.folder);
  }

  async running(): Promise<boolean> {
    return this.sandbox.isRunning;
  }

  supportsPty(): boolean {
    return true;
  }

  async exec(args: agents.ExecCommandArgs): Promise<agents.SandboxExecResult> {
    refuseOtherUser(args.runAs);
    // No login shell: the sandbox has the user's PATH already, and /etc/profile would replace it.
    const process = await this.sandbox.spawn([args.shell ?? "bash", "-c", this.#withFolder(args.cmd)], {
      cwd: this.#inside(args.workdir),
      env: this.state.environment,
      pty: args.tty ? { rows: 24, columns: 80 } : undefined,
    });
    const sessionId = ++this.#lastSession;
    this.#running.set(sessionId, new RunningCommand(process, args.tty ?? false));
    return this.#look(sessionId, args.yieldTimeMs ?? 10_000, args.maxOutputTokens);
  }

  async #look(sessionId: number, milliseconds: number, maxOutputTokens?: number): Promise<agents.SandboxExecResult> {
    const result = await this.#running.get(sessionId)!.look(milliseconds, maxOutputTokens);
    if (result.exitCode === undefined) return { ...result, sessionId };
    this.#running.delete(sessionId);
    return result;
  }

  async execCommand(args: agents.ExecCommandArgs): Promise<string> {
    return shared.formatExecResponse(await this.exec(args));
  }

  async writeStdin({ sessionId, chars = "", yieldTimeMs = 250, maxOutputTokens }: agents.WriteStdinArgs): Promise<string> {
    const command = this.#running.get(sessionId);
    if (!command) {
      const output = `write_stdin failed: session not found: ${sessionId}`;
      return shared.formatExecResponse({ output, wallTimeSeconds: 0, exitCode: 1 });
    }
    if (!command.hasTerminal && chars.includes("\x03")) command.process.kill("SIGINT");
    // If it has ended, the look says so.
    command.process.write(command.hasTerminal ? chars : chars.replaceAll("\x03", "")).catch(() => {});
    return shared.formatExecResponse(await this.#look(sessionId, yieldTimeMs, maxOutputTokens));
  }

  createEditor(runAs?: string): Editor {
    refuseOtherUser(runAs);
    const { files } = this.sandbox;
    return {
      createFile: async ({ path, diff }) => {
        if (await files.exists(this.#inside(path))) throw new Error(`${path} exists already`);
        await files.write(this.#inside(path), applyDiff("", diff, "create"));
        return {};
      },
      updateFile: async ({ path, diff, moveTo }) => {
        const [from, to] = [this.#inside(path), this.#inside(moveTo ?? path)];
        const mode = from === to ? undefined : (await files.stat(from)).mode;
        await files.write(to, applyDiff(await files.read(from), diff), { mode });
        if (from !== to) await files.remove(from);
        return {};
      },
      deleteFile: async ({ path }) => {
        if (await this.directoryExists(path)) throw new Error(`${path} is a folder`);
        await files.remove(this.#inside(path));
        return {};
      },
    };
  }

  async readFile({ path, runAs, maxBytes }: agents.ReadFileArgs): Promise<Uint8Array> {
    refuseOtherUser(runAs);
    try {
      return (await this.sandbox.files.readBytes(this.#inside(path))).subarray(0, maxBytes);
    } catch (error) {
      const isMissing = error instanceof CorralError && error.code === "ENOENT";
      throw isMissing ? new agents.SandboxWorkspaceReadNotFoundError(error.message, { path }) : error;
    }
  }

  async viewImage({ path, runAs }: agents.ViewImageArgs): Promise<ToolOutputImage> {
    refuseOtherUser(runAs);
    const bytes = await this.sandbox.files.readBytes(this.#inside(path), { maxSize: shared.MAX_VIEW_IMAGE_BYTES });
    return shared.imageOutputFromBytes(path, new Uint8Array(bytes));
  }

  async listDir({ path, runAs }: agents.ListDirectoryArgs): Promise<agents.SandboxDirectoryEntry[]> {
    refuseOtherUser(runAs);
    const types = { file: "file", folder: "dir", link: "other", other: "other" } as const;
    const { root } = this.state.manifest;
    const inner = posix.relative(root, posix.resolve(root, path));
    const folder = inner.startsWith("..") ? path : inner;
    const entries = await this.sandbox.files.list(this.#inside(path));
    return entries.map(({ path: name, kind }) => ({ name, path: posix.join(folder, name), type: types[kind] }));
  }

  pathExists(path: string): Promise<boolean> {
    return this.sandbox.files.exists(this.#inside(path));
  }

  async directoryExists(path: string): Promise<boolean> {
    return (await this.pathExists(path)) && (await this.sandbox.files.stat(this.#inside(path))).kind === "folder";
  }

  async #make(path: string, entry: agents.Entry): Promise<void> {
    const { files } = this.sandbox;
    const mode = modeOf(entry);
    if (entry.group) throw unsupported("an entry's group");
    if (entry.type === "file") return files.write(path, entry.content, { mode });
    if (entry.type === "dir") {
      await files.mkdir(path);
      for (const [name, child] of Object.entries(entry.children ?? {})) await this.#make(posix.join(path, name), child);
    } else if (entry.type === "local_file" || entry.type === "local_dir") {
      const source = resolve(entry.src);
      if (!shared.isHostPathWithinRoot(process.cwd(), source)) throw unsupported(`a source outside ${process.cwd()}`);
      await files.copyIn(entry.type === "local_dir" ? `${source}/.` : source, path);
    } else if (entry.type === "git_repo" && !entry.subpath) {
      const url = /^\w+:\/\//.test(entry.repo) ? entry.repo : `https://${entry.host ?? "github.com"}/${entry.repo}.git`;
      const script = 'git init -q "$1" && cd "$1" && git fetch -q --depth=1 -- "$2" "$3" && git checkout -q FETCH_HEAD';
      (await this.sandbox.exec(["sh", "-c", script, "sh", path, url, entry.ref ?? "HEAD"])).check();
    } else {
      throw unsupported(entry.type === "git_repo" ? "a repository's subpath" : `${entry.type} entries: use ro or rw`);
    }
    if (mode !== undefined) (await this.sandbox.exec(["chmod", mode.toString(8), path])).check();
  }

  async materializeEntry({ path, entry, runAs }: agents.MaterializeEntryArgs): Promise<void> {
    refuseOtherUser(runAs);
    await this.#make(this.#inside(path), entry);
    const inner = posix.relative(this.folder, this.#inside(path));
    this.state.manifest = shared.mergeManifestEntryDelta(this.state.manifest, inner, entry);
  }

  async applyManifest(manifest: agents.Manifest, runAs?: string): Promise<void> {
    refuseOtherUser(runAs);
    if (manifest.users.length + manifest.groups.length > 0) throw unsupported("a manifest's users and groups");
    if (manifest.extraPathGrants.length > 0) throw unsupported("extraPathGrants: use ro or rw");
    for (const [path, entry] of Object.entries(manifest.validatedEntries())) await this.#make(this.#inside(path), entry);
    this.state.environment = { ...this.state.environment, ...(await manifest.resolveEnvironment()) };
    this.state.manifest = shared.mergeManifestDelta(this.state.manifest, manifest);
  }

  async resolveExposedPort(port: number): Promise<agents.ExposedPortEndpoint> {
    const known = agents.getRecordedExposedPortEndpoint(this.state, port);
    if (known) return known;
    const endpoint = { host: "127.0.0.1", port: await this.sandbox.publish(port), tls: false };
    return agents.recordExposedPortEndpoint(this.state, endpoint, port);
  }

  close(): Promise<void> {
    return this.sandbox.close();
  }
}

/** Each session starts in an empty folder, unless `workspace` says otherwise, and ends with its run. */
export class CorralSandboxClient implements agents.SandboxClient {
  readonly backendId = "corral";
  readonly #sessions = new Map<unknown, CorralSandboxSession>();
  readonly #options: SandboxOptions;

  constructor(options: SandboxOptions = {}) {
    this.#options = options;
  }

  async create(
    args?: agents.SandboxClientCreateArgs | agents.Manifest,
    manifestOptions?: agents.SandboxClientOptions,
  ): Promise<CorralSandboxSession> {
    const { manifest, options, snapshot } = agents.normalizeSandboxClientCreateArgs(args, manifestOptions);
    if (snapshot && snapshot.type !== "noop") throw unsupported("this kind of snapshot: use Sandbox.snapshot()");
    const sandbox = await Sandbox.create({ workspace: "scratch", ...this.#options, ...options });
    try {
      const session = await CorralSandboxSession.on(sandbox, manifest);
      for (const [id, earlier] of this.#sessions) if (!earlier.sandbox.isRunning) this.#sessions.delete(id);
      this.#sessions.set(sandbox.id, session);
      return session;
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  // With these a run that waits for an approval keeps its sandbox.
  async serializeSessionState(state: agents.SandboxSessionState): Promise<Record<string, unknown>> {
    return { sandbox: state.sandbox };
  }

  async deserializeSessionState(state: Record<string, unknown>): Promise<agents.SandboxSessionState> {
    return (await this.resume(state)).state;
  }

  async resume(state: Record<string, unknown>): Promise<CorralSandboxSession> {
    const session = this.#sessions.get(state.sandbox);
    if (!session?.sandbox.isRunning) throw unsupported("resuming a session that has ended, or is another client's");
    return session;
  }
}
