"""scan: mask, an agent's default. Each secret is drawn when the test runs, and opens nothing."""

import json
import os

import pytest
from support.guard import held
from support.user import ask, wait_until
from test_scan import KEY_LINES, TOKEN, drawn

AGENT = ["--agent", "claude"]
MODES = {"live": [], "review": ["--review"]}
PASSWORD = "hunter2-" + drawn(4)
ENV = f"PORT=3000\nDB_PASSWORD={PASSWORD}\nGITHUB={TOKEN}\n"
MASKED = "PORT=3000\nDB_PASSWORD=masked-by-corral\nGITHUB=masked-by-corral\n"
GIT = "git -c user.name=t -c user.email=t@example.test -c protocol.file.allow=always"
SEARCH = f"grep -rlsF -e {PASSWORD} -e {TOKEN} -e {KEY_LINES[1]} . || true"


@pytest.fixture(params=["live", "review", "copy", "readonly"])
def flags(request, user):
    if request.param == "copy":
        user.env["CORRAL_REVIEW_METHOD"] = "copy"
    if request.param == "readonly":
        user.write("corral.yaml", "workspace: readonly")
    return AGENT + (["--review"] if request.param in ("review", "copy") else [])


def start_shell(user, flags):
    shell = user.start_confined("sh", flags=flags)
    assert ask(shell, "true") == 0
    return shell


def test_the_variables_that_an_editor_starts_a_program_with_are_masked(user):
    env = {"PORT": "3000", "DB_PASSWORD": PASSWORD}
    pairs = [{"name": name, "value": value} for name, value in env.items()]
    files = {
        ".vscode/launch.json": "// mine\n" + json.dumps({"configurations": [{"env": env}]}),
        "native/.vscode/launch.json": json.dumps({"configurations": [{"environment": pairs}]}),
        ".vscode/settings.json": json.dumps({"terminal.integrated.env.linux": env})[:-1] + ",}",
        "all.code-workspace": json.dumps({"settings": {"db": {"password": PASSWORD}}}),
        "old/.vscode/tasks.json": f'{{\n// "DB_PASSWORD": "{PASSWORD}",\n"a": "//"}}',
        "tox.ini": f"[testenv]\nsetenv =\n  DB_PASSWORD={PASSWORD}\n",
        "cypress.env.json": json.dumps({"password": PASSWORD}),
        ".turbo/config.json": json.dumps({"token": PASSWORD}),
        ".zed/tasks.json": json.dumps([{"env": env}]),
        "Properties/launchSettings.json": json.dumps({"environmentVariables": env}),
        ".idea/workspace.xml": f'<envs>\n<env name="DB_PASSWORD" value="{PASSWORD}" /></envs>',
        "NuGet.Config": f'<feed><add key="ClearTextPassword" value="{PASSWORD}" /></feed>',
    }
    for path, content in files.items():
        user.write(path, content)
    assert len(user.sh(SEARCH).stdout.split()) == len(files)

    result = user.confined_sh(f"{SEARCH}; cat .vscode/launch.json", flags=AGENT, check=True)

    assert result.stdout == files[".vscode/launch.json"].replace(
        PASSWORD, "corral-placeholder-DB_PASSWORD"
    )
    assert not held(user) and len(user.sh(SEARCH).stdout.split()) == len(files)


def test_a_password_that_the_user_puts_in_a_private_copy_during_the_run_is_masked(user):
    user.write(".vscode/launch.json", "{}")
    shell = start_shell(user, AGENT)
    user.write(".vscode/launch.json", json.dumps({"env": {"DB_PASSWORD": PASSWORD}}))
    wait_until(lambda: ask(shell, "grep -q corral .vscode/launch.json") == 0)
    assert ask(shell, f"grep -rqsF {PASSWORD} . /run/corral") != 0
    shell.communicate("exit\n")
    assert PASSWORD in (user.project / ".vscode/launch.json").read_text() and not held(user)


def test_a_copy_of_a_masked_file_can_be_edited_and_is_named_though_git_ignores_it(user):
    user.sh("git init -q; printf '.env*\\ndist' >.gitignore", check=True)
    user.write(".env", ENV)
    job = "cp .env .env.test; echo A=1 >>.env.test; mkdir dist; cat .env >dist/app.js"
    said = user.confined_sh(job, flags=AGENT, check=True).stderr
    assert all(f"{path}: it has gained a placeholder" in said for path in (".env.test", "app.js"))


def test_a_patch_that_pre_commit_saved_in_an_unmasked_run_is_hidden(user):
    save = "mkdir -p ~/.cache/pre-commit; cp .env ~/.cache/pre-commit/patch1-2"
    user.write(".env", ENV)
    user.confined_sh(save, check=True)
    search = f"grep -rqs {PASSWORD} ~/.cache"
    assert [user.confined_sh(search, flags=it).returncode == 0 for it in ([], AGENT)] == [
        True,
        False,
    ]


@pytest.mark.parametrize("job", ["git reset --hard", "git restore ."])
def test_a_masked_edit_that_git_cannot_discard_is_named(user, job):
    user.sh(f"git init -q; echo A=1 >.envrc; git add -A; {GIT} commit -qm one", check=True)
    user.write(".envrc", f"export API_KEY={PASSWORD}\n")
    assert "git has left it as it was" in user.confined_sh(job, flags=AGENT, check=True).stderr


def test_a_rebase_says_that_it_passes_over_a_masked_edit(user):
    user.sh(f"git init -q; echo A=1 >.envrc; git add -A; {GIT} commit -qm one", check=True)
    user.write(".envrc", f"export API_KEY={PASSWORD}\n")
    assert user.sh(f"{GIT} rebase -f --root").returncode != 0
    assert (
        "git leaves its changes out"
        in user.confined_sh(f"{GIT} rebase -f --root", flags=AGENT).stderr
    )


def test_the_name_of_a_stash_is_all_that_git_prints_beside_a_masked_edit(user):
    user.sh(f"git init -q; echo A=1 | tee a >.envrc; git add -A; {GIT} commit -qm one", check=True)
    user.write(".envrc", f"export API_KEY={PASSWORD}\n")
    job = f'echo 2 >a; git rev-parse --verify "$({GIT} stash create 2>&1)"'
    user.confined_sh(job, flags=AGENT, check=True)


def test_an_editors_ordinary_settings_are_not_masked(user):
    settings = {
        "editor.tokenColorCustomizations": {"comments": "#88846f", "keywords": "#FF0000"},
        "editor.semanticTokenColorCustomizations": {"rules": {"*.static": "#a1b2c3"}},
        "sonarlint.connectedMode.project": {"connectionId": "acme", "projectKey": "acme_shop2"},
        "python.defaultInterpreterPath": "${workspaceFolder}/.venv/bin/python3.12",
        "files.exclude": {"**/secrets": True, "**/.token": True},
        "cSpell.words": ["passwd", "oauth2", "apikey"],
        "git.useIntegratedAskPass": False,
        "vim.normalModeKeyBindings": [{"before": ["<leader>", "w"], "key": "ctrl+shift+f5"}],
        "inputs": [{"id": "token", "type": "promptString", "password": True}],
        "env": {"API_TOKEN": "${input:token}", "PASSWORD": "${env:PASSWORD}"},
        "java.jdt.ls.vmargs": "-XX:+UseParallelGC -Dsun.zip.disableMemoryMapping=true -Xmx2G",
    }
    user.write(".vscode/settings.json", json.dumps(settings))
    user.write(
        ".idea/workspace.xml",
        '<ProjectId id="2Zx9Qk7Lm3Np8Rt5Vw1Yb4Cd6Ef" /><env name="A" value="1"/>',
    )
    assert "masked" not in user.confined("true", flags=AGENT, check=True).stderr


def test_every_kind_of_secret_file_is_masked_or_hidden(user, flags):
    files = {
        ".env": ENV,
        "web/api/.env.local": ENV.replace("\n", "\r\n"),
        "wide/.env": ENV.encode("utf-16"),
        ".env.bak": ENV,
        ".envrc": f"export API_KEY={PASSWORD}\n",
        ".npmrc": f"save-exact=true\n//r.test/:_authToken={PASSWORD}\n",
        "config/dev": f"SECRET={PASSWORD}\n",
        "notes.txt": f"the token is {TOKEN}.\n",
        ".netrc": f"machine h.test login me password {PASSWORD}\n",
        "deploy/id": "\n".join(KEY_LINES),
    }
    for path, content in files.items():
        user.write(path, content)
    user.link("linked/.env", "../config/dev")
    os.link(user.project / ".npmrc", user.project / "second-name")
    assert len(user.sh(SEARCH).stdout.split()) == len(files)

    result = user.confined_sh(f"{SEARCH}; cat .env .npmrc; ! cat deploy/id wide/.env", flags=flags)

    assert result.returncode == 0
    assert result.stdout == MASKED + "save-exact=true\n//r.test/:_authToken=masked-by-corral\n"
    (line,) = [line for line in result.stderr.splitlines() if "masked" in line]
    assert "deploy/id" in line and "--ro .env shows the real file" in line


AGENT_SETTINGS = {
    ".claude/settings.local.json": json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": PASSWORD}}),
    ".mcp.json": json.dumps({"mcpServers": {"a": {"env": {"DB_PASSWORD": PASSWORD}}}}),
    ".codex/config.toml": f'[mcp_servers.a.env]\nAPI_TOKEN = """{PASSWORD}"""\n',
    ".gemini/settings.json": f'// was {TOKEN}\n{{"model": "a"}}',
    "web/.cursor/mcp.json": f'{{"mcpServers": {{"a": {{"env": {{"A_TOKEN": "{PASSWORD}"',
}


def test_the_projects_agent_settings_are_masked_and_the_hosts_stay(user, flags):
    user.sh("git init -q", check=True)
    for path, content in AGENT_SETTINGS.items():
        user.write(path, content)
    assert len(user.confined_sh(SEARCH).stdout.split()) == len(AGENT_SETTINGS)
    assert len(user.corral("scan").stdout.splitlines()) == len(AGENT_SETTINGS)
    edits = "".join(
        f"(echo >>{path} || sed -i s/a/b/ {path} || rm {path}) 2>/dev/null && echo {path};"
        for path in AGENT_SETTINGS
    )

    result = user.confined_sh(f"{SEARCH}; {edits} cat .mcp.json", flags=flags, check=True)

    server = json.loads(result.stdout)["mcpServers"]["a"]
    assert server == {"env": {"DB_PASSWORD": "corral-placeholder-DB_PASSWORD"}}
    assert "secrets are masked in .claude/settings.local.json" in result.stderr
    assert "held" not in result.stderr
    if "--review" in flags:
        user.corral("apply", "--yes")
    assert {path: (user.project / path).read_text() for path in AGENT_SETTINGS} == AGENT_SETTINGS


def test_a_guarded_folder_shows_its_masked_and_denied_files_as_such(anyone):
    anyone.write(".codex/config.toml", AGENT_SETTINGS[".codex/config.toml"])
    anyone.write(".codex/notes", PASSWORD)
    script = "cat .codex/config.toml; ! cat .codex/notes; ! sh -c 'echo >>.codex/notes'"
    result = anyone.confined_sh(script, flags=[*AGENT, "--deny", ".codex/notes"], check=True)
    assert "corral-placeholder-API_TOKEN" in result.stdout and PASSWORD not in result.stdout
    assert result.stderr.count("Permission denied") == 2


def test_a_folder_with_a_denied_file_is_not_half_moved(user):
    user.write(".envrc", "export A=1")
    user.write("web/.env", ENV)
    result = user.confined("mv", "web", "site", flags=["--deny", "web/.env"])
    assert "cannot be moved" in result.stderr and not (user.project / "site").exists()


def test_a_guarded_folder_with_a_masked_file_takes_other_changes(user):
    path = user.write(".codex/config.toml", AGENT_SETTINGS[".codex/config.toml"])
    result = user.confined_sh("echo {} >.codex/hooks.json", flags=AGENT, check=True)
    assert "hooks.json" in result.stderr
    user.corral("apply", "--held", "--yes", check=True)
    assert (user.project / ".codex/hooks.json").read_text() == "{}\n"
    assert path.read_text() == AGENT_SETTINGS[".codex/config.toml"]


def test_settings_with_no_credential_are_left_as_they_are(user):
    server = {"args": ["git+https://a.test/b@" + "0123abcd" * 5], "env": {"A_TOKEN": "${A_TOKEN}"}}
    files = {
        ".mcp.json": json.dumps({"mcpServers": {"a": server}}),
        ".claude/settings.local.json": '{"permissions": {"allow": ["Bash(mysql -p d; cp -pr:*)"]}}',
        "config/database.yml": 'a:\n  password: <%= ENV["DB_PASSWORD"] %>\n  pool: 5\n',
        "env.py": "PASSWORD = read_it()\n",
    }
    for path, content in files.items():
        user.write(path, content)
    result = user.confined("cat", *files, flags=AGENT, check=True)
    assert result.stdout == "".join(files.values()) and "masked" not in result.stderr
    assert user.corral("scan").returncode == 0


def test_one_machines_settings_are_masked(user):
    user.write("env.local", f"API_KEY={PASSWORD}\n")
    user.write("config/database.yml", f"a:\n  password: {PASSWORD}\n")
    user.write("config.local.yml", f"password: {PASSWORD}\n")
    user.write("application-local.properties", f"db.password={PASSWORD}\n")
    rules = [f"Bash(mysql -u root -p{PASSWORD}:*)", f"Bash(sshpass -p '{PASSWORD}' ssh -p 22 a)"]
    user.write(user.home / ".claude/settings.json", json.dumps({"permissions": {"allow": rules}}))

    result = user.confined_sh(f"{SEARCH}; cat ~/.claude/settings.json", flags=AGENT, check=True)

    masked = [rule.replace(PASSWORD, "corral-placeholder-PASSWORD") for rule in rules]
    assert json.loads(result.stdout)["permissions"]["allow"] == masked


@pytest.mark.parametrize(
    "history",
    [
        f"{GIT} stash -uq; git stash apply -q",
        f"git add .env; {GIT} commit -qm b; git rm -q --cached .env; {GIT} commit -qm c; git gc -q",
    ],
)
def test_a_masked_file_that_a_stash_or_commit_holds_is_named(anyone, history):
    anyone.sh(f"git init -q; {GIT} commit -qm a --allow-empty", check=True)
    anyone.write(".env", ENV).chmod(0o600)
    assert "from git" not in anyone.confined("true", flags=AGENT, check=True).stderr
    anyone.sh(history, check=True)
    anyone.write("web/.env", ENV + "A=1\n")

    result = anyone.confined("cat", ".env", flags=AGENT, check=True)

    assert result.stdout == MASKED and "a stash or a commit holds them: .env\n" in result.stderr


def test_a_committed_secret_is_named_also_once_its_file_has_changed(user):
    user.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    user.sh(f"git init -q; git add .; {GIT} commit -qm a; echo A=1 >>.env", check=True)
    assert "secrets that git tracks" in user.confined("true", flags=AGENT).stderr


@pytest.mark.parametrize("ignored", ["", ".env"])
def test_git_says_when_it_does_not_add_a_masked_file(user, ignored):
    user.write("app/.env", ENV)
    user.write(".gitignore", ignored)
    user.sh("git init -q", check=True)
    result = user.confined_sh("mv app svc; git add -A", flags=AGENT, check=True)
    assert ("svc/.env is masked in this sandbox" in result.stderr) == (not ignored)


def test_less_usual_places_for_a_password(user):
    for path in (".envs/.production/.postgres", ".env.sample.local"):
        user.write(path, ENV)
    user.sh(f"git init -q; git config http.proxy ada:{PASSWORD}@proxy:8080", check=True)
    assert user.confined_sh(SEARCH, flags=AGENT).stdout == ""
    assert len(user.confined_sh(SEARCH).stdout.split()) == 3


def test_root_is_masked_too_and_a_plain_command_is_not(anyone):
    anyone.write(".env", ENV)
    assert anyone.confined("cat", ".env").stdout == ENV
    assert anyone.confined("cat", ".env", flags=AGENT).stdout == MASKED
    assert anyone.confined("cat", ".env", flags=[*AGENT, "--ro", ".env"]).stdout == ENV
    assert anyone.confined("cat", ".env", flags=[*AGENT, "--rw", "."]).stdout == MASKED


def test_a_file_with_only_harmless_values_stays_writable(user):
    user.write(".env", "PORT=3000\n")
    result = user.confined_sh("echo DEBUG=1 >> .env", flags=AGENT, check=True)
    assert (user.project / ".env").read_text() == "PORT=3000\nDEBUG=1\n"
    assert "masked" not in result.stderr


def test_every_edit_of_a_masked_file_fails_and_the_hosts_stays(user, flags):
    user.write("web/.env", ENV)
    edits = [
        "echo A=1 >> web/.env",
        "sed -i s/3000/4000/ web/.env",
        "cp web/.env new && mv -f new web/.env",
        "rm -f web/.env",
        "chmod 600 web/.env",
        "ln web/.env other",
    ]
    result = user.confined_sh("".join(f"({edit}) && exit 1;" for edit in edits) + ":", flags=flags)
    assert result.returncode == 0 and "read-only copies" in result.stderr
    if "--review" in flags:
        user.corral("apply", "--yes")
    assert (user.project / "web/.env").read_text() == ENV


def test_files_move_in_and_out_of_a_folder_with_a_masked_file(user):
    user.write("web/.env", ENV)
    user.write("web/a")
    script = "import os; os.rename('web/a', 'a'); os.rename('web', 'app')"
    user.confined("/usr/bin/python3", "-c", script, flags=AGENT, check=True)
    assert (user.project / "app/.env").read_text() == ENV


@pytest.mark.parametrize("method", ["", "copy"])
def test_a_resumed_review_shows_no_secret_after_a_move(user, method):
    user.env["CORRAL_REVIEW_METHOD"] = method
    user.write("web/.env", ENV)
    user.write("web/a")
    flags = [*AGENT, "--review", "--name", "work"]
    rename = "/usr/bin/python3 -c \"import os; os.rename('web/a', 'a')\"" if not method else ":"
    user.confined_sh(f"{rename}; ! mv web app", flags=flags, check=True)
    assert user.confined_sh(SEARCH, flags=flags, check=True).stdout == ""
    user.corral("apply", "--yes", "work", check=True)
    assert (user.project / "web/.env").read_text() == ENV


@pytest.mark.parametrize(
    "trick",
    [
        "mkdir node_modules; mv web node_modules",
        "mkdir -p a/.git; mv web a/.git",
        "mkdir -p node_modules/a; mv web node_modules/a; chmod 0 node_modules/a",
        "chmod 0 web",
        "git update-index --add --cacheinfo 644,$(echo | git hash-object -w --stdin),web/.env",
    ],
)
def test_one_run_cannot_unmask_a_file_for_the_next(user, trick):
    user.sh("git init -q", check=True)
    user.write("web/.env", ENV)
    user.confined_sh(trick, flags=AGENT, check=True)
    read = f"chmod 700 web node_modules/a 2>/dev/null || true; {SEARCH}"
    for _ in range(2):
        assert user.confined_sh(read, flags=AGENT, check=True).stdout == ""
    assert user.sh(read).stdout.endswith("web/.env\n")
    assert user.confined_sh(read, flags=AGENT, check=True).stdout == ""


def test_what_git_holds_is_named_and_left_but_an_uncommitted_secret_is_masked(user):
    user.write("test/key.pem", "\n".join(KEY_LINES))
    user.write("test/case.py", f"A = '{TOKEN}'\n")
    user.write(".env", "PORT=3000\nDB_PASSWORD=fill-in\n")
    user.sh(f"git init -q; git add -A; {GIT} commit -qm a; cp -r test build", check=True)
    user.sh("echo B = 1 >> test/case.py", check=True)
    user.write(".env", f"PORT=3000\nDB_PASSWORD={PASSWORD}\n")

    script = "cat .env; echo >> test/case.py; cmp test/key.pem build/key.pem; rm -r build"
    result = user.confined_sh(script, flags=AGENT, check=True)

    assert result.stdout == "PORT=3000\nDB_PASSWORD=masked-by-corral\n"
    assert "test/key.pem:1: private key" in result.stderr


def test_git_stops_at_the_users_edit_to_a_masked_file_and_says_what_it_leaves_out(user):
    user.write(".env", "PORT=1\n")
    other = f"git switch -qc other; echo PORT=2 >.env; {GIT} commit -qam b; git switch -q main"
    user.sh(f"git init -qb main; git add .; {GIT} commit -qm a; {other}", check=True)
    user.write(".env", ENV)
    for job in ("git merge other", "git switch other", "git status -s"):
        inside, outside = user.confined_sh(job, flags=AGENT), user.sh(job)
        assert (inside.returncode, inside.stdout) == (outside.returncode, outside.stdout)

    job = f"touch new; git add new; {GIT} commit -qam c; git show --format= --name-only"
    result = user.confined_sh(job, flags=AGENT, check=True)

    assert result.stdout == "new\n" and "git leaves its changes out" in result.stderr
    assert (user.project / ".env").read_text() == ENV


@pytest.mark.parametrize("value", ['"db://h/x?a=1&password={}"', "'host=h password={}'"])
@pytest.mark.parametrize("name", [".env", ".env copy"])
def test_a_masked_value_keeps_the_quotes_around_it(user, name, value):
    user.write(name, f"URL={value.format(PASSWORD)}\nPORT=1\n")
    result = user.confined("cat", name, flags=AGENT, check=True)
    assert result.stdout == f"URL={value.format('masked-by-corral')}\nPORT=1\n"


def make_repositories(user):
    user.sh(
        f"git init -q ../lib; {GIT} -C ../lib commit -qm a --allow-empty; git init -q;"
        f"{GIT} submodule -q add ../lib logs; {GIT} commit -qm a; git worktree add -q ../tree;"
        f"git remote add origin https://me:{PASSWORD}@host.test/a;"
        f"git -C logs config http.extraHeader 'Authorization: Bearer {TOKEN}';"
        "git config extensions.worktreeConfig true;"
        f"git -C ../tree config --worktree url.https://{TOKEN}@host.test/.insteadOf h:",
        check=True,
    )


def test_gits_configs_lose_their_credentials_and_git_works(user, flags):
    make_repositories(user)
    before = user.sh(SEARCH).stdout
    assert len(before.split()) == 3

    result = user.confined_sh(f"{SEARCH}; git status >&2; git remote get-url origin", flags=flags)

    assert result.stdout == "https://host.test/a\n"
    assert user.sh(SEARCH).stdout == before


@pytest.mark.parametrize("mode", MODES)
def test_a_worktree_does_not_show_the_credentials_of_its_repository(user, mode):
    make_repositories(user)
    result = user.confined_sh(
        f"{GIT} commit -qm b --allow-empty; git config -l; cd ../project/.git; {SEARCH}",
        flags=AGENT + MODES[mode],
        cwd=user.home / "tree",
        check=True,
    )
    assert "host.test/a" in result.stdout and "./" not in result.stdout.replace("../", "")
    assert TOKEN not in result.stdout and PASSWORD not in result.stdout


@pytest.mark.parametrize("mode", MODES)
def test_the_hosts_changes_during_the_run_arrive_masked(user, mode):
    path = user.write(".env", ENV)
    shell = start_shell(user, AGENT + MODES[mode])

    def arrives(line, name=".env"):
        wait_until(lambda: ask(shell, f"grep -q {line} {name} && grep -q masked {name}") == 0)
        assert ask(shell, f"grep -q -e {TOKEN} -e {PASSWORD} {name}") == 1

    path.write_text(ENV + "EDITED=1\n")
    arrives("EDITED")
    user.write("draft", ENV + "REPLACED=1\n").rename(path)
    arrives("REPLACED")
    user.write("new/deep/.env", ENV)
    arrives("PORT", "new/deep/.env")
    assert "new/deep/.env" in shell.communicate()[1]
    assert path.read_text() == ENV + "REPLACED=1\n"


def test_a_program_that_has_a_masked_file_open_sees_each_of_the_hosts_edits(user):
    path = user.write(".env", ENV)
    shell = start_shell(user, AGENT)
    assert ask(shell, "exec 3<.env") == 0
    for text in (ENV + "A_LONG_NAME=1\n", ENV + "B=1\n"):
        path.write_text(text)
        user.write("expected", text.replace(ENV, MASKED))
        wait_until(lambda: ask(shell, "cmp -s expected /proc/self/fd/3") == 0)
    assert ask(shell, "echo x | tee .env /proc/self/fd/3 >/dev/null") != 0
    assert ask(shell, "cmp expected .env") == 0
    shell.communicate()


def test_the_commands_own_env_file_is_its_own_for_that_run(user):
    shell = start_shell(user, AGENT)
    assert ask(shell, "echo SECRET=dev > .env") == 0
    user.write("later/.env", ENV)
    wait_until(lambda: ask(shell, "grep -q masked later/.env") == 0)
    assert ask(shell, "echo A=1 >> .env && grep -q SECRET=dev .env") == 0
    assert (
        "until the next run, as the command may have written them: .env" in shell.communicate()[1]
    )


def test_a_file_that_was_clean_is_read_again_when_it_changes(user):
    path = user.write("notes", "x" * len(TOKEN))
    before = path.stat()

    def memory_size():
        return sum(file.stat().st_size for file in user.home.glob(".local/state/corral/**/scan"))

    wait_until(lambda: user.confined("true", flags=AGENT, check=True) and memory_size() > 0)
    path.write_text(TOKEN)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert user.confined("cat", "notes", flags=AGENT).stdout == "masked-by-corral"

    for file in user.home.glob(".local/state/corral/**/scan"):
        file.write_bytes(file.read_bytes()[:20])
    assert user.confined("cat", "notes", flags=AGENT).stdout == "masked-by-corral"


def test_explain_says_what_is_masked(user):
    user.write(".env", ENV)
    answer = json.loads(user.corral("explain", "--json", *AGENT, ".env", check=True).stdout)
    assert (answer["access"], answer["masked"]) == ("read", True)
    assert answer["fix"] == f"--ro {user.project}/.env"


def test_explain_gives_a_plain_note_for_a_hidden_file(user):
    user.write(".env", ENV)
    user.write("corral.yaml", "scan: hide")
    answer = user.corral("explain", ".env").stdout
    assert "may hold credentials" in answer and "warning" not in answer


def test_on_macos_a_secret_file_is_denied(user):
    user.write(".env", ENV)
    plain, agents = (user.corral("export", "seatbelt", *flags).stdout for flags in ([], AGENT))
    rule = f'{user.project}/.env")'
    assert rule not in plain
    assert agents[: agents.index(rule)].rsplit("\n(", 1)[1].startswith("deny file-read*")


def test_a_folder_that_was_closed_is_shown_once_it_is_open(user):
    user.write("data/plain", "plain\n")
    user.sh("chmod 0 data", check=True)
    assert "hidden: data" in user.confined("true", flags=AGENT).stderr
    user.sh("chmod 700 data", check=True)
    assert user.confined("cat", "data/plain", flags=AGENT).stdout == "plain\n"


def test_rm_says_why_a_masked_file_stays(user):
    user.write("app/.env", ENV)
    result = user.confined_sh("rm -rf app", flags=AGENT)
    assert result.returncode == 1 and "masked file cannot be removed" in result.stderr
    assert (user.project / "app/.env").read_text() == ENV
