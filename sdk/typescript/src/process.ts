import { asBytes, CorralError, type Call, type Client, type Content, type Json } from "./client.js";

export const MAX_OUTPUT = 16 << 20;
const WINDOW = 1 << 20;

type Stream = "stdout" | "stderr";
export type Signal = `SIG${"HUP" | "INT" | "QUIT" | "ABRT" | "KILL" | "USR1" | "USR2" | "PIPE" | "ALRM" | "TERM" | "CONT" | "STOP" | "TSTP" | "WINCH"}`;

export interface Chunk {
  stream: Stream;
  data: Buffer;
}

export class Result {
  readonly outcome: "exited" | "killed" | "over-limit";
  /** As a shell gives it; 124 after a timeout. */
  readonly exitStatus: number;
  readonly signal: number | null;
  /** "timeout", or the limit that ended the whole sandbox. */
  readonly limit: string | null;
  readonly seconds: number;
  readonly truncated: boolean;
  /** A background process may write more, and that is dropped. */
  readonly outputLeftOpen: boolean;
  readonly #chunks: Chunk[];

  constructor(answer: Json, chunks: Chunk[], wasCut = false) {
    this.outcome = answer.outcome;
    this.exitStatus = answer.exit_status;
    this.signal = answer.signal;
    this.limit = answer.limit;
    this.seconds = answer.elapsed_ms / 1000;
    this.truncated = wasCut || answer.stdout_truncated || answer.stderr_truncated;
    this.outputLeftOpen = answer.output_left_open;
    this.#chunks = chunks;
  }

  /** Of one stream, or of both in the order in which they came. */
  bytes(stream?: Stream): Buffer {
    return Buffer.concat(this.#chunks.filter((chunk) => !stream || chunk.stream === stream).map((chunk) => chunk.data));
  }

  get stdout(): string {
    return this.bytes("stdout").toString();
  }

  get stderr(): string {
    return this.bytes("stderr").toString();
  }

  get ok(): boolean {
    return this.exitStatus === 0;
  }

  get timedOut(): boolean {
    return this.limit === "timeout";
  }

  /** Throws a CommandError unless the command exited with 0. */
  check(): this {
    if (!this.ok) throw new CommandError(this);
    return this;
  }
}

export class CommandError extends CorralError {
  override name = "CommandError";

  constructor(readonly result: Result) {
    const unlimited = result.signal ? `was killed by signal ${result.signal}` : `exited with ${result.exitStatus}`;
    const how = result.limit ? `reached its limit on ${result.limit}` : unlimited;
    const said = (result.stderr || result.stdout).slice(-2000).trimEnd();
    super(`the command ${how}${said && `:\n${said}`}`, "command");
  }
}

/** A command in the background. It waits whenever 1 MB of its output has not been taken. */
export class Process {
  /** In the sandbox. */
  pid = 0;
  readonly #client: Client;
  readonly #call: Call;
  readonly #chunks: Chunk[] = [];
  #takers: (() => void)[] = [];
  #hasEnded = false;
  #result?: Promise<Result>;

  private constructor(client: Client, params: Json) {
    this.#client = client;
    params = { ...params, stdin: true, started: true, window: WINDOW, max_output: 0 };
    this.#call = client.start("exec", params, undefined, (method, said, data) => {
      if (method === "started") this.pid = said.pid;
      else this.#chunks.push({ stream: said.stream, data });
      this.#wake();
    });
    const end = (): void => {
      this.#hasEnded = true;
      this.#wake();
    };
    this.#call.answer.then(end, end);
  }

  static async start(client: Client, params: Json): Promise<Process> {
    const started = new Process(client, params);
    await started.#news();
    if (started.pid > 0) return started;
    await started.#call.answer;
    throw new CorralError("the sandbox ended", "ended");
  }

  #news(): Promise<void> {
    return new Promise((resolve) => this.#takers.push(resolve));
  }

  #wake(): void {
    for (const taker of this.#takers.splice(0)) taker();
  }

  #tell(method: string, params: Json): void {
    this.#client.notify(method, { request: this.#call.request, ...params });
  }

  /** Its output as it comes, until it ends. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Chunk> {
    while (this.#chunks.length > 0 || !this.#hasEnded) {
      const chunk = this.#chunks.shift();
      if (!chunk) {
        await this.#news();
        continue;
      }
      this.#tell("ack", { count: chunk.data.length });
      yield chunk;
    }
  }

  write(content: Content): Promise<void> {
    return this.#client.feed(this.#call.request, asBytes(content));
  }

  closeInput(): void {
    this.#tell("input", { close: true });
  }

  resize(rows: number, columns: number): void {
    this.#tell("resize", { rows, columns });
  }

  /** Signals its process group. It does nothing once the process has ended. */
  kill(signal: Signal = "SIGKILL"): void {
    this.#tell("signal", { signal });
  }

  /** The result has the output that was not taken before. */
  wait(): Promise<Result> {
    return (this.#result ??= this.#collect());
  }

  async #collect(): Promise<Result> {
    const room = { stdout: MAX_OUTPUT, stderr: MAX_OUTPUT };
    const kept: Chunk[] = [];
    for await (const { stream, data } of this) {
      if (room[stream] > 0) kept.push({ stream, data: data.subarray(0, room[stream]) });
      room[stream] -= data.length;
    }
    return new Result(await this.#call.answer, kept, room.stdout < 0 || room.stderr < 0);
  }

  [Symbol.dispose](): void {
    this.kill();
  }
}
