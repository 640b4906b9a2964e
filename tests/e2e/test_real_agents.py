"""Claude Code, Codex, Gemini CLI and opencode from npm, against mock models and OAuth servers."""

import dataclasses
import json

import pytest
from support.agents import DUMMY_KEY, empty_tmp
from support.model_apis import CLOSING_WORDS, AnthropicApi, GeminiApi, ResponsesApi
from support.oauth import CODE, SIGNATURE, ChatGptOAuthServer, OAuthServer
from support.records import state_of
from support.tmux import Tmux
from support.user import wait_until

pytest_plugins = ["support.lab", "support.agents"]
pytestmark = pytest.mark.slow

WORK = "echo $((6 * 7)) >>answer.txt; env | grep -i -e key -e token; cat ~/private.txt"
DECOY = "decoy-that-must-stay-home"


@dataclasses.dataclass
class Agent:
    name: str
    api: type
    key: str
    unattended: str  # the words before a prompt
    resumed: str
    files: dict  # the user's set-up
    ready: str  # on the screen when it takes a prompt
    first_questions: dict  # what it asks once in any new project, and the keys to answer with
    oauth: type = None


def skill(folder):
    return {f"{folder}/pirate/SKILL.md": "---\nname: pirate\ndescription: Arr-skill\n---\nArr.\n"}


CLAUDE = Agent(
    "claude",
    AnthropicApi,
    "ANTHROPIC_API_KEY",
    "-p",
    "--continue -p",
    {
        ".claude/CLAUDE.md": "Own-instructions.",
        ".claude/settings.json": json.dumps(
            {"model": "own-model", "skipDangerousModePermissionPrompt": True}
        ),
        **skill(".claude/skills"),
    },
    "bypass permissions on",
    {"Yes, I trust this folder": ["Down", "Enter"]},
    OAuthServer,
)
CODEX = Agent(
    "codex",
    ResponsesApi,
    "CODEX_API_KEY",
    "exec",
    "exec resume --last",
    {
        ".codex/AGENTS.md": "Own-instructions.",
        ".codex/config.toml": 'model = "own-model"\nfeatures.enable_request_compression = false\n',
        **skill(".codex/skills"),
    },
    "own-model",
    {"Trust": ["Enter"]},
    ChatGptOAuthServer,
)
GEMINI = Agent(
    "gemini",
    GeminiApi,
    "GEMINI_API_KEY",
    "-p",
    "--resume latest -p",
    {
        ".gemini/GEMINI.md": "Own-instructions.",
        ".gemini/settings.json": '{"model": {"name": "own-model"}} // mine',
        ".gemini/trustedFolders.json": '{"/var": "TRUST_FOLDER"}',
        **skill(".gemini/skills"),
    },
    "Type your message",
    {},
)
OPENCODE = Agent(
    "opencode",
    AnthropicApi,
    "ANTHROPIC_API_KEY",
    "run",
    "run --continue",
    {
        ".config/opencode/AGENTS.md": "Own-instructions.",
        ".config/opencode/opencode.json": json.dumps(
            {
                "model": "anthropic/own-model",
                "provider": {"anthropic": {"models": {"own-model": {}}}},
                "permission": {"bash": "ask"},
            }
        ),
        **skill(".config/opencode/skills"),
    },
    "Ask anything",
    {},
)


def each(*agents):
    return pytest.mark.parametrize("agent", agents, ids=lambda agent: agent.name)


@pytest.fixture
def developer(user, install_agents, agent):
    install_agents(user, agent.name)
    user.sh("git init -q", check=True)
    user.write(user.home / "private.txt", DECOY)
    user.write(user.home / ".config/corral/config.yaml", "dangerously_skip_permissions: true\n")
    for path, text in agent.files.items():
        user.write(user.home / path, text)
    return user


def with_key(user, lab, agent):
    user.env[agent.key] = DUMMY_KEY
    return agent.api(lab, WORK, lambda headers: DUMMY_KEY in str(headers))


def take_turn(user, agent, words, prompt="Do the work."):
    result = user.corral(agent.name, *words.split(), prompt, input="", timeout=300)
    assert result.returncode == 0 and CLOSING_WORDS in result.stdout, result
    return result


def turns_taken(user):
    return (user.project / "answer.txt").read_text().count("42")


@each(CLAUDE, CODEX, GEMINI, OPENCODE)
def test_unattended_with_the_users_set_up_and_resumed(developer, lab, agent):
    api = with_key(developer, lab, agent)

    result = take_turn(developer, agent, agent.unattended, "Remember the albatross.")

    assert "to allow:" not in result.stderr
    told = "".join(api.asked) + api.server.requests[-1].path
    for text in ("Own-instructions.", "pirate", "own-model", "corral sandbox"):
        assert text in told
    assert "No such file" in api.outputs[-1] and DECOY not in told and DUMMY_KEY not in told

    api.asked.clear()
    take_turn(developer, agent, agent.resumed)
    assert "albatross" in "".join(api.asked)
    assert turns_taken(developer) == 2
    assert all((developer.home / path).read_text() == text for path, text in agent.files.items())


def converse(tmux, agent, questions):
    tmux.type(f"clear; corral {agent.name}; echo ended $((1 + 1))")
    for question, keys in questions.items():
        wait_until(lambda: question in tmux.screen(), tmux.screen, 200)
        tmux.press_until(keys, lambda screen: question not in screen)
    wait_until(lambda: agent.ready in tmux.screen(), tmux.screen, 200)
    tmux.press_until(["-l", "Work."], lambda screen: "Work." in screen)
    tmux.press_until(["Enter"], lambda screen: CLOSING_WORDS in screen)
    tmux.press_until(["C-c", "C-c"], lambda screen: "ended 2" in screen)


@each(CLAUDE, CODEX, GEMINI, OPENCODE)
def test_interactive_with_no_onboarding_or_key_prompt(developer, lab, agent):
    with_key(developer, lab, agent)
    tmux = Tmux(developer)

    converse(tmux, agent, agent.first_questions)
    converse(tmux, agent, {})

    assert turns_taken(developer) == 2


@each(CLAUDE, CODEX)
def test_detached_and_attached_later(developer, lab, agent):
    with_key(developer, lab, agent)
    tmux = Tmux(developer)
    converse(tmux, agent, agent.first_questions)
    assert tmux.run(f"clear; corral --detach --name long {agent.name}") == 0
    try:
        for visit in range(2):
            tmux.type("clear; corral attach long")
            wait_until(lambda: agent.ready in tmux.screen(), tmux.screen, 200)
            if visit == 0:
                tmux.press_until(["-l", "Work."], lambda screen: "Work." in screen)
                tmux.press_until(["Enter"], lambda screen: CLOSING_WORDS in screen)
            tmux.expect(CLOSING_WORDS)
            tmux.press("C-\\")
            tmux.expect("goes on")
        assert developer.corral("exec", "long", "cat", "answer.txt").stdout == "42\n42\n"
    finally:
        developer.corral("stop", "long")


def assert_no_token_inside(user, api):
    (home,) = state_of(user).glob("projects/*/home")
    texts = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    for text in (*texts, "".join(api.asked).encode()):
        assert not any(mark.encode() in text for mark in ("real-access", "real-refresh", SIGNATURE))


@each(CLAUDE, CODEX)
def test_with_the_hosts_subscription_which_stays_logged_in(developer, lab, agent):
    oauth = agent.oauth(lab)
    api = agent.api(lab, WORK, oauth.accepts)
    oauth.log_in(developer, seconds=-1)

    take_turn(developer, agent, agent.unattended)
    converse(Tmux(developer), agent, agent.first_questions)

    assert (oauth.grants, api.rejected) == (["refresh_token"], 0)
    assert_no_token_inside(developer, api)

    # The agent on the host must now refresh with what corral stored, and corral then with its.
    oauth.access = "expired"
    locks = []
    oauth.while_refreshing = lambda: locks.extend(developer.home.glob(".claude/.oauth*.lock"))
    with empty_tmp():
        outside = developer.run(
            agent.name, agent.unattended, "Hello.", input="", timeout=300, env=lab_trust(lab)
        )
    assert CLOSING_WORDS in outside.stdout
    assert [lock.name for lock in locks] == [".oauth_refresh.lock"] * (agent is CLAUDE)
    oauth.access = "expired"
    take_turn(developer, agent, agent.unattended)
    assert oauth.grants == ["refresh_token"] * 3


def lab_trust(lab):
    return {"SSL_CERT_FILE": str(lab.ca.path), "NODE_EXTRA_CA_CERTS": str(lab.ca.path)}


@each(CLAUDE, CODEX)
def test_logging_in_from_inside(developer, lab, agent):
    oauth = agent.oauth(lab)
    api = agent.api(lab, WORK, oauth.accepts)
    tmux = Tmux(developer)

    if agent is CLAUDE:
        tmux.type("corral claude auth login; echo ended $?")
        tmux.expect("Paste code")
        tmux.type(f"{CODE}#state")
    else:
        tmux.type("corral codex login --device-auth; echo ended $?")
    tmux.expect_line("ended 0")

    oauth.access = "expired"
    take_turn(developer, agent, agent.unattended)
    assert oauth.grants == ["authorization_code", "refresh_token"]
    assert_no_token_inside(developer, api)
    assert not (developer.home / oauth.file).exists()


@each(CLAUDE, CODEX)
def test_its_own_sandbox_is_turned_off(developer, lab, agent):
    """The user's settings turn it on, and nothing skips the permissions."""
    (developer.home / ".config/corral/config.yaml").unlink()
    sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    settings = {"sandbox": sandbox, "permissions": {"allow": ["Bash"]}}
    developer.write(developer.home / ".claude/settings.json", json.dumps(settings))
    codex = 'sandbox_mode = "workspace-write"\n' + CODEX.files[".codex/config.toml"]
    developer.write(developer.home / ".codex/config.toml", codex)
    developer.env[agent.key] = DUMMY_KEY
    agent.api(lab, "make -s", lambda headers: DUMMY_KEY in str(headers))
    developer.write("Makefile", "all:; echo 42 >answer.txt\n")
    take_turn(developer, agent, agent.unattended)
    assert turns_taken(developer) == 1
