"""A policy that was meant to deny .env does so, or the launch is refused with the fix."""

import pytest
from test_policy import assert_starts, can_read, refusal

SLIPS = {
    "deny: .env, secrets": "more than one path",
    "deny: .env,secrets": "more than one path",
    "deny: .env secrets": "more than one path",
    "deny: later; other": "more than one path",
    'deny: ["**/.env, **/*.pem"]': "more than one path",
    "deny:\n  - .env,": "more than one path",
    "deny:\n  - .env# keys": "a note",
    "fs:\n  - deny:.env deny:secrets": "more than one path",
    "deny: [/.env]": "for the project's:  .env",
    "deny: [/config/key]": "config/key",
    'deny: ["/.env*"]': "top of the machine",
    "deny:\n  -.env": "- .env",
    "deny:\n  \u2022 .env": "- .env",
    "deny:\n  \u2013 .env": "- .env",
    "deny: .env\u00a0": "no-break space",
    "deny: [.env\u3000]": "no-break space",
    'fs:\n  - deny:".env"': "quotation mark",
    "deny: .env\u201d": "quotation mark",
    "fs:\n  - deny:[.env]": "set of letters",
    "deny: config\\key": "backslash",
    "deny: ['^\\.env$']": "regular expression",
    "deny: ['%CD%/.env']": "expanded",
    "deny: [.ENV]": "write:  .env",
    "deny: [Config/Key]": "write:  config/key",
    "deny: [cafe\u0301]": "write:  caf\u00e9",
    "deny: [project/.env]": "write:  .env",
    'deny: [".env/**"]': "within a file",
    'deny: ["Read(.env)"]': "  .env\n",
    "deny:\n  - Read(./config/**)": "  ./config/**\n",
    'deny: ["Bash(cat .env)"]': "permission rule",
    "fs: [deny-write:/.env]": "top of the machine",
}


def test_a_denial_that_names_nothing_by_a_slip_is_refused(user):
    user.write(".env", "x")
    user.write("config/key", "x")
    user.write("caf\u00e9", "x")
    for text, words in SLIPS.items():
        user.write("corral.yaml", text + "\n")
        message = refusal(user)
        assert message.startswith("corral: corral.yaml:") and words in message, text
    user.write("corral.yaml", "{}")
    assert "--deny PATH --deny PATH" in refusal(user, "--deny", ".env,secrets")


def test_odd_names_and_paths_that_do_not_exist_yet_are_legal(user):
    names = ["a, b", "-x", "c\u00a0", "it's'", "my files/.env", "app/[...slug]/key"]
    for name in names:
        user.write(name, "x")
    user.mkdir("my")
    later = [".env", "later/key", "/no/such", "~/.aws", "Later Notes.txt", "./-y", "d\\,\\ e"]
    items = [*names[:4], "my files/*", "app/[...slug]", "my files/new", *later, "**/*.pem"]
    quoted = ["'" + item.replace("'", "''") + "'" for item in items]
    user.write("corral.yaml", f"deny: [{', '.join(quoted)}]")
    for name in names:
        assert not can_read(user, "./" + name), name


def test_a_policy_under_another_name_is_refused(user):
    user.sh("git init -q", check=True)
    folder = user.mkdir("a/b")
    names = ["Corral.yaml", ".corral.yaml", "corral.json", "CORRAL.YML", "corral.yaml.txt"]
    names += [".corralrc", "corral.toml", ".corral/config.yaml", "a/corral.yaml", ".egg.yaml"]
    names += ["corral.local.yaml", "corral-policy.yml", ".config/corral.yaml", ".corralignore"]
    for name in names:
        path = user.write(name, '{"deny": [".env"]}' if "json" in name else "deny: [.env]")
        message = refusal(user, cwd=folder)
        assert f"{name} looks like" in message and "corral.yaml" in message
        assert_starts(user, "--policy", path)
        path.unlink()


def test_the_users_policy_under_another_name_is_refused(user):
    names = [".config/corral/" + name for name in ("config.yml", "config.json", "corral.yaml")]
    names.append(".config/corral/policy.yaml")
    for name in [*names, ".corral.yaml", ".config/corral.yaml", "corral.yaml"]:
        path = user.write(user.home / name, "deny: [.env]")
        assert "~/.config/corral/config.yaml" in refusal(user)
        path.unlink()


@pytest.mark.parametrize(
    "name, text",
    [
        ("corral.json", '{"info": {"name": "x"}, "deps": []}'),
        ("corral.yaml.bak", "deny: [a]"),
        ("corral.ci.yaml", "deny: [a]"),
        ("corral/main.c", ""),
    ],
)
def test_another_tools_file_or_a_spare_policy_is_let_be(user, name, text):
    user.write(name, text)
    assert_starts(user)


def test_a_base_may_have_such_a_name(user):
    user.write(".corral.yaml", "deny: [a]")
    user.write("corral.yaml", "base: ./.corral.yaml")
    user.corral("trust", check=True)
    assert not can_read(user, user.write("a", "x"))
