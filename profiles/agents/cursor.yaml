# Cursor's command-line agent. It trades its key for a token and speaks HTTP/2, so the gateway cannot
# add a credential for it: log in from inside.
program: cursor-agent
api_hosts: ["*.cursor.sh"]
skip_permissions: [--force, -f, --yolo]
settings: [.cursor/cli-config.json, .cursor/mcp.json]
setup: [.local/share/cursor-agent/versions, .cursor/commands/*, .cursor/skills/*, .cursor/agents/*,
        .cursor/rules/*, .agents/skills/*]
