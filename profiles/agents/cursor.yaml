# Cursor's command-line agent. It trades its key for a token and speaks HTTP/2, so the gateway cannot
# add a credential for it: log in from inside.
program: cursor-agent
api_hosts: ["*.cursor.sh"]
# On a Mac it would keep the token in the keychain, which is closed.
set: {AGENT_CLI_CREDENTIAL_STORE: file}
skip_permissions: [--force, -f, --yolo]
settings: [.cursor/cli-config.json, .cursor/mcp.json, .cursor/hooks.json]
home_files:
  # Its own sandbox cannot start within this one.
  .cursor/cli-config.json: |
    {"version": 1, "sandbox": {"mode": "disabled"}}
setup: [.local/share/cursor-agent/versions, .cursor/commands/*, .cursor/skills/*, .cursor/agents/*,
        .cursor/rules/*, .cursor/hooks, .agents/skills/*]
inherited: [AGENTS.md, CLAUDE.md, .cursor/rules]
project_settings: [.cursor/mcp.json, .cursor/hooks.json]
fields:
  text: [model, permissions.deny, "hooks.*.prompt", "hooks.*.matcher"]
  commands: ["hooks.*.command", statusLine.command]
  servers: ["mcpServers.*"]
