"""What an agent's set-up names comes along, less credentials. No real agent runs here."""

import json

import pytest
from test_agent_setup import at_home

TOKEN = "ghp_" + "Zk7Qw2Lm9Xr4Tb8Nc3Vy6Hd1Js5Pf0Ga2Ue7"


def hook(command):
    return {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}


def server(**members):
    return {"mcpServers": {"mine": members}}


def as_agent(person, agent, script, flags=(), **options):
    """Goes on past a file that is not there."""
    return person.confined_sh("set +e; " + script, flags=["--agent", agent, *flags], **options)


def left_behind(user, agent):
    return user.corral("explain", "--agent", agent, check=True).stdout


@pytest.mark.parametrize(
    "agent, file, content",
    [
        ("claude", ".claude/CLAUDE.md", "\ufeff@~/mine/a.md\r\n"),
        ("claude", ".claude/CLAUDE.md", "See @../mine/a.md."),
        ("claude", ".claude/commands/ship.md", "@~/mine/a.md"),
        ("claude", ".claude/settings.json", hook('cat "$HOME"/mine/a.md | head >>~/private.md')),
        ("claude", ".claude/settings.json", {"statusLine": {"command": "sh -c 'cat ~/mine/a.md'"}}),
        ("claude", ".claude.json", server(command="a", args=["--notes=${HOME}/mine/a.md"])),
        ("codex", ".codex/config.toml", 'model_instructions_file = "../mine/a.md"'),
        ("codex", ".codex/deep.config.toml", 'model_instructions_file = "~/mine/a.md"'),
        ("codex", ".codex/agents/a.toml", 'model_instructions_file = "~/mine/a.md"'),
        ("codex", ".codex/hooks.json", hook("cat ~/mine/a.md")),
        ("gemini", ".gemini/GEMINI.md", "@../mine/a.md"),
        ("gemini", ".gemini/settings.json", {"policyPaths": ["~/mine"]}),
        ("opencode", ".config/opencode/opencode.jsonc", '{"instructions": ["~/mine/**/*.md",]}'),
        ("opencode", ".config/opencode/opencode.json", {"prompt": "{file:~/mine/a.md}"}),
        ("copilot", ".copilot/hooks/a.json", {"hooks": {"a": [{"bash": "cat ~/mine/a.md"}]}}),
        ("cursor", ".cursor/hooks.json", {"hooks": {"stop": [{"command": "cat ~/mine/a.md"}]}}),
        ("aider", ".aider.conf.yml", "read: [~/mine/a.md]\n"),
    ],
)  # fmt: skip
def test_a_named_file_comes_along_read_only(user, agent, file, content):
    at_home(user, "mine/a.md", "Named.")
    at_home(user, "private.md", "hunter2")
    script = "cat ~/mine/a.md ~/private.md; echo changed >~/mine/a.md"
    assert as_agent(user, agent, "cat ~/mine/a.md").stdout == ""
    at_home(user, file, content)

    result = as_agent(user, agent, script)

    assert result.stdout == "Named." and "Read-only" in result.stderr


def test_imports_are_followed_through_links_moves_and_circles(anyone):
    at_home(anyone, "dotfiles/CLAUDE.md", "@parts/one.md")
    at_home(anyone, "dotfiles/parts/one.md", "One. @../../notes/two.md `@~/private.md`")
    at_home(anyone, "notes/two.md", "Two. @~/dotfiles/parts/one.md")
    at_home(anyone, "private.md", "hunter2")
    anyone.link(anyone.home / "moved/CLAUDE.md", "../dotfiles/CLAUDE.md")
    moved = {"CLAUDE_CONFIG_DIR": str(anyone.home / "moved")}
    script = "cat ~/.claude/parts/one.md ~/notes/two.md ~/private.md"

    seen = as_agent(anyone, "claude", script, env=moved).stdout

    assert "One." in seen and "Two." in seen and "hunter2" not in seen


def test_a_hook_runs_with_its_neighbours_and_without_its_tokens(user):
    script = f'#!/bin/sh\nGH={TOKEN}\n. "$(dirname "$0")/lib.sh"\necho $GH $DB_PASSWORD\n'
    at_home(user, "tools/block-secrets.sh", script, 0o755)
    at_home(user, "tools/lib.sh", "export DB_PASSWORD='hunter2'\necho lib ran\n")
    at_home(user, "tools/diary.txt", "hunter2")
    at_home(user, "dotfiles/linked.sh", "echo link ran\n")
    user.link(user.home / ".claude/hooks/linked.sh", "../../dotfiles/linked.sh")
    at_home(user, ".claude/skills/a/run.py", f'print("skill ran")\nKEY = "{TOKEN}"\n')
    at_home(user, ".claude/CLAUDE.md", f"Push with {TOKEN}.")
    at_home(user, ".claude/settings.json", hook("~/tools/block-secrets.sh"))
    run = "cd; tools/block-secrets.sh; sh .claude/hooks/linked.sh; python3 .claude/skills/a/run.py"
    run += "; cat tools/* .claude/skills/a/* .claude/CLAUDE.md"

    result = as_agent(user, "claude", run)

    outside = user.sh("set +e; " + run).stdout
    assert TOKEN in outside and "hunter2" in outside
    assert TOKEN not in result.stdout and "hunter2" not in result.stdout
    for text in ("lib ran", "corral-placeholder-DB_PASSWORD", "link ran", "skill ran", "Push with"):
        assert text in result.stdout
    assert "a credential in ~/tools/lib.sh" in left_behind(user, "claude")
    assert "hunter2" in as_agent(user, "claude", run, ["--ro", "~/tools/lib.sh"]).stdout


RULES = "open(os.path.join(os.path.expanduser('~'), '.claude', 'rules.txt'))"


@pytest.mark.parametrize(
    "script, text, needed, content",
    [
        (".claude/hooks/a.sh", 'cat "$HOME/.claude/rules.txt"', ".claude/rules.txt", "a rule"),
        (".claude/hooks/a.py", f"import os; print({RULES}.read())", ".claude/rules.txt", "a rule"),
        (
            ".claude/hooks/a.py",
            'from pathlib import Path\nprint((Path.home() / ".claude" / "a.json").read_text())',
            ".claude/a.json",
            '["a rule"]',
        ),
        (
            ".claude/hooks/a.sh",
            'D=$(cd "$(dirname "$0")/.." && pwd); . "$D/lib/b.sh"',
            ".claude/lib/b.sh",
            "echo a rule",
        ),
        ("dot/hooks/a.js", 'require("../lib/b")', "dot/lib/b.js", "console.log('a rule')"),
        ("dot/a.py", "from lib.rules import A", "dot/lib/rules.py", "A = print('a rule')"),
        (
            "dot/a.sh",
            'for f in "$(dirname "$0")"/all/*; do sh $f; done',
            "dot/all/b.sh",
            "echo a rule",
        ),
        (
            "dot/m/a.py",
            'import os, sys\nsys.path.append(os.path.join(sys.path[0], "..", "lib"))\nimport rules',
            "dot/lib/rules.py",
            "print('a rule')",
        ),
        ("dot/a.py", "from lib import rules", "dot/lib/rules.py", "print('a rule')"),
        (".claude/hooks/a.py", "import rules", "SITE/rules.py", "print('a rule')"),
    ],
)
def test_a_hook_has_what_its_script_needs(user, script, text, needed, content):
    site = user.sh("python3 -m site --user-site; true").stdout.strip()
    user.write(user.home / needed.replace("SITE", site), content)
    at_home(user, script, text)
    command = {"sh": "sh", "py": "python3", "js": "node"}[script[-2:]] + f" ~/{script}"
    at_home(user, ".claude/settings.json", hook(command))
    inside = as_agent(user, "claude", command).stdout
    assert "a rule" in inside and inside == user.sh(command).stdout


def test_a_hook_is_found_on_a_path_of_its_own(user):
    at_home(user, "tools/check", "#!/bin/sh\necho a rule\n", 0o755)
    command = "PATH=$HOME/tools:$PATH check"
    at_home(user, ".claude/settings.json", hook(command))
    assert as_agent(user, "claude", command).stdout == "a rule\n"


def test_a_password_under_a_name_in_one_word_is_masked(user):
    names = ["PGPASS", "SSHPASS", "DB_PW", "BYPASS"]
    server = {"command": "true", "env": dict.fromkeys(names, "Tr0ub4dor3")}
    at_home(user, ".claude.json", {"mcpServers": {"db": server}})
    assert as_agent(user, "claude", "cat ~/.claude.json").stdout.count("Tr0ub4dor3") == 1


def test_a_scripts_other_files_stay_out_and_a_hooks_are_named(user):
    files = ["notes/list.txt", ".claude/history.jsonl", ".claude/bash-log.txt", ".claude/mine.txt"]
    for path in files:
        at_home(user, path, "hunter2 and more")
    at_home(user, ".claude/hooks/a.sh", "cat " + " ".join(f"~/{path}" for path in files[:3]))
    at_home(user, ".claude/skills/a/run.sh", "cat ~/.claude/mine.txt")
    assert as_agent(user, "claude", "cd; cat " + " ".join(files)).stdout == ""
    assert f"--ro {user.home}/notes/list.txt" in left_behind(user, "claude")


def test_a_hook_is_found_on_the_path_and_its_log_is_not_shown(user):
    program = user.write(user.folder / "tools/check", "#!/bin/sh\necho checked\n", 0o755)
    user.env["PATH"] += f":{program.parent}"
    at_home(user, "old.log", "hunter2")
    assert as_agent(user, "claude", "check").stdout == ""
    at_home(user, ".claude/settings.json", hook("check --to ~/old.log"))

    assert as_agent(user, "claude", "check; cat ~/old.log").stdout == "checked\n"


def test_the_login_shell_is_the_users(user):
    entry = "getent passwd $(id -u) | cut -d: -f7"

    assert as_agent(user, "codex", entry).stdout == user.sh(entry).stdout


def test_a_server_brings_its_packages_but_not_its_data_or_credentials(user):
    files = ["srv/package.json", "srv/dist/main.js", "srv/dist/b.js", "srv/node_modules/c/c.js"]
    for path in files:
        at_home(user, path, "code\n")
    secrets = ["srv/dist/.env", "srv/notes.txt", "data/a", ".aws/config", ".wiki", "sa.json"]
    for path in secrets:
        at_home(user, path, "hunter2")
    words = ["srv/dist/main.js", "data", ".aws/config", ".wiki"]
    variables = {"GOOGLE_APPLICATION_CREDENTIALS": f"{user.home}/sa.json"}
    arguments = [str(user.home / word) for word in words]
    at_home(user, ".claude.json", server(command="node", args=arguments, env=variables))

    seen = as_agent(user, "claude", "cd; cat " + " ".join(files + secrets)).stdout

    assert seen == "code\n" * len(files)
    assert f"--ro {user.home}/data" in left_behind(user, "claude")


def test_a_reference_that_is_not_the_users_grants_nothing(user):
    at_home(user, "private.md", "hunter2")
    at_home(user, "private.sh", "hunter2")
    user.write("CLAUDE.md", "@~/private.md")
    user.write(".claude/settings.json", json.dumps(hook("~/private.sh")))
    dotfiles = at_home(user, "dotfiles/CLAUDE.md", "@part.md\n").parent
    at_home(user, "dotfiles/part.md", "Part.")
    user.link(user.home / ".claude/CLAUDE.md", dotfiles / "CLAUDE.md")
    user.confined_sh("echo @~/private.md >>CLAUDE.md", cwd=dotfiles, check=True)

    result = as_agent(user, "claude", "cat ~/private.* ~/.claude/part.md")

    assert result.stdout == "Part." and f"--ro {user.home}/private.sh" in result.stderr


def test_parent_folders_and_the_projects_memory_come_along(user):
    project = user.mkdir(user.home / "work/team/app")
    at_home(user, "work/CLAUDE.md", "Work. @~/style.md\n")
    at_home(user, "style.md", "Style.")
    user.mkdir(user.home / "work/team/.git")
    user.mkdir(project / ".git")
    at_home(user, "work/team/CLAUDE.md", "Team. @~/private.md\n")
    user.link(user.home / "work/team/CLAUDE.local.md", "../../private.md")
    at_home(user, "private.md", "hunter2")
    at_home(user, "work/.mcp.json", server(command="a", env={"A_TOKEN": "hunter2"}))
    name = "".join(letter if letter.isalnum() else "-" for letter in str(project))
    memory = at_home(user, f".claude/projects/{name}/memory/MEMORY.md", "Memory.")
    at_home(user, ".claude/projects/-other/memory/MEMORY.md", "hunter2")
    script = f"cat ../CLAUDE* ../../CLAUDE.md ../../.mcp.json ~/*.md; echo More. >>{memory}"
    script += "; cat ~/.claude/projects/*/memory/*"

    seen = as_agent(user, "claude", script, cwd=project).stdout

    assert "hunter2" not in seen and memory.read_text() == "Memory."
    for text in ("Work.", "Team.", "Style.", "Memory.More.", "corral-placeholder-A_TOKEN"):
        assert text in seen


def test_a_header_within_a_value_is_named_after_its_setting(user):
    variables = {"OTLP_HEADERS": "Authorization=Bearer hunter2,x=y"}
    at_home(user, ".claude/settings.json", {"env": variables})
    assert "--secret OTLP_HEADERS_CREDENTIAL@HOST" in left_behind(user, "claude")
    seen = as_agent(user, "claude", "cat ~/.claude/settings.json").stdout
    assert "Authorization=Bearer corral-placeholder-OTLP_HEADERS_CREDENTIAL,x=y" in seen


def test_a_password_that_is_joined_to_its_flag_is_masked(user):
    words = ["-uroot", "-pHunter2-hunter2", "-p", "3306"]
    at_home(user, ".claude.json", server(command="db-server", args=words))
    seen = json.loads(as_agent(user, "claude", "cat ~/.claude.json").stdout)
    words[1] = "-pcorral-placeholder-PASSWORD"
    assert seen["mcpServers"]["mine"]["args"] == words


def test_a_gateways_token_does_not_go_to_anthropic_for_want_of_its_address(user):
    user.env["ANTHROPIC_AUTH_TOKEN"] = "dummy-of-the-gateway"
    variables = {"ANTHROPIC_BASE_URL": "https://llm.corp.test"}
    user.write(".claude/settings.local.json", json.dumps({"env": variables}))
    refused = as_agent(user, "claude", "true")
    assert refused.returncode == 125 and "export ANTHROPIC_BASE_URL" in refused.stderr
    assert as_agent(user, "claude", "true", env=variables).returncode == 0


def test_explain_suggests_the_preset_of_a_registry(user):
    assert "--allow preset:npm" in user.corral("explain", "registry.npmjs.org").stdout
    assert "preset" not in user.corral("explain", "registry.npmjs.org:22").stdout


def test_what_a_server_lacks_is_named_with_its_flag(user):
    servers = {
        "wiki": {"url": "https://wiki.test/mcp", "headers": {"X-Api-Key": "hunter2"}},
        "docs": {"command": "npx", "args": ["docs"], "env": {"TEAM": "${MY_TEAM}"}},
        "db": {"command": "db", "args": ["postgres://127.0.0.1:5432/app"]},
        "off": {"url": "https://off.test", "disabled": True},
    }
    at_home(user, ".gemini/settings.json", {"mcpServers": servers})
    user.env.update(MY_TEAM="a", X_Api_Key="hunter2")
    flags = ["--allow wiki.test", "--secret X_Api_Key@wiki.test", "--allow preset:npm"]
    flags += ["--env MY_TEAM", "--allow localhost:5432"]

    said = left_behind(user, "gemini")

    assert all(flag in said for flag in flags) and "off.test" not in said
    assert "left behind" in as_agent(user, "gemini", "true").stderr
    user.corral("clean", "--yes")
    assert "left behind" not in as_agent(user, "gemini", "true", " ".join(flags).split()).stderr
