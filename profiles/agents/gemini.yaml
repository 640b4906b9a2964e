# Gemini CLI
api_hosts: [generativelanguage.googleapis.com]
keys: [{name: GEMINI_API_KEY, stored: {.gemini/.env: GEMINI_API_KEY}}]
pass: [GEMINI_MODEL, GEMINI_SYSTEM_MD, GEMINI_CLI_TRUST_WORKSPACE]
# Its own sandbox needs Docker or Seatbelt.
set: {GEMINI_SANDBOX: "false"}
skip_permissions: [--yolo, -y, --approval-mode]
moved_by: {GEMINI_CLI_HOME: {.gemini: .gemini}}
settings: [.gemini/settings.json, .gemini/trustedFolders.json, .gemini/keybindings.json,
           .gemini/trusted_hooks.json]
home_files:
  .gemini/settings.json: |
    {"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
     "security": {"toolSandboxing": false},
     "privacy": {"usageStatisticsEnabled": false}}
with_key:
  .gemini/settings.json: |
    {"security": {"auth": {"selectedType": "gemini-api-key"}}}
instructions: .gemini/GEMINI.md
setup: [.gemini/*.md, .gemini/commands/*, .gemini/skills/*, .gemini/agents/*, .gemini/extensions/*,
        .gemini/policies/*, .gemini/hooks, .agents/skills/*]
project_settings: .gemini/settings.json
fields:
  text: [model, prompt, description, rule, tools.exclude, "hooks.*.matcher",
         "hooks.*.hooks.description", security.environmentVariableRedaction]
  variables: ["hooks.*.hooks.env"]
  commands: ["hooks.*.hooks.command", tools.discoveryCommand, tools.callCommand, mcp.serverCommand]
  files: [policyPaths, adminPolicyPaths, context.fileName, contextFileName, ui.theme,
          context.fileFiltering.customIgnoreFilePaths]
  workspaces: [context.includeDirectories]
  servers: ["mcpServers.*"]
file_flags: [--policy, --admin-policy]
file_variables: [GEMINI_SYSTEM_MD]
