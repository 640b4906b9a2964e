# opencode
# For its plug-in library and its list of models.
background_hosts: [registry.npmjs.org, models.dev, api.github.com]
keys:
  - name: ANTHROPIC_API_KEY
    hosts: api.anthropic.com
    stored: {.local/share/opencode/auth.json: anthropic.key,
             .config/opencode/opencode.json: provider.anthropic.options.apiKey}
  - name: OPENAI_API_KEY
    hosts: api.openai.com
    stored: {.local/share/opencode/auth.json: openai.key,
             .config/opencode/opencode.json: provider.openai.options.apiKey}
  - name: GOOGLE_GENERATIVE_AI_API_KEY
    hosts: generativelanguage.googleapis.com
    stored: {.local/share/opencode/auth.json: google.key}
  - name: OPENROUTER_API_KEY
    hosts: openrouter.ai
    stored: {.local/share/opencode/auth.json: openrouter.key}
  - name: OPENCODE_API_KEY
    hosts: opencode.ai
    stored: {.local/share/opencode/auth.json: opencode.key}
set:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
pass: [OPENCODE_PERMISSION, OPENCODE_CONFIG, OPENCODE_CONFIG_DIR, OPENCODE_TUI_CONFIG,
       "OPENCODE_DISABLE_*", "OPENCODE_EXPERIMENTAL*"]
skip_permissions: [--auto=true, --auto, --yolo, --dangerously-skip-permissions]
moved_by: {XDG_CONFIG_HOME: {.config: .}, XDG_DATA_HOME: {.local/share: .},
           XDG_STATE_HOME: {.local/state: .}}
settings: [.config/opencode/opencode.json, .config/opencode/opencode.jsonc,
           .config/opencode/config.json, .config/opencode/tui.json,
           .local/state/opencode/model.json]
instructions: .config/opencode/AGENTS.md
setup: [.config/opencode/agent*, .config/opencode/command*, .config/opencode/skill*,
        .config/opencode/plugin*, .config/opencode/tool*, .config/opencode/themes,
        .config/opencode/node_modules, .config/opencode/package*.json,
        .config/opencode/mode*, .config/opencode/*.md, .claude/CLAUDE.md,
        .claude/skills/*, .agents/skills/*]
project_settings: [opencode.json, opencode.jsonc]
fields:
  text: ["**.model", small_model, "**.permission", "**.prompt", "**.description", "**.template",
         keybinds]
  credentials: ["provider.*.options.apiKey"]
  variables: ["**.environment", "lsp.*.env"]
  headers: ["**.headers"]
  commands: ["formatter.*.command", "lsp.*.command"]
  files: [instructions, plugin, skills.paths]
  servers: ["mcp.*"]
file_flags: [--file, -f]
file_variables: [OPENCODE_CONFIG, OPENCODE_CONFIG_DIR, OPENCODE_TUI_CONFIG]
