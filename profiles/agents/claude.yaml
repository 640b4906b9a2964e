# Claude Code
api_hosts: [api.anthropic.com]
login_hosts: [platform.claude.com]
keys:
  - name: ANTHROPIC_API_KEY
    stored: {.claude/settings.json: env.ANTHROPIC_API_KEY, .claude.json: primaryApiKey}
  - {name: ANTHROPIC_AUTH_TOKEN, stored: {.claude/settings.json: env.ANTHROPIC_AUTH_TOKEN}}
  - CLAUDE_CODE_OAUTH_TOKEN
login:
  file: .claude/.credentials.json
  keychain: Claude Code-credentials
  locks: [.claude/.oauth_refresh.lock, .claude.lock]
  token_url: https://platform.claude.com/v1/oauth/token
  client_id: 9d1c250a-e61b-44d9-88ed-5944d1962f5e
  access_token: claudeAiOauth.accessToken
  refresh_token: claudeAiOauth.refreshToken
  expires_at: claudeAiOauth.expiresAt
  scopes: claudeAiOauth.scopes
  keep: [claudeAiOauth.subscriptionType, claudeAiOauth.rateLimitTier]
  variable: CLAUDE_CODE_OAUTH_TOKEN
  refused_urls: [https://api.anthropic.com/api/oauth/claude_cli/create_api_key]
pass: [ANTHROPIC_MODEL, "ANTHROPIC_DEFAULT_*_MODEL", ANTHROPIC_SMALL_FAST_MODEL,
       CLAUDE_CODE_SUBAGENT_MODEL, CLAUDE_CODE_EFFORT_LEVEL, CLAUDE_CODE_MAX_OUTPUT_TOKENS,
       "CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_EXPERIMENTAL_*", CLAUDE_AUTOCOMPACT_PCT_OVERRIDE,
       MAX_THINKING_TOKENS, MAX_MCP_OUTPUT_TOKENS, MCP_TIMEOUT, MCP_TOOL_TIMEOUT, API_TIMEOUT_MS,
       BASH_DEFAULT_TIMEOUT_MS, BASH_MAX_TIMEOUT_MS, BASH_MAX_OUTPUT_LENGTH, ENABLE_TOOL_SEARCH,
       "DISABLE_PROMPT_CACHING*"]
# Its install is read-only, and it retries each refused telemetry host many times.
set: {DISABLE_AUTOUPDATER: "1", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"}
# Its own sandbox needs user namespaces, and a project's settings can turn it on.
arguments: [--settings, '{"sandbox":{"enabled":false}}']
skip_permissions: --dangerously-skip-permissions
moved_by:
  CLAUDE_CONFIG_DIR: {.claude: ., .claude.json: .claude.json, .claude.lock: .claude.lock}
settings: [.claude/settings.json, .claude.json, .claude/keybindings.json]
drop:
  # The helper's key and the company's proxy are out of reach inside.
  .claude/settings.json: [apiKeyHelper, env.HTTPS_PROXY, env.HTTP_PROXY, env.https_proxy,
                          env.http_proxy, env.NODE_EXTRA_CA_CERTS]
pick:
  # The rest is the state of other projects, and changes at every start.
  .claude.json:
    - theme
    - editorMode
    - autoCompactEnabled
    - bypassPermissionsModeAccepted
    - mcpServers
    - oauthAccount.accountUuid
    - oauthAccount.emailAddress
    - oauthAccount.organizationUuid
    - projects.{project}.hasTrustDialogAccepted
    - projects.{project}.allowedTools
    - projects.{project}.mcpServers
    - projects.{project}.enabledMcpjsonServers
    - projects.{project}.disabledMcpjsonServers
    - projects.{project}.disabledMcpServers
    - projects.{project}.hasClaudeMdExternalIncludesApproved
    - projects.{project}.hasClaudeMdExternalIncludesWarningShown
home_files:
  # It asks about each new key, and knows one by its last 20 characters: here, the placeholder's.
  .claude.json: |
    {"hasCompletedOnboarding": true,
     "customApiKeyResponses": {"approved": ["er-ANTHROPIC_API_KEY"], "rejected": []}}
instructions: .claude/CLAUDE.md
setup: [.claude/*.md, .claude/*.sh, .claude/skills/*, .claude/commands/*, .claude/agents/*,
        .claude/rules/*, .claude/output-styles/*, .claude/themes/*, .claude/workflows/*,
        .claude/hooks, .claude/scripts,
        .claude/plugins/*.json, .claude/plugins/cache, .claude/plugins/marketplaces]
inherited: [CLAUDE.md, CLAUDE.local.md, AGENTS.md, .claude/CLAUDE.md, .claude/AGENTS.md,
            .claude/rules, .mcp.json]
project_settings: [.claude/settings.json, .claude/settings.local.json, .mcp.json]
fields:
  text: [model, permissions.deny, permissions.ask, attribution, companyAnnouncements, autoMode,
         spinnerVerbs, spinnerTipsOverride, bindings, oauthAccount, enabledPlugins, sandbox,
         "hooks.*.matcher", "hooks.*.hooks.prompt", "hooks.*.hooks.if",
         "hooks.*.hooks.statusMessage", "hooks.*.hooks.allowedEnvVars"]
  variables: [env]
  headers: ["hooks.*.hooks.headers"]
  commands: ["hooks.*.hooks.command", "hooks.*.hooks.args", statusLine.command,
             subagentStatusLine.command, fileSuggestion.command]
  files: [autoMemoryDirectory, "extraKnownMarketplaces.*.source.path", "plugins.*.installPath",
          "*.installLocation"]
  workspaces: [permissions.additionalDirectories]
  urls: ["hooks.*.hooks.url"]
  servers: ["**.mcpServers.*"]
file_flags: [--settings, --mcp-config, --agents, --plugin-dir, --system-prompt-file,
             --append-system-prompt-file]
