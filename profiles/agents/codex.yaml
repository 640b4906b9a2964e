# Codex
api_hosts: [api.openai.com, chatgpt.com]
login_hosts: [auth.openai.com]
keys: [CODEX_API_KEY]
pass: []
set: {}
# Its own sandbox needs user namespaces, and its daemon copies 400 MB into the home.
arguments: [--no-daemon, --sandbox, danger-full-access]
home_files:
  .codex/config.toml: |
    check_for_update_on_startup = false
