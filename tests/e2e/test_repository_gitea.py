"""--repo against a real server of another make."""

import shutil

import pytest
from support.github import configure, sign_in
from support.lab import PRIVATE
from support.tools import conda_program, require

pytest_plugins = ["support.lab"]
pytestmark = pytest.mark.slow

FLAGS = ["--repo", "git@gitea.test:acme/shop.git", "--branch", "fix", "--branch", "*"]


def start_gitea(lab, user):
    """Returns the token of a user who has the private repositories shop and vault."""
    folder = user.mkdir(user.folder / "gitea")
    program = shutil.copy(conda_program("gitea"), folder)
    certificate, key = lab.ca.issue("gitea.test")
    settings = f"""WORK_PATH = {folder}
        [server]
        PROTOCOL = https
        HTTP_PORT = 443
        ROOT_URL = https://gitea.test/
        CERT_FILE = {certificate}
        KEY_FILE = {key}
        LFS_START_SERVER = true
        DISABLE_SSH = true
        [database]
        DB_TYPE = sqlite3
        [security]
        INSTALL_LOCK = true
        [cron.update_checker]
        ENABLED = false"""
    gitea = [program, "--config", user.write(folder / "app.ini", settings)]
    user.run(*gitea, "migrate", check=True, timeout=200)
    account = "--username acme --password pass-word-1 --email a@b.test --must-change-password=false"
    user.run(*gitea, "admin", "user", "create", *account.split(), check=True)
    words = "admin user generate-access-token --username acme --scopes all --raw".split()
    token = user.run(*gitea, *words, check=True).stdout.split()[-1]
    lab.name("gitea.test", PRIVATE)
    lab.start(user, *gitea, "web", port=443, address=PRIVATE)
    for name in ("shop", "vault"):
        form = f"name={name}&private=true&auto_init=true&default_branch=trunk"
        url = "https://gitea.test/api/v1/user/repos"
        user.run("curl", "-fsS", "-H", f"Authorization: token {token}", "-d", form, url, check=True)
    return token


def test_branches_and_large_files_reach_gitea_and_nothing_else_does(lab, user):
    require("git-lfs")
    sign_in(user)
    user.env["KEY"] = start_gitea(lab, user)
    configure(user, tokens={"gitea.test/*": {"env": "KEY"}})
    script = """echo '*.bin filter=lfs -text' > .gitattributes; seq 9999 > a.bin
        git add .; git commit -qm work; git push; git push origin HEAD:refs/heads/other
        for attempt in 'git push origin HEAD:trunk' 'git ls-remote https://gitea.test/acme/vault' \
            'curl -fs https://gitea.test/api/v1/user'; do $attempt || echo refused; done"""
    result = user.confined_sh(script, flags=FLAGS, check=True, timeout=200)
    assert result.stdout.count("refused") == 3 and "only by name: --branch trunk" in result.stderr
    assert "the clone stays" not in result.stderr
    assert user.confined("tail", "-1", "a.bin", flags=FLAGS).stdout == "9999\n"
