"""Where a repository's token comes from, and what corral says about it."""

import json
import subprocess

import pytest
from support.github import TOKEN, check_out, configure, stamp, token_of
from support.tools import require
from support.user import ask, wait_until

pytest_plugins = ["support.lab", "support.github"]

BRANCH = ["--branch", "fix"]
EXPIRY = "GitHub_Authentication_Token_Expiration"


@pytest.fixture(scope="module")
def app_key(scratch):
    key = scratch / "app.pem"
    script = f"openssl genrsa -traditional -out {key}; openssl rsa -in {key} -pubout -out {key}.pub"
    subprocess.run(script, shell=True, check=True, capture_output=True)
    return key


@pytest.fixture
def app(github, user, app_key):
    github.app_public_key = f"{app_key}.pub"
    key = user.write(user.home / "keys/app.pem", app_key.read_text(), 0o600)
    return {"acme/*": {"app": 4711, "key": str(key)}}


def test_the_closest_source_is_read_once_and_again_when_rejected(github, user):
    store = user.write(user.folder / "token", TOKEN)
    command = ["sh", "-c", f"cat {store}; echo >> {store}.reads"]
    configure(user, tokens={"acme/shop": {"command": command}, "acme/*": {"env": "OTHER"}})
    flags = ["--repo", "acme/shop", "--env", "*"]
    shell = user.start_confined("sh", flags=flags, env={"OTHER": "another-repositorys"})
    assert ask(shell, f"! env | grep -e {TOKEN} -e another-") == 0
    assert (user.folder / "token.reads").read_text() == "\n"
    store.write_text("ghp_rotated_since_then")
    github.tokens = {"ghp_rotated_since_then": {}}
    assert ask(shell, "git push") == 0


def test_the_login_of_gh_is_the_default(github, user):
    require("gh")
    del user.env["GH_TOKEN"]
    check_out(user)
    result = user.confined("git", "fetch", flags=BRANCH)
    assert result.returncode != 0 and "gh auth login" in result.stderr
    login = {"github.com": {"oauth_token": TOKEN, "user": "octo"}}
    user.write(user.home / ".config/gh/hosts.yml", json.dumps(login))
    user.confined("git", "fetch", flags=BRANCH, check=True)


def test_an_app_mints_a_narrow_token_and_renews_it(github, user, app):
    check_out(user)
    configure(user, tokens=app)
    github.app_token_seconds = 20  # within the margin, so due at once
    shell = user.start_confined("sh", flags=[*BRANCH, "--ro", str(user.home / "keys")])
    assert ask(shell, "cat ~/keys/app.pem") != 0
    wait_until(lambda: ask(shell, "git ls-remote") == 0 and len(github.minted) > 1)
    assert token_of(github.requests[-1]).startswith("ghs_minted")
    reads = dict.fromkeys(("metadata", "issues", "actions"), "read")
    writes = dict.fromkeys(("contents", "pull_requests"), "write")
    assert github.minted[0] == {"repositories": ["shop"], "permissions": reads | writes}


def test_a_minted_token_follows_the_clones_own_policy(github, user, app):
    configure(user, tokens=app, permissions={"workflows": "write"})
    github.commit("acme/shop", "fix", {"corral.yaml": "github: {permissions: {workflows: none}}"})
    user.confined("git", "ls-remote", flags=["--repo", "acme/shop", *BRANCH], check=True)
    assert ["workflows" in each["permissions"] for each in github.minted] == [True, False]


@pytest.mark.slow
def test_an_app_gets_workflows_only_when_granted_and_fails_clearly(github, user, app):
    check_out(user)
    configure(user, tokens=app, permissions={"workflows": "write", "issues": "none"})
    user.confined("true", flags=BRANCH, check=True)
    assert github.minted[0]["permissions"]["workflows"] == "write"
    assert "issues" not in github.minted[0]["permissions"]
    del github.app_permissions["workflows"]
    assert 'lacks "workflows: write"' in user.confined("true", flags=BRANCH).stderr
    assert (
        "not installed on acme/vault" in user.confined("true", flags=["--repo=acme/vault"]).stderr
    )


def test_a_token_that_may_push_workflows_draws_a_warning(github, user):
    check_out(user)

    def warns():
        return "workflow scope" in user.confined("true", flags=[*BRANCH, "--quiet"]).stderr

    github.tokens[TOKEN] = {"X_OAuth_Scopes": "repo"}
    assert not warns()
    github.tokens[TOKEN] = {"X_OAuth_Scopes": "repo, workflow"}
    assert warns()
    configure(user, permissions={"workflows": "write"})
    assert not warns()
    github.commit("acme/shop", "fix", {"corral.yaml": "github: {permissions: {workflows: none}}"})
    result = user.confined("true", flags=["--repo", "acme/shop", *BRANCH])
    assert result.stderr.count("workflow scope") == 1


def test_doctor_says_which_tokens_are_wide_or_old(github, user, app):
    def expiring(days):
        return {EXPIRY: stamp(days * 86400, "%Y-%m-%d %H:%M:%S UTC")}

    github.tokens = {TOKEN: {"X_OAuth_Scopes": "repo"}, "good": expiring(30), "old": expiring(300)}
    sources = {f"acme/{name}": {"command": ["echo", name]} for name in ("good", "old", "revoked")}
    configure(user, tokens=sources | app)
    result = user.corral("doctor", "--json")
    checks = [check for check in json.loads(result.stdout)["checks"] if check["check"] == "token"]
    causes = [None, "token-old", "token-rejected", None, "token-wide", "token-old"]
    assert [check["cause"] for check in checks] == causes and TOKEN not in result.stdout


def test_a_project_cannot_choose_a_token(user):
    user.write("corral.yaml", "github: {tokens: {acme/shop: {command: [touch, ran]}}}")
    result = user.corral("trust")
    assert result.returncode == 125 and "only from the user's own settings" in result.stderr
