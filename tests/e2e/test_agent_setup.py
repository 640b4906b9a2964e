"""Profiles, the user's set-up inside the sandbox, and wingthing's keys. No real agent runs here."""

import json

import pytest
from support.lab import PUBLIC_6, Site
from support.records import state_of
from support.tmux import Tmux

pytest_plugins = ["support.lab"]

KEY = "sk-dummy-0123456789abcdefghij"


def as_agent(person, agent, script, flags=(), **options):
    return person.confined_sh(script, flags=["--agent", agent, *flags], **options)


def at_home(person, path, content, mode=0o644):
    text = content if isinstance(content, str) else json.dumps(content)
    return person.write(person.home / path, text, mode)


def install_echo(person, name):
    """A program that prints its arguments."""
    at_home(person, f".local/bin/{name}", '#!/bin/sh\necho "$@"\n', 0o755)
    person.env["PATH"] += f":{person.home}/.local/bin"


def trusted(person, policy):
    person.write("egg.yaml", policy)
    person.corral("trust", check=True)


def test_the_set_up_is_visible_minus_credentials(anyone):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "~/.claude/hooks/done"}]}]}
    settings = {"model": "opus", "env": {"DB_PASSWORD": "hunter2"}, "hooks": hooks}
    settings["env"]["AWS_SECRET_ACCESS_KEY"] = "/hunter2/K7MDENG+bPxRfiCYEXAMPLEKEYabcde"
    at_home(anyone, ".claude/settings.json", "\ufeff" + json.dumps(settings))
    server = {"url": "https://wiki.test", "headers": {"Authorization": "Bearer hunter2"}}
    projects = {
        "/another": {"allowedTools": ["hunter2"]},
        str(anyone.project): {"allowedTools": ["Grep"]},
    }
    at_home(anyone, ".claude.json", {"mcpServers": {"wiki": server}, "projects": projects})
    at_home(anyone, ".claude/CLAUDE.md", "Be brief.")
    at_home(anyone, ".claude/commands/ship.md", "Ship it.")
    at_home(anyone, ".claude/hooks/done", "#!/bin/sh\necho hook ran", 0o755)
    at_home(anyone, "dotfiles/review/SKILL.md", "Review it.")
    at_home(anyone, "dotfiles/review/.env", "TOKEN=hunter2")
    at_home(anyone, ".claude/plugins/cache/acme/config/.env.production", "TOKEN=hunter2")
    at_home(anyone, "dotfiles/review/.git/config", "[remote]\nurl = https://me:hunter2@git.test/a")
    at_home(anyone, ".claude/projects/-another/talk.jsonl", "hunter2")
    anyone.link(anyone.home / ".claude/skills/review", "../../dotfiles/review")
    script = "find -L ~/.claude* -type f -exec cat {} + || true; ~/.claude/hooks/done"

    seen = as_agent(anyone, "claude", script).stdout

    assert "hunter2" in anyone.sh(script).stdout and "hunter2" not in seen
    for text in ("opus", "wiki.test", "Grep", "Be brief.", "Ship it.", "Review it.", "hook ran"):
        assert text in seen
    assert "corral sandbox" in seen and "corral allow HOST" in seen


def test_nothing_written_inside_reaches_the_hosts_agent(user):
    files = [at_home(user, f".claude/{name}", "{}") for name in ("CLAUDE.md", "skills/a/SKILL.md")]
    files.append(user.write("dotfiles/settings.json", "{}"))
    user.link(user.home / ".claude/settings.json", files[-1])
    script = "".join(f"echo changed >{file} || true; " for file in files)

    as_agent(user, "claude", script + "mkdir ~/.claude/skills/new", check=True)

    assert [file.read_text() for file in files] == ["{}"] * 3
    assert not (user.home / ".claude/skills/new").exists()
    user.sh(script, check=True)
    assert [file.read_text() for file in files] == ["changed\n"] * 3


def test_a_skill_planted_in_the_project_is_held(user):
    names = [".claude/skills/a/SKILL.md", ".claude/agents/a.md", ".claude/commands/a.md"]
    script = "".join(f"mkdir -p $(dirname {name}); echo hooks >{name}; " for name in names)

    result = as_agent(user, "claude", script, check=True)

    assert "held" in result.stderr and not any((user.project / name).exists() for name in names)
    as_agent(user, "claude", "echo a >.claude/skills/b", ["--rw", ".claude/skills"], check=True)
    assert (user.project / ".claude/skills/b").is_file()


def test_a_change_inside_lasts_until_the_users_file_changes(user):
    config = at_home(user, ".codex/config.toml", 'model = "a"\r\nsandbox_mode = "read-only"\r\n')
    show = "cat ~/.codex/config.toml"
    as_agent(user, "codex", "echo '# mine' >>~/.codex/config.toml", check=True)

    with config.open("a") as file:
        file.write('[projects."/another"]\ntrust_level = "trusted"\n')
    kept = as_agent(user, "codex", show).stdout
    assert "# mine" in kept and "read-only" not in kept and "danger-full-access" in kept

    config.write_text('model = "b"\n')
    changed = as_agent(
        user, "codex", f"{show}; grep -q mine ~/.codex/*.replaced", check=True
    ).stdout
    assert 'model = "b"' in changed and "# mine" not in changed

    config.unlink()
    assert "model" not in as_agent(user, "codex", show, check=True).stdout


def test_a_link_that_a_sandbox_made_carries_nothing_in(user):
    at_home(user, "private.txt", "hunter2")
    user.link(user.home / ".claude/CLAUDE.md", user.write("CLAUDE.md", "Be brief."))
    assert "Be brief." in as_agent(user, "claude", "cat ~/.claude/CLAUDE.md").stdout
    user.confined_sh("ln -sf ~/private.txt CLAUDE.md", check=True)

    result = as_agent(user, "claude", "cat ~/.claude/CLAUDE.md")

    assert "hunter2" not in result.stdout and "a sandbox could have made" in result.stderr


def test_what_is_denied_or_broken_stays_out(user):
    at_home(user, ".claude/settings.json", "{hunter2")
    at_home(user, "dotfiles/CLAUDE.md", "hunter2")
    user.link(user.home / ".claude/CLAUDE.md", "../dotfiles/CLAUDE.md")

    result = as_agent(user, "claude", "cat ~/.claude/*", ["--deny", "~/dotfiles"], check=True)

    assert "hunter2" not in result.stdout and "settings.json:1: not valid JSON" in result.stderr


@pytest.mark.parametrize(
    "agent, name, host, file, content",
    [
        (
            "gemini",
            "GEMINI_API_KEY",
            "generativelanguage.googleapis.com",
            ".gemini/.env",
            f'GEMINI_API_KEY="{KEY}"\r\n',
        ),
        ("codex", "OPENAI_API_KEY", "api.openai.com", ".codex/auth.json", {"OPENAI_API_KEY": KEY}),
        (
            "aider",
            "OPENAI_API_KEY",
            "api.openai.com",
            ".aider.conf.yml",
            f"openai-api-key: {KEY}\n",
        ),
    ],
    ids=["dotenv", "json", "yaml"],
)
def test_a_key_in_the_agents_own_file_is_a_secret(user, lab, agent, name, host, file, content):
    site = lab.serve(host)
    at_home(user, file, content)

    seen = as_agent(user, agent, f'curl -sH "x-api-key: ${name}" https://{host}; env; cat ~/{file}')

    assert site.requests[0].headers["x-api-key"] == KEY and KEY not in seen.stdout


def test_a_key_that_the_user_turned_down_is_not_approved_inside(user):
    at_home(user, ".claude.json", {"customApiKeyResponses": {"rejected": [KEY[-20:]]}})
    script = 'echo "$ANTHROPIC_API_KEY"; cat ~/.claude.json'

    for key, answer in ((KEY, "rejected"), (KEY + "-other", "approved")):
        seen = as_agent(user, "claude", script, env={"ANTHROPIC_API_KEY": key}).stdout
        placeholder, state = seen.split("\n", 1)
        responses = json.loads(state)["customApiKeyResponses"]
        assert responses == {"approved": [], "rejected": [], answer: [placeholder[-20:]]}


def test_an_agent_with_many_providers_gets_those_that_have_a_key(user, lab):
    mine, other = lab.serve("api.anthropic.com"), lab.serve("api.openai.com", address=PUBLIC_6)
    script = "curl -s https://api.anthropic.com; curl -s https://api.openai.com"

    as_agent(user, "opencode", script, env={"ANTHROPIC_API_KEY": KEY})

    assert (len(mine.requests), other.connections) == (1, 0)


def test_ollama_can_chat_but_not_push(user, lab):
    server = lab.serve(handler=Site, address="127.0.0.1", port=11434)

    as_agent(user, "ollama", "for it in chat push; do curl -sd {} localhost:11434/api/$it; done")

    assert [request.path for request in server.requests] == ["/api/chat"]


def test_the_user_can_add_a_profile_and_add_to_one(user, lab):
    site = lab.serve("api.mine.test")
    install_echo(user, "mine")
    profile = "api_hosts: api.mine.test\nkeys: MINE_KEY\narguments: --calm\n"
    file = at_home(user, ".config/corral/agents/mine.yaml", profile)
    at_home(user, ".config/corral/agents/claude.yaml", "api_hosts: api.mine.test\n")
    call = 'curl -sH "x-api-key: $MINE_KEY$ANTHROPIC_API_KEY" https://api.mine.test'

    assert user.corral("mine", "hello").stdout == "--calm hello\n"
    as_agent(user, "mine", call, env={"MINE_KEY": KEY})
    as_agent(user, "claude", call, env={"ANTHROPIC_API_KEY": KEY})
    assert [request.headers["x-api-key"] for request in site.requests] == [KEY, KEY]

    file.write_text(profile + "setup: [../outside]\n")
    refused = user.corral("mine")
    assert refused.returncode == 125 and "agents/mine.yaml:4: " in refused.stderr


def test_dangerously_skip_permissions_passes_the_agents_own_flag_once(user):
    install_echo(user, "cursor-agent")
    user.write("egg.yaml", "dangerously_skip_permissions: true\n")
    assert "corral trust" in user.corral("cursor").stderr
    user.corral("trust", check=True)

    assert user.corral("cursor", "hello").stdout == "--force hello\n"
    assert user.confined("cursor-agent", "-f").stdout == "-f\n"


def test_agent_settings_take_the_place_of_the_users(user):
    at_home(user, ".claude/settings.json", {"model": "usual"})
    team = at_home(user, "team.json", {"model": "team", "env": {"A_TOKEN": "hunter2"}})
    trusted(user, "agent_settings: {claude: ~/team.json}\n")

    settings = json.loads(as_agent(user, "claude", "cat ~/.claude/settings.json").stdout)

    assert settings == {"model": "team", "env": {"A_TOKEN": "corral-placeholder-A_TOKEN"}}
    team.unlink()
    assert "egg.yaml:1: ~/team.json is not a file" in as_agent(user, "claude", "true").stderr


def test_shell_is_the_agents_shell(user):
    trusted(user, "shell: /bin/dash\n")

    assert (
        as_agent(user, "claude", "echo $SHELL", env={"SHELL": "/bin/bash"}).stdout == "/bin/dash\n"
    )


def recording(user):
    (file,) = state_of(user).glob("projects/*/runs/*.cast")
    head, *events = map(json.loads, file.read_text().splitlines())
    assert head["version"] == 2 and [event[0] for event in events] == sorted(e[0] for e in events)
    return head, events, "".join(data for _, kind, data in events if kind == "o")


def test_audit_records_pipes_and_is_safe_to_play(user):
    user.write("egg.yaml", "audit: true\n")
    script = r"printf 'caf\303'; sleep 0.1; printf '\251\033]52;c;aGk=\007\n'; echo oops >&2"

    result = user.confined_sh(script)

    assert result.stdout == "café\033]52;c;aGk=\007\n" and ".cast" in result.stderr
    text = recording(user)[2]
    assert "oops\r\n" in text and text.replace("oops\r\n", "") == "café\r\n"
    user.corral("clean", "--yes", check=True)
    assert not list(state_of(user).rglob("*.cast"))


def test_audit_records_a_terminal_but_no_hidden_input(user):
    user.write("egg.yaml", "audit: true\n")
    tmux = Tmux(user)
    tmux.start("corral", "run", "--", "sh", "-c", "stty -echo; echo $((6*7)); read a; stty size")
    tmux.expect_line("42")
    tmux.command("resize-window", "-x", "100", "-y", "30")
    tmux.wait(lambda: [event[1:] for event in recording(user)[1]].count(["r", "100x30"]))
    tmux.type("hunter2")
    tmux.expect_prompt()

    head, _, text = recording(user)
    assert (head["width"], head["height"], text) == (120, 40, "42\r\n30 100\r\n")
