"""Ollama's client from conda-forge and GitHub Copilot CLI from npm, against mocks."""

import json

import pytest
from support.agents import link_or_copy
from support.lab import PRIVATE, Site
from support.model_apis import CLOSING_WORDS, CopilotApi
from support.tmux import Tmux
from support.tools import conda_program
from support.user import wait_until

pytest_plugins = ["support.lab", "support.agents"]
pytestmark = pytest.mark.slow


class OllamaServer(Site):
    def respond(self):
        model = {"name": "own:latest", "model": "own:latest", "digest": "0" * 64, "size": 1}
        answers = {
            "/api/tags": {"models": [model]},
            "/api/ps": {"models": [model]},
            "/api/show": {"capabilities": ["completion"]},
            "/api/generate": {"response": CLOSING_WORDS, "done": True},
            "/api/chat": {"message": {"role": "assistant", "content": CLOSING_WORDS}, "done": True},
        }
        self.reply(json.dumps(answers.get(self.path, {"status": "success"})) + "\n")


@pytest.fixture
def ollama_user(user):
    folder = user.mkdir(user.home / "conda/bin")
    program = conda_program("ollama")
    link_or_copy(program, folder / "ollama")
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        library = (program.parents[1] / "lib" / name).resolve()
        link_or_copy(library, user.mkdir(folder.parent / "lib") / name)
    user.env["PATH"] = f"{folder}:{user.env['PATH']}"
    return user


@pytest.mark.parametrize("host", ["", "models.test:8080"])
def test_ollama_talks_to_a_model_and_cannot_pull_or_remove_one(ollama_user, lab, host):
    user = ollama_user
    if host:
        user.env["OLLAMA_HOST"] = host
        server = lab.serve("models.test", handler=OllamaServer, port=8080, address=PRIVATE)
    else:
        server = lab.serve(handler=OllamaServer, port=11434, address="127.0.0.1")

    assert "own:latest" in user.corral("ollama", "list", check=True).stdout
    result = user.corral("ollama", "run", "own", "Hello.", input="", check=True)
    assert CLOSING_WORDS in result.stdout and "to allow" not in result.stderr

    for command, path in (("pull", "/api/pull"), ("rm", "/api/delete")):
        assert user.corral("ollama", command, "own").returncode != 0
        assert path not in (request.path for request in server.requests)
        user.run("ollama", command, "own", check=True)
        assert path in (request.path for request in server.requests)


def test_ollama_holds_a_conversation_in_a_terminal(ollama_user, lab):
    lab.serve(handler=OllamaServer, port=11434, address="127.0.0.1")
    tmux = Tmux(ollama_user)
    tmux.type("corral ollama run own; echo ended $?")
    tmux.expect(">>>")
    tmux.type("Hello.")
    tmux.expect(CLOSING_WORDS)
    tmux.type("/bye")
    tmux.expect("ended 0")


TOKEN = "github_pat_dummy_token_for_the_mock_api"
WORK = "echo $((6 * 7)) >>answer.txt; env | grep -i token; cat ~/private.txt"


@pytest.fixture
def copilot_api(user, lab, install_agents):
    install_agents(user, "copilot")
    user.sh("git init -q", check=True)
    user.env["COPILOT_GITHUB_TOKEN"] = TOKEN
    for path, text in {
        "private.txt": "decoy-that-must-stay-home",
        ".config/corral/config.yaml": "dangerously_skip_permissions: true\n",
        ".copilot/copilot-instructions.md": "Own-instructions.",
        ".copilot/skills/pirate/SKILL.md": "---\nname: pirate\ndescription: Arr\n---\nArr.\n",
    }.items():
        user.write(user.home / path, text)
    return CopilotApi(lab, WORK, lambda headers: TOKEN in headers["Authorization"])


def test_copilot_takes_a_turn_with_the_users_set_up_and_resumes(user, copilot_api):
    result = user.corral("copilot", "-p", "Remember the albatross.", input="", timeout=300)
    paths = [request.path for request in copilot_api.server.requests]
    assert result.returncode == 0 and CLOSING_WORDS in result.stdout, (result, paths)
    assert "to allow" not in result.stderr
    told = "".join(copilot_api.asked)
    for text in ("Own-instructions.", "pirate", "corral sandbox", "No such file"):
        assert text in told
    assert TOKEN not in told and "decoy" not in told

    copilot_api.asked.clear()
    user.corral("copilot", "--continue", "-p", "Again.", input="", timeout=300, check=True)
    assert "albatross" in "".join(copilot_api.asked)
    assert (user.project / "answer.txt").read_text() == "42\n42\n"


def test_copilot_takes_a_turn_in_a_terminal(user, copilot_api):
    tmux = Tmux(user)
    tmux.type("corral copilot -i Work.")
    wait_until(lambda: "trust" in tmux.screen() or CLOSING_WORDS in tmux.screen(), tmux.screen, 200)
    tmux.press_until(["Enter"], lambda screen: CLOSING_WORDS in screen)
    assert (user.project / "answer.txt").read_text() == "42\n"
