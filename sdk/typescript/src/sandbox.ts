import { resolve } from "node:path";
import { asBytes, Client, type Content, type Json } from "./client.js";
import { Files } from "./files.js";
import { policyFlags, type PolicyOptions } from "./flags.js";
import { MAX_OUTPUT, Process, Result, type Chunk } from "./process.js";

export interface SandboxOptions extends PolicyOptions {
  /**
   * "review" stages changes to the project around `folder`, "scratch" starts in an empty folder, and
   * "live" leaves it to the policy.
   */
  workspace?: "review" | "scratch" | "live";
  folder?: string;
  /** It outlives close() and this process. */
  keep?: boolean;
  snapshot?: string;
  client?: Client;
}

/** A script for /bin/sh, or a program and its arguments. */
export type Command = string | readonly string[];

interface CommandOptions {
  cwd?: string;
  env?: Record<string, string>;
  /** In seconds. */
  timeout?: number;
}

export interface ExecOptions extends CommandOptions {
  stdin?: Content;
  /** For each stream, in bytes. */
  maxOutput?: number;
  /** Kills the command. */
  signal?: AbortSignal;
}

export interface SpawnOptions extends CommandOptions {
  pty?: { rows: number; columns: number };
}

/** close() ends it and drops its staged changes, unless it is kept. */
export class Sandbox {
  /** For `corral exec`, `log`, `diff` and the rest. */
  readonly id: string;
  readonly project: string;
  readonly files: Files;
  readonly #client: Client;
  readonly #options: SandboxOptions;
  readonly #watchers: ((event: Json) => void)[] = [];
  #hasEnded = false;
  #closing?: Promise<unknown>;

  private constructor(client: Client, about: Json, options: SandboxOptions) {
    this.id = about.sandbox;
    this.project = about.project;
    this.files = new Files(client, this.id);
    this.#client = client;
    this.#options = options;
    client.listeners.set(this.id, (method, params) => {
      if (method === "ended") this.#hasEnded = true;
      else for (const watcher of this.#watchers) queueMicrotask(() => watcher(params.event));
    });
    if (about.messages) process.stderr.write(about.messages);
  }

  static async create(options: SandboxOptions = {}): Promise<Sandbox> {
    const { workspace = "live", snapshot, keep, client = Client.shared() } = options;
    const folder = client.isLocal ? resolve(options.folder ?? ".") : options.folder;
    const flags = policyFlags(options);
    if (snapshot) flags.push(`--from=${snapshot}`);
    else if (workspace !== "live") flags.push(`--${workspace}`);
    return new Sandbox(client, await client.call("sandbox.create", { flags, folder, keep }), { ...options, folder });
  }

  /** To a live one, by its id or name. close() leaves it running. */
  static async connect(sandbox: string, options: { client?: Client } = {}): Promise<Sandbox> {
    const client = options.client ?? Client.shared();
    return new Sandbox(client, await client.call("sandbox.connect", { sandbox }), options);
  }

  get isRunning(): boolean {
    return !this.#hasEnded && !this.#closing && this.#client.isOpen;
  }

  #call(method: string, params: Json = {}): Promise<Json> {
    return this.#client.call(method, { sandbox: this.id, ...params });
  }

  #params(command: Command | undefined, { cwd, env, timeout }: CommandOptions): Json {
    return { sandbox: this.id, command, cwd, env, timeout_ms: timeout && Math.round(timeout * 1000) };
  }

  /** It throws for no status: use check(). */
  async exec(command: Command, options: ExecOptions = {}): Promise<Result> {
    const { stdin = "", maxOutput = MAX_OUTPUT, signal } = options;
    signal?.throwIfAborted();
    const chunks: Chunk[] = [];
    const params = { ...this.#params(command, options), max_output: maxOutput };
    const { request, answer } = this.#client.session("exec", params, asBytes(stdin), (_method, { stream }, data) =>
      chunks.push({ stream, data }),
    );
    const kill = (): void => this.#client.notify("signal", { request, signal: "SIGKILL" });
    signal?.addEventListener("abort", kill);
    const ended = await answer.finally(() => signal?.removeEventListener("abort", kill));
    signal?.throwIfAborted();
    return new Result(ended, chunks);
  }

  /** On a terminal, no command means a shell. */
  spawn(command?: Command, options: SpawnOptions = {}): Promise<Process> {
    return Process.start(this.#client, { ...this.#params(command, options), pty: options.pty });
  }

  async allow(rule: string, options: { private?: boolean } = {}): Promise<void> {
    await this.#call("sandbox.allow", { rule, ...options });
  }

  async grant(path: string, options: { writable?: boolean } = {}): Promise<void> {
    await this.#call("sandbox.grant", { path, ...options });
  }

  /** Gives the port on the loopback of the machine where corral runs. */
  async publish(port: number, hostPort = 0): Promise<number> {
    return (await this.#call("sandbox.publish", { port, host_port: hostPort })).host_port;
  }

  /** What it has reached and been denied so far, as in `corral log --json`. */
  async events(): Promise<Json[]> {
    return (await this.#call("sandbox.events")).events;
  }

  async watch(watcher: (event: Json) => void): Promise<void> {
    this.#watchers.push(watcher);
    await this.#call("sandbox.events", { watch: true });
  }

  /** What apply() would do, as a patch. */
  async diff(paths?: string[]): Promise<string> {
    const answer = await this.#call("sandbox.diff", { paths });
    if (answer.patch_bytes) throw new TypeError("the patch is not UTF-8: use diffBytes()");
    return answer.patch;
  }

  async diffBytes(paths?: string[]): Promise<Uint8Array> {
    const answer = await this.#call("sandbox.diff", { paths });
    return answer.patch_bytes ? Buffer.from(answer.patch_bytes, "base64") : Buffer.from(answer.patch);
  }

  /** The same, as `corral diff --json` gives it. */
  changes(paths?: string[]): Promise<Json> {
    return this.#call("sandbox.diff", { paths, json: true });
  }

  /** Stops it and applies its changes. Gives what corral said, such as which files it held. */
  async apply(paths?: string[], options: { overwrite?: boolean } = {}): Promise<string> {
    return (await this.#call("sandbox.apply", { paths, ...options })).messages;
  }

  /** Stops it and drops its changes, or those to `paths`. */
  async discard(paths?: string[]): Promise<void> {
    await this.#call("sandbox.discard", { paths });
  }

  /** Its forks have this sandbox's options. It lasts until it is removed. */
  async snapshot(): Promise<Snapshot> {
    return new Snapshot((await this.#call("snapshot.create")).snapshot, this.#options);
  }

  /** Ends it, and leaves its changes pending, for `corral diff`. Gives its outcome. */
  stop(): Promise<Json> {
    return this.#call("sandbox.stop");
  }

  async close(): Promise<void> {
    this.#client.listeners.delete(this.id);
    await (this.#closing ??= this.#client.isOpen ? this.#call("sandbox.close") : Promise.resolve());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

export class Snapshot {
  readonly #options: SandboxOptions;

  /** `options` are for each fork. */
  constructor(
    readonly id: string,
    options: SandboxOptions = {},
  ) {
    this.#options = { ...options, name: undefined, keep: false, snapshot: id };
  }

  /** `options` replace those that the snapshot has. */
  fork(options: SandboxOptions = {}): Promise<Sandbox> {
    return Sandbox.create({ ...this.#options, ...options });
  }

  /** Its forks keep working. */
  async remove(): Promise<void> {
    await (this.#options.client ?? Client.shared()).call("snapshot.remove", { snapshot: this.id });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.remove();
  }
}
