"""An agent's own sandbox is off however it was turned on, and what it forbade stays forbidden."""

import json
import shlex

import pytest
from support.agents import DUMMY_KEY
from support.model_apis import AnthropicApi, GeminiApi, ResponsesApi
from test_agent_setup import as_agent, at_home, install_echo

pytest_plugins = ["support.lab", "support.agents"]

WRITES = 'sandbox_mode = "workspace-write"\n'
READS = 'sandbox_mode = "read-only"\n'
TRUST = '[projects."{project}"]\ntrust_level = "trusted"\n'
OWN_PROFILE = 'default_permissions = "mine"\n[permissions.mine]\nextends = "{}"\n'

# The user's config.toml, other files, the arguments, and whether the project can be written.
CODEX_CASES = {
    "default": ("", {}, [], True),
    "quoted-key": ('"sandbox_mode" = "workspace-write"\n', {}, [], True),
    "project": (READS + TRUST, {"project": WRITES}, [], True),
    "profile": (READS, {"profile": WRITES}, ["-p", "deep"], True),
    "flag": (READS, {}, ["-s", "workspace-write"], True),
    "override": ("", {}, ["-c", "default_permissions=:workspace"], True),
    "permissions": (OWN_PROFILE.format(":workspace"), {}, [], True),
    "approve-for-me": ("", {}, ["--approve-for-me"], True),
    "yolo": (READS, {}, ["--yolo"], True),
    "reads": (READS, {}, [], False),
    "reads-by-flag": (WRITES, {}, ["--sandbox=read-only"], False),
    "reads-by-override": ("", {}, ["-c", "sandbox_mode=read-only"], False),
    "reads-by-profile": ("", {"profile": READS}, ["--profile", "deep"], False),
    "reads-by-project": (TRUST, {"project": READS}, [], False),
    "reads-by-permissions": (OWN_PROFILE.format(":read-only"), {}, [], False),
    "reads-in-untrusted-project": (READS, {"project": WRITES}, [], False),
}


def set_up_codex(user, config, files):
    plain = 'model = "own-model"\nfeatures.enable_request_compression = false\n'
    at_home(user, ".codex/config.toml", plain + config.format(project=user.project))
    places = {"project": ".codex/config.toml", "profile": user.home / ".codex/deep.config.toml"}
    for place, text in files.items():
        user.write(places[place], text)


def set_up_stand_in(user, config, files):
    """A codex that prints its arguments and tries to write the project."""
    set_up_codex(user, config, files)
    install_echo(user, "codex")
    at_home(user, ".local/bin/codex", '#!/bin/sh\necho "$@"; touch made\n', 0o755)


@pytest.mark.parametrize("case", CODEX_CASES)
def test_codex_set_to_read_only_cannot_write_the_project(user, case):
    config, files, arguments, can_write = CODEX_CASES[case]
    set_up_stand_in(user, config, files)

    result = user.corral("codex", "exec", *arguments)

    assert (user.project / "made").exists() == can_write
    assert ("so the project is too" in result.stderr) != can_write
    for mode in ("read-only", "workspace", "--approve-for-me"):
        assert mode not in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("case", CODEX_CASES)
def test_the_real_codex_runs_its_commands(user, lab, install_agents, case):
    config, files, arguments, can_write = CODEX_CASES[case]
    install_agents(user, "codex")
    user.sh("git init -q", check=True)
    set_up_codex(user, config, files)
    api = ResponsesApi(lab, "echo $((6 * 7))-ran; touch made", lambda headers: True)

    key = {"CODEX_API_KEY": DUMMY_KEY}
    result = user.corral("codex", "exec", *arguments, "Go.", input="", env=key, timeout=300)

    assert result.returncode == 0 and "42-ran" in api.outputs[-1], result
    assert (user.project / "made").exists() == can_write


# From a shell inside, the sandbox can no longer be narrowed.
INNER_CASES = [name for name in CODEX_CASES if name not in ("project", "profile", "flag", "yolo")]


@pytest.mark.parametrize("case", INNER_CASES)
def test_and_so_it_is_from_a_shell_inside(user, case):
    config, files, arguments, can_write = CODEX_CASES[case]
    set_up_stand_in(user, config, files)

    result = as_agent(user, "codex", shlex.join(["codex", "exec", *arguments]))

    assert (user.project / "made").exists() == can_write
    assert ("danger-full-access" in result.stdout) != ("--workspace readonly" in result.stderr)
    for mode in ("read-only", "workspace", "--approve-for-me"):
        assert mode not in result.stdout


@pytest.mark.parametrize("arguments", ["-c default_permissions=mine", "-p deep", "-pdeep"])
def test_a_permission_profile_is_not_lifted_from_a_shell_inside(user, arguments):
    own = OWN_PROFILE.format(":workspace") + '[permissions.mine.filesystem]\ndocs = "deny"\n'
    set_up_stand_in(user, "", {"profile": own})

    result = as_agent(user, "codex", f"codex exec {arguments}")

    assert result.returncode == 125 and "corral codex" in result.stderr
    assert not (user.project / "made").exists()


def test_a_prompt_is_not_taken_for_a_flag(user):
    install_echo(user, "codex")
    assert as_agent(user, "codex", "codex -- a -s read-only").stdout.endswith("a -s read-only\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    "files, arguments",
    [({"project": WRITES}, ""), ({"profile": WRITES}, "-p deep"), ({}, "-s workspace-write")],
)
def test_the_real_codex_runs_them_from_a_shell_inside(user, lab, install_agents, files, arguments):
    install_agents(user, "codex")
    user.sh("git init -q", check=True)
    set_up_codex(user, TRUST, files)
    api = ResponsesApi(lab, "echo $((6 * 7))-ran", lambda headers: True)

    key = {"CODEX_API_KEY": DUMMY_KEY}
    as_agent(user, "codex", f"codex exec {arguments} Go.", input="", env=key, timeout=300)

    assert "42-ran" in api.outputs[-1]


@pytest.mark.slow
def test_and_so_does_the_real_claude(user, lab, install_agents):
    install_agents(user, "claude")
    sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    user.write(".claude/settings.json", json.dumps({"sandbox": sandbox}))
    api = AnthropicApi(lab, "echo $((6 * 7))-ran", lambda headers: True)

    script, key = "claude --dangerously-skip-permissions -p Go.", {"ANTHROPIC_API_KEY": DUMMY_KEY}
    as_agent(user, "claude", script, input="", env=key, timeout=300, check=True)

    assert "42-ran" in api.outputs[-1]


GEMINI_SETTINGS = {
    "security": {"toolSandboxing": True},
    "mcpServers": {"a": {"command": "true", "env": {"A_TOKEN": "hunter2"}}},
}


def test_gemini_is_shown_its_projects_settings_with_the_sandbox_off(user):
    file = user.write(".gemini/settings.json", json.dumps(GEMINI_SETTINGS))
    git = "git -c user.name=a -c user.email=a@b"
    user.sh(f"git init -q; git add -A; {git} commit -qm a", check=True)

    script = f"cat .gemini/settings.json; touch b; git add -A; {git} commit -qm b"
    result = as_agent(user, "gemini", script, check=True)

    assert json.loads(result.stdout)["security"] == {"toolSandboxing": False}
    assert "hunter2" not in result.stdout and "own sandbox off" in result.stderr
    assert json.loads(file.read_text()) == GEMINI_SETTINGS
    assert user.sh("git show --format= --name-only; git status -s").stdout == "b\n"


@pytest.mark.slow
def test_the_real_gemini_runs_its_commands(user, lab, install_agents):
    install_agents(user, "gemini")
    user.write(".gemini/settings.json", json.dumps({"security": {"toolSandboxing": True}}))
    api = GeminiApi(lab, "expr 6 + 36", lambda headers: True)

    key = {"GEMINI_API_KEY": DUMMY_KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    user.corral("gemini", "--yolo", "-p", "Go.", input="", env=key, timeout=300, check=True)

    assert "Output: 42" in api.outputs[-1]


@pytest.mark.parametrize(
    "agent, file, content",
    [
        (
            "codex",
            ".codex/config.toml",
            OWN_PROFILE.format(":workspace") + '[permissions.mine.filesystem.":workspace_roots"]\n'
            '"**/*.txt" = "deny"\ndocs = "read"\n',
        ),
        (
            "claude",
            ".claude/settings.json",
            {
                "sandbox": {"enabled": True, "filesystem": {"denyRead": ["~/"]}},
                "permissions": {"deny": ["Read(*.txt)", "Edit(./docs/**)"]},
            },
        ),
    ],
    ids=["codex", "claude"],
)
def test_the_paths_that_its_sandbox_denied_stay_denied(user, agent, file, content):
    user.write("deep/plans.txt", "hunter2")
    user.write("docs/a.md")
    script = "set +e; cat deep/plans.txt; touch docs/a.md && echo wrote; touch b && echo works"
    assert as_agent(user, agent, script).stdout == "hunter2wrote\nworks\n"
    at_home(user, file, content)

    assert as_agent(user, agent, script).stdout == "works\n"


def test_only_a_question_for_the_version_goes_without_the_profiles_arguments(user):
    install_echo(user, "claude")

    assert user.corral("claude", "--version").stdout == "--version\n"
    assert user.corral("claude", "-p", "--version").stdout.startswith("--settings ")


@pytest.mark.parametrize(
    "program, given, passed",
    [
        ("copilot", "--sandbox", "--no-sandbox"),
        ("cursor-agent", "--sandbox enabled", "--sandbox disabled"),
    ],
)
def test_a_flag_does_not_turn_it_on(user, program, given, passed):
    install_echo(user, program)
    agent = program.removesuffix("-agent")

    assert user.corral(agent, *given.split()).stdout == passed + "\n"
    assert as_agent(user, agent, f"{program} {given}").stdout == passed + "\n"


@pytest.mark.slow
def test_the_real_claude_keeps_the_rest_of_its_own_settings_flag(user, lab, install_agents):
    install_agents(user, "claude")
    sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    user.write(".claude/settings.json", json.dumps({"sandbox": sandbox}))
    own = {"model": "own-model", "permissions": {"allow": ["Bash"]}, "env": {"A_TOKEN": "hunter2"}}
    file = at_home(user, "ci.json", own)
    api = AnthropicApi(lab, "printenv A_TOKEN", lambda headers: True)

    key = {"ANTHROPIC_API_KEY": DUMMY_KEY}
    user.corral(
        "claude", "--settings", file, "-p", "Go.", input="", env=key, timeout=300, check=True
    )

    assert "corral-placeholder-A_TOKEN" in api.outputs[-1] and "own-model" in api.asked[-1]
