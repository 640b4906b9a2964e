# GitHub Copilot CLI
api_hosts:
  - "*.githubcopilot.com"
  # Only who the user is and what they may use: the same token may be able to push code.
  # And its own releases, which it lists at each start, even with updates off.
  - host: api.github.com
    methods: [GET]
    paths: [/user, "/copilot_internal/**", /repos/github/copilot-cli/releases]
keys: [COPILOT_GITHUB_TOKEN]
pass: [COPILOT_MODEL, COPILOT_CUSTOM_INSTRUCTIONS_DIRS, COPILOT_SKILLS_DIRS]
set: {COPILOT_AUTO_UPDATE: "false"}
skip_permissions: [--allow-all, --yolo]
moved_by: {COPILOT_HOME: {.copilot: .}}
settings: [.copilot/settings.json, .copilot/mcp-config.json, .copilot/lsp-config.json]
# Its own sandbox needs user namespaces. Older versions lack --no-sandbox, so that is not passed.
home_files:
  .copilot/settings.json: |
    {"sandbox": {"enabled": false}}
instructions: .copilot/copilot-instructions.md
setup: [.copilot/agents/*, .copilot/skills/*, .copilot/instructions/*, .copilot/hooks/*,
        .copilot/installed-plugins, .agents/skills/*]
project_settings: [.github/copilot/settings.json, .github/copilot/settings.local.json, .mcp.json]
fields:
  text: [model, companyAnnouncements, deniedUrls, trustedFolders, "hooks.*.prompt"]
  variables: ["hooks.*.env"]
  headers: ["hooks.*.headers"]
  commands: ["hooks.*.bash", "hooks.*.command", statusLine.command]
  files: [skillDirectories]
  urls: ["hooks.*.url"]
  servers: ["mcpServers.*", "lspServers.*"]
file_flags: [--additional-mcp-config, --plugin-dir, --attachment]
file_variables: [COPILOT_CUSTOM_INSTRUCTIONS_DIRS, COPILOT_SKILLS_DIRS]
