/** The flags of `corral run` with these names. `flags` takes any other. */
export interface PolicyOptions {
  policy?: string;
  allow?: readonly string[];
  ro?: readonly string[];
  rw?: readonly string[];
  deny?: readonly string[];
  env?: Record<string, string>;
  secrets?: readonly string[];
  memory?: string;
  cpus?: number;
  /** In seconds, for the whole sandbox. */
  timeout?: number;
  sudo?: boolean;
  name?: string;
  flags?: readonly string[];
}

export function policyFlags(options: PolicyOptions): string[] {
  const { policy, memory, cpus, timeout, name, allow, ro, rw, deny, secrets } = options;
  const env = Object.entries(options.env ?? {}).map(([key, value]) => `${key}=${value}`);
  const named = Object.entries({ policy, memory, cpus, timeout, name, allow, ro, rw, deny, env, secret: secrets });
  return [
    "--quiet",
    ...named.flatMap(([flag, values]) => [values ?? []].flat().map((value) => `--${flag}=${value}`)),
    ...(options.sudo ? ["--sudo"] : []),
    ...(options.flags ?? []),
  ];
}
