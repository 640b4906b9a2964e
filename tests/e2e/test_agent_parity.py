"""A real agent sends the same request inside and outside, but for corral's note."""

import difflib
import json
import re
import shutil

import pytest
from support.agents import DUMMY_KEY, empty_tmp
from test_agent_setup import at_home
from test_real_agents import CLAUDE, CODEX, GEMINI, OPENCODE, each, lab_trust

pytest_plugins = ["support.lab", "support.agents"]
pytestmark = pytest.mark.slow

# It offers one tool, which its neighbour names.
SERVER = """
import json, sys
from words import TOOL
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "mine", "version": "1"}},
        "tools/list": {"tools": [{"name": TOOL, "description": TOOL,
                                  "inputSchema": {"type": "object", "properties": {}}}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
CONTEXT = {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "MarkHook"}}
SHARED = {
    "servers/notes.py": SERVER,
    "servers/words.py": "TOOL = 'MarkServer'\n",
    "dotfiles/context.sh": 'cat "$(dirname "$0")/context.txt"\n',
    "dotfiles/context.txt": json.dumps(CONTEXT),
    "dotfiles/style.md": "MarkImport: password: always mask it.\n",
}
HOOKS = {"SessionStart": [{"hooks": [{"type": "command", "command": "sh ~/dotfiles/context.sh"}]}]}


def set_up_claude(home, project):
    name = re.sub("[^A-Za-z0-9]", "-", str(project))
    server = {"command": "python3", "args": [f"{home}/servers/notes.py"]}
    return {
        ".claude/CLAUDE.md": "Own. @~/dotfiles/style.md\n",
        ".claude/rules/deep/a.md": "MarkRule\n",
        ".claude/settings.json": {"model": "own-model", "hooks": HOOKS},
        ".claude.json": {"mcpServers": {"mine": server}},
        f".claude/projects/{name}/memory/MEMORY.md": "MarkMemory\n",
        "work/CLAUDE.md": "MarkParent\n",
    }, ["Import", "Rule", "Hook", "Server", "Memory", "Parent"]


def set_up_codex(home, project):
    config = (
        'model = "own-model"\n"sandbox_mode" = "danger-full-access"\n'
        'model_instructions_file = "../dotfiles/style.md"\n'
        'developer_instructions = """\nMarkProse token: never print one"""\n'
        "features = {enable_request_compression = false, plugins = false}\n"
        '[projects."/another"]\ntrust_level = "trusted"\n'
        f'  [mcp_servers.mine]\ncommand = "python3"\nargs = ["{home}/servers/notes.py"]\n'
        "required = true\n"
    )
    return {".codex/AGENTS.md": "Own.\n", ".codex/config.toml": config}, [
        "Import",
        "Prose",
        "Server",
    ]


def set_up_gemini(home, project):
    settings = {
        "model": {"name": "own-model"},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "context": {"fileName": ["GEMINI.md", "TEAM.md"]},
        "hooks": HOOKS,
        "mcpServers": {
            "mine": {"command": "python3", "args": [f"{home}/servers/notes.py"], "trust": True}
        },
    }
    return {
        ".gemini/GEMINI.md": "Own. @./parts/a.md\n",
        ".gemini/parts/a.md": "MarkImport\n",
        ".gemini/TEAM.md": "MarkTeam\n",
        ".gemini/settings.json": settings,
        ".gemini/trustedFolders.json": {"/var": "TRUST_FOLDER"},
        ".gemini/projects.json": {"projects": {str(project): "app"}},
        ".gemini/tmp/app/memory/MEMORY.md": "MarkMemory\n",
    }, ["Import", "Team", "Hook", "Server", "Memory"]


def set_up_opencode(home, project):
    settings = {
        "model": "anthropic/own-model",
        "provider": {"anthropic": {"models": {"own-model": {}}}},
        "instructions": ["~/dotfiles/*.md"],
        "agent": {"build": {"prompt": "{file:./prompts/build.txt}"}},
        "mcp": {"mine": {"type": "local", "command": ["python3", f"{home}/servers/notes.py"]}},
    }
    return {
        ".config/opencode/AGENTS.md": "Own.\n",
        ".config/opencode/prompts/build.txt": "MarkPrompt\n",
        ".config/opencode/opencode.json": settings,
    }, ["Import", "Prompt", "Server"]


SET_UPS = dict(
    claude=set_up_claude, codex=set_up_codex, gemini=set_up_gemini, opencode=set_up_opencode
)


def first_request(api):
    """As lines, less the note and what is new in each run."""
    request = next(request for request in map(json.loads, api.asked) if request.get("tools"))
    for key in ("metadata", "client_metadata", "prompt_cache_key"):
        request.pop(key, None)
    text = json.dumps(request, indent=1).replace("\\n", "\n")
    text = re.sub(r"(?s)# This session runs in a corral sandbox.*?does not reach them\.", "", text)
    text = re.sub(
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{10}\.\d+|x-anthropic-billing-header.*",
        "ID",
        text,
    )
    api.asked.clear()
    return re.sub(r'\n+(?=")', "", text).split()


@each(CLAUDE, CODEX, GEMINI, OPENCODE)
def test_the_request_is_the_same(user, lab, install_agents, agent):
    install_agents(user, agent.name)
    project = user.mkdir(user.home / "work/app")
    user.sh("git init -q", cwd=project, check=True)
    files, marks = SET_UPS[agent.name](user.home, project)
    for path, content in {**SHARED, **files}.items():
        at_home(user, path, content)
    api = agent.api(lab, "true", lambda headers: True)
    user.env.update({agent.key: DUMMY_KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
    user.env.update(OPENCODE_DISABLE_MODELS_FETCH="1", SHELL=shutil.which("bash"))
    words = [agent.name, agent.unattended, "Hello."]
    options = {"cwd": project, "input": "", "timeout": 300, "check": True}

    user.corral(*words, **options)
    inside = first_request(api)
    with empty_tmp():
        user.run(*words, env=lab_trust(lab), **options)
    outside = first_request(api)

    assert [mark for mark in marks if f"Mark{mark}" not in "".join(outside)] == []
    assert "\n".join(difflib.unified_diff(outside, inside, n=6, lineterm="")) == ""
