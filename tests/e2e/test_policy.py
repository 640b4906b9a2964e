"""Policy files, trust and the command line, through the real binary."""

import os

import pytest

SECRET = "hunter2-not-for-the-screen"


def attempt(user, *flags, **options):
    """Runs a command that leaves a mark if it starts."""
    mark = user.project / "started"
    mark.unlink(missing_ok=True)
    result = user.confined("touch", mark, flags=flags, **options)
    assert mark.exists() == (result.returncode == 0), result.stderr
    return result


def assert_starts(user, *flags, **options):
    assert attempt(user, *flags, **options).returncode == 0


def refusal(user, *flags, **options):
    result = attempt(user, *flags, **options)
    assert (result.returncode, result.stdout) == (125, "")
    reason, *fixes = result.stderr.splitlines()
    assert reason.startswith("corral: ") and fixes
    return result.stderr


def can_read(user, path, *flags, **options):
    result = user.confined("cat", path, flags=flags, **options)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 0


MISTAKES = {
    "unknown key": ("cpus: 1\nnetwrok: none\n", 2, "did you mean:  network"),
    "unknown value": ("isolation: stirct\n", 1, "did you mean:  strict"),
    "repeated key": ("deny: [a]\n\ndeny: [b]\n", 3, "line 1"),
    "unquoted star": ("cpus: 1\nnetwork: *\n", 2, "in quotes"),
    "empty": ("", 1, "empty"),
    "too deep": ("deny: " + "[" * 2000, 1, "deep"),
    "unconfined": ("isolation: privileged\n", 1, "never runs unconfined"),
    "escape sequence": ('"\\e]0;x\\a": 1\n', 1, "\\x1b]0;x\\x07"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_stops_the_launch(user, mistake):
    text, line, words = MISTAKES[mistake]
    user.write("egg.yaml", text)
    message = refusal(user)
    assert message.startswith(f"corral: egg.yaml:{line}: ") and words in message


def test_a_missing_or_oversized_file_stops_the_launch(user):
    assert "gone.yaml: no such policy file" in refusal(user, "--policy", "gone.yaml")
    user.write("top.yaml", "cpus: 1\nbase: ./gone.yaml\n")
    assert "top.yaml:2: gone.yaml: no such" in refusal(user, "--policy", "top.yaml")
    os.truncate(user.write("corral.yaml"), 1 << 32)
    assert "corral.yaml: larger than 1 MiB" in refusal(user)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_enforced(user, encoding):
    user.write("café", "x")
    assert can_read(user, "café")
    user.write("corral.yaml", 'memory: 1 gb\r\nfs: ["DENY:café"]\r\n'.encode(encoding))
    assert not can_read(user, "café")


def test_later_layers_win(user):
    def limit(*flags):
        return user.confined_sh("ulimit -n", flags=flags).stdout.strip()

    user.write(user.home / "dotfiles/corral.yaml", "max_fds: 300\n")
    user.link(user.home / ".config/corral/config.yaml", user.home / "dotfiles/corral.yaml")
    assert limit() == "300"
    user.write("corral.yaml", '{"resources": {"max_fds": 200}}')
    assert limit() == "200"
    assert limit("--max-fds", "400") == "400"
    user.write(user.home / ".config/corral/bases/small.yaml", "max_fds: 100\n")
    assert limit("--policy", user.write("other.yaml", "base: small\n")) == "100"


def test_a_rule_starts_at_the_project_and_a_flag_at_the_current_folder(user):
    project = user.mkdir(user.home / "odd [a]*: name")
    user.run("git", "init", "-q", cwd=project, check=True)
    top, inner = user.write(project / "key.pem"), user.write(project / "sub/key.pem")
    options = {"cwd": inner.parent}
    assert can_read(user, top, "--deny", "*.pem", **options)
    assert not can_read(user, inner, "--deny", "*.pem", **options)
    user.write(project / "corral.yaml", 'deny: ["*.pem"]\n')
    assert not can_read(user, top, **options)
    assert can_read(user, inner, **options)


def test_a_grant_needs_trust_and_an_edit_takes_it_away(anyone):
    note = anyone.write(anyone.home / "notes/a", "x")
    anyone.write("corral.yaml", 'deny: [a]\nfs: ["ro:~/notes"]\n')
    message = refusal(anyone)
    assert "corral.yaml:2: " in message and "corral trust" in message
    shown = anyone.corral("trust", check=True).stdout
    assert "corral.yaml:2  lets the sandbox read ~/notes" in shown
    assert can_read(anyone, note)
    anyone.write("corral.yaml", 'deny: [a]\nfs: ["rw:~/notes"]\n')
    assert "changed since it was trusted" in refusal(anyone)


def test_trust_covers_the_bases_and_one_path(user):
    for folder in (user.project, user.home / "copy"):
        user.write(folder / "corral.yaml", "base: shared/base.yaml\n")
        user.write(folder / "shared/base.yaml", "env: [A]\n")
    assert "shared/base.yaml:1  passes the variable A" in user.corral("trust").stdout
    assert_starts(user)
    assert "not trusted" in refusal(user, cwd=user.home / "copy")
    user.write("shared/base.yaml", "env: [B]\n")
    assert "shared/base.yaml has changed" in refusal(user)


def test_a_record_of_another_version_trusts_nothing(user):
    user.write("corral.yaml", "env: [A]\n")
    user.corral("trust", check=True)
    (record,) = (user.home / ".local/state/corral/trust").iterdir()
    record.write_text(record.read_text().replace("corral-trust 1", "corral-trust 2"))
    assert "not trusted" in refusal(user)


@pytest.mark.parametrize(
    "low, high",
    [
        ("max_pids: 64", "max_pids: 4097"),
        ("memory: 1GB", "memory: 99TB"),
        ("disk: 64M", "disk: 99T"),
    ],
)
def test_a_limit_above_the_default_needs_trust(user, low, high):
    user.write("corral.yaml", low)
    assert_starts(user)
    user.write("corral.yaml", high)
    assert "corral trust" in refusal(user)


def test_an_untrusted_file_runs_no_command_and_opens_no_base(user):
    mark = user.home / "ran"
    user.write("corral.yaml", f"secrets: {{A: {{hosts: [a.test], command: [touch, {mark}]}}}}")
    assert "not trusted" in refusal(user)
    assert not mark.exists()
    user.write(user.home / "secret", f"{SECRET}: 1\n")
    user.write("corral.yaml", "base: ~/secret\n")
    message = refusal(user)
    assert "not trusted" in message and SECRET not in message


def test_links_in_the_project_are_not_read(user):
    secret = user.write(user.home / "secret", f"{SECRET}: 1\n")
    assert SECRET in refusal(user, "--policy", secret)
    link = user.link("corral.yaml", secret)
    assert SECRET not in refusal(user)
    link.rename(user.project / "base.yaml")
    user.write("corral.yaml", "base: base.yaml\n")
    result = user.corral("trust")
    assert result.returncode == 125 and SECRET not in result.stdout + result.stderr


def test_a_pipe_in_place_of_the_policy_does_not_hang(user):
    os.mkfifo(user.project / "corral.yaml")
    assert "not a regular file" in refusal(user)


@pytest.mark.parametrize("other", ["corral.yaml", "corral.yml", "sub/egg.yaml"])
def test_no_policy_file_is_passed_over(user, other):
    user.run("git", "init", "-q", check=True)
    user.write("egg.yaml", "deny: [a]\n")
    folder = user.mkdir("sub")
    assert_starts(user, cwd=folder)
    user.write(other, "deny: [b]\n")
    assert other in refusal(user, cwd=folder)


def test_an_agent_is_refused_rather_than_given_a_network(user):
    user.write("egg.yaml", "isolation: standard\n")
    result = user.corral("claude")
    assert result.returncode == 125
    assert result.stderr == (
        'corral: egg.yaml:1: "isolation: standard" allows no network,'
        " but claude needs api.anthropic.com\n"
        "  allow it for this run:  corral --allow api.anthropic.com claude\n"
        "  or in egg.yaml:         network: [api.anthropic.com]\n"
    )


def test_words_after_the_commands_name_are_its_own(user):
    user.write("bin/claude", '#!/bin/sh\nprintf "%s\\n" "$@"\n', 0o755)
    env = {"PATH": f"{user.project}/bin:{user.env['PATH']}"}
    words = ["--help", "--memory", "", "--", "run"]
    printed = user.corral("--cpus", "1", "claude", *words, env=env, check=True).stdout.splitlines()
    assert printed == ["--settings", '{"sandbox":{"enabled":false}}', *words]
    assert user.corral("--env=A=-b", "run", "printenv", "-0", "A").stdout == "-b\0"


@pytest.mark.parametrize(
    "line, words",
    [
        ("", "corral --help"),
        ("run", "no command"),
        ("expain", "explain"),
        ("ls", "corral run -- ls"),
        ("gemeni", "gemini"),
        ("run --alow a.test -- true", "--allow"),
        ("run --ro -- true", "--ro needs a value"),
        ("run --nested=no -- true", "takes no value"),
        ("run --memory lots -- true", "--memory: "),
        ("run --policy a --policy b -- true", "more than once"),
        ("shell extra", "unexpected argument"),
        ("trust", "no corral.yaml"),
    ],
)
def test_misuse_exits_125(user, line, words):
    result = user.corral(*line.split())
    assert (result.returncode, result.stdout) == (125, "")
    assert words in result.stderr


def test_help_and_version(user):
    assert user.corral("--version", check=True).stdout.startswith("corral 0.")
    for words in (["--help"], ["run", "-h"]):
        text = user.corral(*words, check=True).stdout
        assert "--allow-private RULE" in text and "Examples:" in text


def test_closed_standard_streams(user):
    user.sh(f"{user.corral_path} run -- sh -c 'cat && echo && echo ok > result' <&- >&- 2>&-")
    assert (user.project / "result").read_text() == "ok\n"
