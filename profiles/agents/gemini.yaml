# Gemini CLI
api_hosts: [generativelanguage.googleapis.com]
keys: [{name: GEMINI_API_KEY, stored: {.gemini/.env: GEMINI_API_KEY}}]
pass: [GEMINI_MODEL, GEMINI_CLI_TRUST_WORKSPACE]
# Its own sandbox needs Docker or Seatbelt.
set: {GEMINI_SANDBOX: "false"}
skip_permissions: [--yolo, -y, --approval-mode]
moved_by: {GEMINI_CLI_HOME: {.gemini: .gemini}}
settings: [.gemini/settings.json, .gemini/trustedFolders.json]
home_files:
  .gemini/settings.json: |
    {"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
     "privacy": {"usageStatisticsEnabled": false}}
with_key:
  .gemini/settings.json: |
    {"security": {"auth": {"selectedType": "gemini-api-key"}}}
instructions: .gemini/GEMINI.md
setup: [.gemini/commands/*, .gemini/skills/*, .gemini/agents/*, .gemini/extensions/*,
        .gemini/policies/*, .gemini/hooks, .agents/skills/*]
