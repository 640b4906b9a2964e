// The connection to `corral serve --stdio`.

import { spawn, type ChildProcess } from "node:child_process";
import type { Socket } from "node:net";

const PROTOCOL_VERSION = 1;
const PIECE_BYTES = 256 << 10;
const PIECES_UNDER_WAY = 8;
const LONGEST_LINE = 16 << 20;
const NO_BYTES = Buffer.alloc(0);

export type Json = Record<string, any>;
export type Content = string | Uint8Array;
export type Listener = (method: string, params: Json, data: Buffer) => void;

export interface Call {
  request: number;
  answer: Promise<Json>;
}

/** corral refused or failed. `code` names the cause; for a file it is an errno, such as ENOENT. */
export class CorralError extends Error {
  override name = "CorralError";

  constructor(
    message: string,
    readonly code: string,
    readonly fixes: { label: string; action: string }[] = [],
  ) {
    super([message, ...fixes.map((fix) => `  ${fix.label}: ${fix.action}`)].join("\n"));
  }
}

export function corralProgram(): string {
  return process.env.CORRAL_PROGRAM || "corral";
}

export function asBytes(content: Content): Uint8Array {
  return typeof content === "string" ? Buffer.from(content) : content;
}

// corral cannot read a line with half a surrogate pair, and would answer it with no id.
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? Buffer.from(value).toString() : value;
}

/**
 * Closing the client, or the end of this process, ends its sandboxes but for those made with `keep`.
 * It keeps this process alive only while a call waits for its answer.
 */
export class Client {
  static #shared?: { client: Client; variables: string };

  readonly isLocal: boolean;
  /** By a request's id, or a sandbox's. */
  readonly listeners = new Map<number | string, Listener>();
  readonly #child: ChildProcess;
  readonly #exit: Promise<void>;
  readonly #waiting = new Map<number, { resolve(answer: Json): void; reject(error: Error): void }>();
  #lastId = 0;
  #failure?: CorralError;
  #isClosing = false;
  #pieces: Buffer[] = [];
  #head?: Json; // a message whose bytes have not all come
  #missing = 0;

  /**
   * `command` is any that leads to `corral serve --stdio`, as through ssh or kubectl exec. By default
   * it is the corral that CORRAL_PROGRAM names, or the one on PATH.
   */
  constructor(command?: readonly string[]) {
    this.isLocal = command === undefined;
    const [program, ...words] = command ?? [corralProgram(), "serve", "--stdio"];
    // Ctrl-C is this program's to handle. ssh needs the terminal to ask for a password.
    this.#child = spawn(program, words, { stdio: ["pipe", "pipe", "inherit"], detached: this.isLocal });
    this.#child.stdin!.on("error", () => {}); // the exit says why
    this.#child.stdout!.on("data", (bytes: Buffer) => this.#read(bytes));
    this.#child.on("error", (error) =>
      this.#fail(
        new CorralError(`cannot run ${program}: ${error.message}`, "connection", [
          { label: "install corral, or name it", action: "CORRAL_PROGRAM=/path/to/corral" },
        ]),
      ),
    );
    this.#exit = new Promise((resolve) => this.#child.on("close", () => resolve()));
    void this.#exit.then(() => this.#fail(new CorralError("the connection to corral has closed", "connection")));
    this.call("initialize", { version: PROTOCOL_VERSION, raw_bytes: true }).catch((error) => this.#fail(error));
  }

  /** Sandboxes get their variables from the server, so new variables need a new one. */
  static shared(): Client {
    const variables = JSON.stringify(process.env);
    if (!Client.#shared?.client.isOpen || Client.#shared.variables !== variables) {
      Client.#shared = { client: new Client(), variables };
    }
    return Client.#shared.client;
  }

  get isOpen(): boolean {
    return this.#failure === undefined && !this.#isClosing;
  }

  /** Resolves once its sandboxes have ended. */
  close(): Promise<void> {
    this.#isClosing = true;
    this.#holdProcess();
    this.#child.stdin!.end();
    return this.#exit;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** The user's live runs, as `corral ps --json` gives them. */
  async sandboxes(): Promise<Json[]> {
    return (await this.call("sandbox.list", {})).sandboxes;
  }

  /** As `corral snapshot --list --json` gives them. */
  async snapshots(): Promise<Json[]> {
    return (await this.call("snapshot.list", {})).snapshots;
  }

  /** Any method of the protocol. */
  async call(method: string, params: Json, data?: Uint8Array): Promise<Json> {
    return this.start(method, params, data).answer;
  }

  notify(method: string, params: Json): void {
    this.#send({ method, params }, NO_BYTES);
  }

  start(method: string, params: Json, data: Uint8Array = NO_BYTES, listener?: Listener): Call {
    if (this.#failure) throw this.#failure;
    const request = ++this.#lastId;
    this.#send({ id: request, method, params: { ...params, bytes: data.length || undefined } }, data);
    if (listener) this.listeners.set(request, listener);
    const answer = new Promise<Json>((resolve, reject) => this.#waiting.set(request, { resolve, reject }));
    this.#holdProcess();
    return { request, answer };
  }

  /** A call that reads `data` as its standard input. */
  session(method: string, params: Json, data: Uint8Array = NO_BYTES, listener?: Listener): Call {
    if (data.length <= PIECE_BYTES) return this.start(method, params, data, listener);
    const call = this.start(method, { ...params, stdin: true }, NO_BYTES, listener);
    this.feed(call.request, data).then(
      () => this.notify("input", { request: call.request, close: true }),
      () => {}, // it has ended, and its own answer says how
    );
    return call;
  }

  async feed(request: number, data: Uint8Array): Promise<void> {
    const underWay: Promise<Json>[] = [];
    for (let start = 0; start < data.length; start += PIECE_BYTES) {
      const taken = this.call("input", { request }, data.subarray(start, start + PIECE_BYTES));
      taken.catch(() => {}); // the first failure is the one that is thrown
      if (underWay.push(taken) === PIECES_UNDER_WAY) await underWay.shift();
    }
    await Promise.all(underWay);
  }

  #send(message: Json, data: Uint8Array): void {
    const line = Buffer.from(JSON.stringify({ jsonrpc: "2.0", ...message }, wellFormed) + "\n");
    if (line.length > LONGEST_LINE) throw new CorralError("the request is longer than 16 MB", "usage");
    this.#child.stdin!.write(line);
    if (data.length > 0) this.#child.stdin!.write(data);
  }

  #holdProcess(): void {
    const how = this.#waiting.size > 0 || this.#isClosing ? "ref" : "unref";
    for (const handle of [this.#child, this.#child.stdin as Socket, this.#child.stdout as Socket]) handle[how]?.();
  }

  #read(bytes: Buffer): void {
    while (bytes.length > 0 && !this.#failure) {
      const end = this.#head ? this.#missing : bytes.indexOf(10) + 1 || Infinity;
      this.#pieces.push(bytes.subarray(0, end));
      if (end > bytes.length) {
        if (this.#head) this.#missing -= bytes.length;
        return;
      }
      bytes = bytes.subarray(end);
      const whole = this.#pieces.length === 1 ? this.#pieces[0] : Buffer.concat(this.#pieces);
      const head = this.#head;
      this.#pieces = [];
      this.#head = undefined;
      if (head) this.#take(head, whole);
      else this.#takeLine(whole.toString());
    }
  }

  #takeLine(line: string): void {
    let message: Json;
    try {
      message = JSON.parse(line);
      this.#missing = message.params?.bytes ?? 0;
    } catch {
      const shown = JSON.stringify(line.slice(0, 200));
      return this.#fail(new CorralError(`the connection to corral has failed, after the line ${shown}`, "connection"));
    }
    if (this.#missing > 0) this.#head = message;
    else this.#take(message, NO_BYTES);
  }

  #take({ id, method, params, result, error }: Json, data: Buffer): void {
    if (method) return this.listeners.get(params.request ?? params.sandbox)?.(method, params, data);
    const waiting = this.#waiting.get(id);
    this.#waiting.delete(id);
    this.listeners.delete(id);
    this.#holdProcess();
    if (error) waiting?.reject(new CorralError(error.message, error.data.errno ?? error.data.code, error.data.fixes));
    else waiting?.resolve(result);
  }

  #fail(error: CorralError): void {
    this.#failure ??= error;
    for (const waiting of this.#waiting.values()) waiting.reject(this.#failure);
    this.#waiting.clear();
    this.#child.stdin!.end();
    this.#holdProcess();
  }
}
