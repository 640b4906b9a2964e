// For deepagents: createDeepAgent({ backend: await CorralSandbox.create() })

import { BaseSandbox } from "deepagents";
import type { ExecuteResponse, FileDownloadResponse, FileOperationError, FileUploadResponse } from "deepagents";
import { CorralError, Sandbox, type SandboxOptions } from "./index.js";

export interface CorralSandboxOptions extends SandboxOptions {
  initialFiles?: Record<string, string | Uint8Array>;
  /** In seconds, for each command. Default: 300. */
  commandTimeout?: number;
}

const FILE_ERRORS: Record<string, FileOperationError> = {
  ENOENT: "file_not_found",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  EROFS: "permission_denied",
  EISDIR: "is_directory",
  ENOTDIR: "invalid_path",
  ENAMETOOLONG: "invalid_path",
  ELOOP: "invalid_path",
  EINVAL: "invalid_path",
  params: "invalid_path",
};

function fileError(error: unknown): FileOperationError {
  if (error instanceof CorralError && error.code in FILE_ERRORS) return FILE_ERRORS[error.code];
  throw error;
}

/** It starts in an empty folder, unless `workspace` says otherwise. */
export class CorralSandbox extends BaseSandbox {
  readonly #options: CorralSandboxOptions;
  #sandbox?: Sandbox;

  /** Takes a sandbox that has started, such as a fork, or the options for initialize(). */
  constructor(from: Sandbox | CorralSandboxOptions = {}) {
    super();
    this.#sandbox = from instanceof Sandbox ? from : undefined;
    this.#options = from instanceof Sandbox ? {} : from;
  }

  static async create(options?: CorralSandboxOptions): Promise<CorralSandbox> {
    const made = new CorralSandbox(options);
    await made.initialize();
    return made;
  }

  async initialize(): Promise<void> {
    this.#sandbox ??= await Sandbox.create({ workspace: "scratch", ...this.#options });
    for (const [path, content] of Object.entries(this.#options.initialFiles ?? {})) {
      await this.#sandbox.files.write(path, content);
    }
  }

  /** For diff(), apply() and snapshot(). */
  get sandbox(): Sandbox {
    if (!this.#sandbox) throw new CorralError("the sandbox has not started: call initialize()", "usage");
    return this.#sandbox;
  }

  get id(): string {
    return this.#sandbox?.id ?? "corral";
  }

  get isRunning(): boolean {
    return this.#sandbox?.isRunning ?? false;
  }

  async execute(command: string): Promise<ExecuteResponse> {
    const timeout = this.#options.commandTimeout ?? 300;
    const result = await this.sandbox.exec(command, { timeout });
    const note = result.timedOut ? `\ncorral: the command was killed after ${timeout} s\n` : "";
    return { output: result.bytes().toString() + note, exitCode: result.exitStatus, truncated: result.truncated };
  }

  async uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
    const answers: FileUploadResponse[] = [];
    for (const [path, content] of files) {
      answers.push({ path, error: await this.sandbox.files.write(path, content).then(() => null, fileError) });
    }
    return answers;
  }

  async downloadFiles(paths: string[]): Promise<FileDownloadResponse[]> {
    const answers: FileDownloadResponse[] = [];
    for (const path of paths) {
      try {
        answers.push({ path, content: new Uint8Array(await this.sandbox.files.readBytes(path)), error: null });
      } catch (error) {
        answers.push({ path, content: null, error: fileError(error) });
      }
    }
    return answers;
  }

  async close(): Promise<void> {
    await this.#sandbox?.close();
  }
}
