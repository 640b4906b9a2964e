# GitHub Copilot CLI
api_hosts:
  - "*.githubcopilot.com"
  # Only who the user is and what they may use: the same token may be able to push code.
  - {host: api.github.com, methods: [GET], paths: [/user, "/copilot_internal/**"]}
keys: [COPILOT_GITHUB_TOKEN]
pass: [COPILOT_MODEL]
set: {COPILOT_AUTO_UPDATE: "false"}
skip_permissions: [--allow-all, --yolo]
moved_by: {COPILOT_HOME: {.copilot: .}}
settings: [.copilot/settings.json, .copilot/mcp-config.json]
instructions: .copilot/copilot-instructions.md
setup: [.copilot/agents/*, .copilot/skills/*, .copilot/hooks, .agents/skills/*]
