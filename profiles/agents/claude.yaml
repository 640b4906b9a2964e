# Claude Code
api_hosts: [api.anthropic.com]
login_hosts: [platform.claude.com]
keys: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN]
pass: [ANTHROPIC_MODEL, "ANTHROPIC_DEFAULT_*_MODEL", CLAUDE_CODE_MAX_OUTPUT_TOKENS]
# Its install is read-only, and it retries each refused telemetry host many times.
set: {DISABLE_AUTOUPDATER: "1", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"}
# Its own sandbox needs user namespaces, and a project's settings can turn it on.
arguments: [--settings, '{"sandbox":{"enabled":false}}']
home_files:
  # It asks about each new key, and knows one by its last 20 characters: here, the placeholder's.
  .claude.json: |
    {"hasCompletedOnboarding": true,
     "customApiKeyResponses": {"approved": ["er-ANTHROPIC_API_KEY"], "rejected": []}}
