// Sandboxes from a program. It needs the corral program, and speaks to `corral serve --stdio`.

export { Client, CorralError, type Json } from "./client.js";
export { Files, type FileInfo } from "./files.js";
export { CommandError, Process, Result, type Chunk, type Signal } from "./process.js";
export { Sandbox, Snapshot } from "./sandbox.js";
export type { Command, ExecOptions, SandboxOptions, SpawnOptions } from "./sandbox.js";
