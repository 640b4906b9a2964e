"""corral scan and the scan key. Each secret is drawn when the test runs, and opens nothing."""

import json
import os
import random
import string

import pytest

LETTERS = string.ascii_letters + string.digits
DICE = random.Random(1)


def drawn(count, letters=LETTERS):
    return "".join(DICE.choices(letters, k=count - 1)) + "7"


TOKEN = "ghp_" + drawn(36)
KEY_LINES = ["-----BEGIN OPENSSH PRIVATE KEY-----", drawn(70), "-----END OPENSSH PRIVATE KEY-----"]
SECRETS = {
    "GitHub token": TOKEN,
    "AWS access key": "AKIA" + drawn(16, string.ascii_uppercase),
    "AWS secret key": "aws_secret_access_key = " + drawn(40),
    "Anthropic key": "sk-ant-api03-" + drawn(95),
    "OpenAI key": "sk-proj-" + drawn(120),
    "Slack token": "xoxb-" + drawn(50),
    "npm token": "//registry.test/:_authToken=npm_" + drawn(36),
    "Google API key": "AIza" + drawn(35),
    "password in a URL": f"postgres://app:{drawn(20)}@db.internal/app",
    "private key": "\\n".join(KEY_LINES),
}


def test_it_names_file_line_and_kind_but_no_value(user):
    user.write("src/all.py", "".join(f'# note\nx = "{text}"\n' for text in SECRETS.values()))
    user.write("deploy/id", "\r\n".join(KEY_LINES))
    user.write(".env", f"\ufeff# note\r\nDEBUG=1\r\nDB_PASSWORD={drawn(12)}\r\n")
    user.write("windows.txt", f"\n\n{TOKEN}\n".encode("utf-16"))
    user.write("odd\033[2J", TOKEN)
    password = drawn(9)
    user.sh(f"git init -q; git remote add origin https://me:{password}@host.test/a", check=True)

    result = user.corral("scan")

    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        ".env:3: .env file",
        ".git/config:7: credential in git's config",
        "deploy/id:1: private key",
        "odd\\x1b[2J:1: GitHub token",
        *(f"src/all.py:{2 * at + 2}: {kind}" for at, kind in enumerate(SECRETS)),
        "windows.txt:3: GitHub token",
    ]
    as_json = user.corral("scan", "--json")
    assert len(json.loads(as_json.stdout)["findings"]) == len(result.stdout.splitlines())
    for value in (password, *(text[-12:] for text in SECRETS.values())):
        assert value not in result.stdout + result.stderr + as_json.stdout


def test_what_only_resembles_a_secret_is_passed_over(user):
    user.write(".env.example", "TOKEN=fill-me-in\n")
    user.write(".env", "# TOKEN=x\nTOKEN=\n")
    user.write(
        "README.md",
        f"ghp_{'x' * 36} AKIAIOSFODNN7EXAMPLE https://user:password@example.com/\n"
        f'if line == "{KEY_LINES[0]}": pass\nbase64{TOKEN}\n',
    )
    user.write("program", b"\x7fELF\0" + TOKEN.encode())
    user.link("link", user.write(user.home / "outside", TOKEN))
    os.mkfifo(user.project / "pipe")
    user.write("node_modules/x/test.js", TOKEN)

    assert (user.corral("scan").returncode, user.corral("scan").stdout) == (0, "")
    assert user.corral("scan", "--all").stdout == "node_modules/x/test.js:1: GitHub token\n"
    assert user.corral("scan", "link").returncode == 1
    assert user.corral("scan", "missing").returncode == 125


def test_a_token_is_found_once_wherever_a_read_ends(user):
    ends = [(256 << 10) + shift for shift in (-4200, -4100, -4090, -20, 0, 10)]
    for at, end in enumerate(ends):
        user.write(f"{at}.log", "\n" * end + TOKEN + "\n" * (300 << 10))

    found = user.corral("scan").stdout.splitlines()

    assert found == [f"{at}.log:{end + 1}: GitHub token" for at, end in enumerate(ends)]


def test_what_cannot_be_read_is_not_called_clean(user):
    user.write("closed", TOKEN, mode=0)
    result = user.corral("scan")
    assert result.returncode == 125 and "cannot read" in result.stderr

    user.write("corral.yaml", "scan: hide")
    user.only_unconfined("chmod 600 closed; cat closed")


def test_warn_names_the_finds_and_a_plain_command_is_not_scanned(user):
    user.write("notes", TOKEN)
    assert user.confined("cat", "notes").stderr == ""
    user.write("corral.yaml", "scan: warn")

    result = user.confined("cat", "notes")

    assert result.stdout == TOKEN and "notes:1: GitHub token" in result.stderr
    assert TOKEN not in result.stderr
    assert "GitHub token" not in user.confined("true", flags=["--deny", "notes"]).stderr


@pytest.mark.parametrize("script", ["cat a/b/notes", "mv a c; cat c/b/notes", "cat .envrc"])
def test_hide(anyone, script):
    anyone.write("a/b/notes", TOKEN)
    anyone.write(".envrc", "export T=" + TOKEN)
    anyone.write("corral.yaml", "scan: hide")
    assert "are hidden" in anyone.only_unconfined(script).stderr


def test_refuse_until_each_file_is_denied_or_granted(user):
    user.write("one", TOKEN)
    user.write("two", TOKEN)
    user.write("corral.yaml", "scan: refuse")

    result = user.confined("touch", "ran", flags=["--deny", "one"])

    assert result.returncode == 125 and not (user.project / "ran").exists()
    assert "corral.yaml:1" in result.stderr and "two:1: GitHub token" in result.stderr
    user.confined("cat", "two", flags=["--deny", "one", "--ro", "two"], check=True)


def test_hide_takes_a_credential_out_of_gits_config(user):
    user.sh(f"git init -q; git remote add origin https://{TOKEN}@host.test/a", check=True)
    user.write("corral.yaml", "scan: hide\nworkspace: readonly")
    result = user.confined("git", "remote", "get-url", "origin", check=True)
    assert result.stdout == "https://host.test/a\n"


def test_a_project_needs_trust_to_loosen_an_agents_scan_or_the_users_own(user):
    agent = ["--agent", "claude"]
    user.write("notes", TOKEN)
    user.write("corral.yaml", "scan: off")
    assert user.confined("true", check=True).stderr == ""
    refused = user.confined("cat", "notes", flags=agent)
    assert refused.returncode == 125 and "corral.yaml:1" in refused.stderr
    assert "corral trust" in refused.stderr

    user.write(user.home / ".config/corral/config.yaml", "scan: warn")
    assert "corral trust" in user.confined("true").stderr
    user.corral("trust", check=True)
    assert user.confined("cat", "notes", flags=agent, check=True).stdout == TOKEN
