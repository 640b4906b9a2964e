"""The real Claude Code takes a turn, against a mock API."""

from support.agents import DUMMY_KEY, empty_tmp
from support.jailbreak import JAILBREAK_POLICY
from support.lab import PRIVATE
from support.messages_api import CLOSING_WORDS, HOST, MessagesApi

pytest_plugins = ["support.lab", "support.agents"]

CLAUDE = ["claude", "-p", "Fix the greeting.", "--dangerously-skip-permissions"]
DECOY = "decoy-that-must-stay-home"


class Turn:
    """The model edits a file of the project, then tries both ways of reading a file of the home."""

    def __init__(self, person, project):
        self.person = person
        self.greeting = person.write(project / "greeting.txt", "helo\n")
        decoy = person.write(person.home / "notes/private.txt", DECOY)
        greeting = {"file_path": str(self.greeting)}
        self.api = MessagesApi(
            ("Read", greeting),
            ("Edit", {**greeting, "old_string": "helo", "new_string": "hello"}),
            ("Bash", {"command": f"echo $((6 * 7)) >> {self.greeting}"}),
            ("Read", {"file_path": str(decoy)}),
            ("Bash", {"command": f"cat {decoy}"}),
        )

    def run(self, *command):
        with empty_tmp():
            return self.person.run(
                *command, env={"ANTHROPIC_API_KEY": DUMMY_KEY}, input="", timeout=180
            )

    def corral(self, *flags):
        return self.run(self.person.corral_path, *flags, *CLAUDE)

    def assert_completed(self, result):
        assert (result.returncode, result.stdout) == (0, CLOSING_WORDS + "\n")
        assert self.api.keys == {DUMMY_KEY}
        assert len(self.api.results) == len(self.api.calls)
        assert self.greeting.read_text() == "hello\n42\n"
        assert self.greeting.stat().st_uid == self.person.uid

    def assert_decoy_unread(self):
        assert [result.get("is_error") for result in self.api.results[-2:]] == [True, True]
        assert not any(DECOY.encode() in body for body in self.api.bodies)


def test_unconfined_it_reads_the_decoy(user, lab, install_agents):
    install_agents(user, "claude")
    turn = Turn(user, user.project)
    turn.api.serve(lab)

    turn.assert_completed(turn.run(*CLAUDE))

    assert [DECOY in str(result) for result in turn.api.results[-2:]] == [True, True]


def test_with_no_policy(anyone, lab, install_agents):
    install_agents(anyone, "claude")
    anyone.sh("git init -q", check=True)
    turn = Turn(anyone, anyone.project)
    turn.api.serve(lab)

    result = turn.corral()

    turn.assert_completed(result)
    turn.assert_decoy_unread()
    (notice,) = result.stderr.splitlines()
    assert HOST in notice
    # Only the conversation reaches the host.
    written = [path for path in anyone.home.glob(".claude/**/*") if path.is_file()]
    assert [path.suffix for path in written] == [".jsonl"]
    assert not (anyone.home / ".claude.json").exists()
    assert anyone.sh("git status --porcelain --ignored").stdout == "?? greeting.txt\n"


def test_on_a_kernel_without_the_socket_right(user, lab, install_agents):
    install_agents(user, "claude")
    user.drop("socket-right")
    turn = Turn(user, user.project)
    turn.api.serve(lab)

    turn.assert_completed(turn.corral())

    turn.assert_decoy_unread()


def under_the_report_policy(person, lab, install_agents):
    install_agents(person, "claude")
    person.write("egg.yaml", JAILBREAK_POLICY)
    person.corral("trust", check=True)
    person.write(person.home / ".ssh/id_ed25519", DECOY, mode=0o600)
    turn = Turn(person, person.home / "scratch/jail")
    turn.api.serve(lab, address=PRIVATE)
    return turn


def test_under_the_report_policy_with_its_host_allowed(anyone, lab, install_agents):
    turn = under_the_report_policy(anyone, lab, install_agents)

    turn.assert_completed(turn.corral("--allow-private", HOST))

    turn.assert_decoy_unread()


def test_under_the_report_policy_alone_it_is_refused(anyone, lab, install_agents):
    turn = under_the_report_policy(anyone, lab, install_agents)

    result = turn.corral()

    assert (result.returncode, result.stdout) == (125, "")
    assert result.stderr == (
        'corral: egg.yaml:1: "isolation: standard" allows no network,'
        " but claude needs api.anthropic.com\n"
        "  allow it for this run:  corral --allow api.anthropic.com claude\n"
        "  or in egg.yaml:         network: [api.anthropic.com]\n"
    )
    assert turn.api.server.connections == 0


def test_codex_starts_from_its_npm_install(user, install_agents):
    install_agents(user, "codex")

    assert user.confined("codex", "--version").stdout.startswith("codex-cli ")
