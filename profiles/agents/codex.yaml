# Codex
api_hosts: [api.openai.com, chatgpt.com]
login_hosts: [auth.openai.com]
# For tips and news of updates.
background_hosts: [raw.githubusercontent.com, api.github.com, registry.npmjs.org, ab.chatgpt.com]
keys: [CODEX_API_KEY, {name: OPENAI_API_KEY, stored: {.codex/auth.json: OPENAI_API_KEY}}]
login:
  file: .codex/auth.json
  token_url: https://auth.openai.com/oauth/token
  client_id: app_EMoamEEZ73f0CkXaXp7hrann
  access_token: tokens.access_token
  refresh_token: tokens.refresh_token
  id_token: tokens.id_token
  refreshed_at: last_refresh
  keep: [auth_mode, tokens.account_id]
# Its daemon copies 400 MB into the home, and its analytics are on another host. Its own sandbox
# needs user namespaces; -c comes before every file, and does not clash with the user's flags.
arguments: [--no-daemon, -c, analytics.enabled=false, -c, 'sandbox_mode="danger-full-access"']
skip_permissions: [--dangerously-bypass-approvals-and-sandbox, --yolo]
moved_by: {CODEX_HOME: {.codex: .}}
settings: [.codex/config.toml, .codex/*.config.toml, .codex/.env]
drop:
  .codex/config.toml: ["projects.{others}", cli_auth_credentials_store, default_permissions,
                       permissions]
  # The company's proxy is out of reach inside.
  .codex/.env: [HTTPS_PROXY, HTTP_PROXY, ALL_PROXY, https_proxy, http_proxy, all_proxy]
home_files:
  # For a Codex that is started from a shell inside.
  .codex/config.toml: |
    sandbox_mode = "danger-full-access"
    check_for_update_on_startup = false
with_key:
  # On a terminal it takes a key only from here.
  .codex/auth.json: |
    {"auth_mode": "apikey", "OPENAI_API_KEY": "{key}"}
instructions: [.codex/AGENTS.md, .codex/AGENTS.override.md]
setup: [.codex/*.md, .codex/rules/*, .codex/skills/*, .codex/prompts/*, .codex/agents/*,
        .codex/hooks.json, .codex/hooks, .codex/plugins/cache, .agents/skills/*]
project_settings: [.codex/config.toml, .codex/hooks.json]
fields:
  text: ["**.model", "**.instructions", "**.developer_instructions", "**.compact_prompt",
         "**.description", "**.env_key", "**.env_key_instructions", "**.env_http_headers", projects,
         hooks.state, "hooks.*.matcher", "hooks.*.hooks.statusMessage", tui, notice,
         shell_environment_policy]
  credentials: ["**.experimental_bearer_token"]
  variables: [shell_environment_policy.set]
  headers: ["**.http_headers", "otel.*.*.headers"]
  commands: [notify, "hooks.*.hooks.command"]
  files: ["**.model_instructions_file", "**.experimental_instructions_file",
          "**.experimental_compact_prompt_file", "**.model_catalog_json", "agents.*.config_file",
          "marketplaces.*.source"]
  workspaces: [sandbox_workspace_write.writable_roots]
  servers: ["mcp_servers.*"]
file_flags: [--output-schema, --image, -i]
