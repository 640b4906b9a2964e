import { isAbsolute } from "node:path";
import { asBytes, CorralError, type Client, type Content, type Json } from "./client.js";

export interface FileInfo {
  /** From stat(), absolute and without links; from list(), the name. */
  path: string;
  kind: "file" | "folder" | "link" | "other";
  size: number;
  mode: number;
  /** In seconds since 1970. */
  modified: number;
}

/** With the sandbox's own rights. A failure's `code` is an errno, such as ENOENT. */
export class Files {
  readonly #client: Client;
  readonly #sandbox: string;

  constructor(client: Client, sandbox: string) {
    this.#client = client;
    this.#sandbox = sandbox;
  }

  #call(operation: string, path: string, params: Json = {}): Promise<Json> {
    return this.#client.call(`file.${operation}`, { sandbox: this.#sandbox, path, ...params });
  }

  async read(path: string, options?: { maxSize?: number }): Promise<string> {
    return (await this.readBytes(path, options)).toString();
  }

  /** A file over `maxSize`, by default 1 GB, fails with EFBIG. */
  async readBytes(path: string, { maxSize }: { maxSize?: number } = {}): Promise<Buffer> {
    const pieces: Buffer[] = [];
    const params = { sandbox: this.#sandbox, path, max_output: maxSize };
    await this.#client.start("file.read", params, undefined, (_method, _params, data) => pieces.push(data)).answer;
    return Buffer.concat(pieces);
  }

  /** Makes the folders on the way. */
  async write(path: string, content: Content, { mode }: { mode?: number } = {}): Promise<void> {
    await this.#client.session("file.write", { sandbox: this.#sandbox, path, mode }, asBytes(content)).answer;
  }

  async stat(path: string): Promise<FileInfo> {
    return (await this.#call("stat", path)) as FileInfo;
  }

  async exists(path: string): Promise<boolean> {
    try {
      return Boolean(await this.stat(path));
    } catch (error) {
      if (error instanceof CorralError && ["ENOENT", "ENOTDIR"].includes(error.code)) return false;
      throw error;
    }
  }

  async list(path = "."): Promise<FileInfo[]> {
    return (await this.#call("list", path)).entries;
  }

  async mkdir(path: string): Promise<void> {
    await this.#call("mkdir", path);
  }

  /** With all under it. */
  async remove(path: string): Promise<void> {
    await this.#call("remove", path);
  }

  /** As `corral cp`, on the machine where corral runs. */
  async copyIn(hostPath: string, path: string): Promise<void> {
    await this.#call("copy", path, { host_path: this.#onHost(hostPath) });
  }

  async copyOut(path: string, hostPath: string): Promise<void> {
    await this.#call("copy", path, { host_path: this.#onHost(hostPath), out: true });
  }

  #onHost(path: string): string {
    return this.#client.isLocal && !isAbsolute(path) ? `${process.cwd()}/${path}` : path;
  }
}
