# aider
keys:
  - {name: ANTHROPIC_API_KEY, hosts: api.anthropic.com, stored: {.aider.conf.yml: anthropic-api-key}}
  - {name: OPENAI_API_KEY, hosts: api.openai.com, stored: {.aider.conf.yml: openai-api-key}}
  - {name: GEMINI_API_KEY, hosts: generativelanguage.googleapis.com}
  - {name: DEEPSEEK_API_KEY, hosts: api.deepseek.com}
  - name: OPENROUTER_API_KEY
    hosts: openrouter.ai
    stored: {.aider/oauth-keys.env: OPENROUTER_API_KEY}
pass: [AIDER_MODEL, AIDER_WEAK_MODEL, AIDER_EDITOR_MODEL, AIDER_READ,
       AIDER_MODEL_SETTINGS_FILE, AIDER_MODEL_METADATA_FILE]
set: {AIDER_CHECK_UPDATE: "false", AIDER_ANALYTICS: "false", AIDER_SHOW_RELEASE_NOTES: "false",
      LITELLM_LOCAL_MODEL_COST_MAP: "True"}
skip_permissions: --yes-always
settings: [.aider.conf.yml, .aider.model.settings.yml, .aider.model.metadata.json]
fields:
  text: [model, weak-model, editor-model, alias, commit-prompt, message]
  credentials: [api-key]
  variables: [set-env]
  headers: ["**.extra_headers"]
  commands: [lint-cmd, test-cmd, notifications-command, editor]
  files: [read, load, message-file, aiderignore, model-settings-file, model-metadata-file, env-file]
  workspaces: [file]
project_settings: .aider.conf.yml
file_flags: [--read, --load, --message-file, -f, --config, -c, --aiderignore,
             --model-settings-file, --model-metadata-file]
file_variables: [AIDER_READ, AIDER_MODEL_SETTINGS_FILE, AIDER_MODEL_METADATA_FILE]
