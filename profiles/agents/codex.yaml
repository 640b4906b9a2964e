# Codex
api_hosts: [api.openai.com, chatgpt.com]
login_hosts: [auth.openai.com]
keys: [CODEX_API_KEY, OPENAI_API_KEY]
pass: []
set: {}
# Its daemon copies 400 MB into the home.
arguments: [--no-daemon]
home_files:
  # Its own sandbox needs user namespaces. The --sandbox flag would clash with the user's flags.
  .codex/config.toml: |
    sandbox_mode = "danger-full-access"
    check_for_update_on_startup = false
