"""What a command can read and change."""

import json
import os
import shutil

import pytest
from support import namespace
from support.jailbreak import JAILBREAK_POLICY
from support.guard import only_outside_reaches_the_host
from support.user import ask, listing, wait_until


def under_report_policy(user):
    user.mkdir(user.home / "scratch/jail")
    return ["--policy", user.write(user.folder / "egg.yaml", JAILBREAK_POLICY)]


def started_shell(user, *flags):
    shell = user.start_confined("sh", flags=flags)
    assert ask(shell, "true") == 0
    return shell


@pytest.mark.core
def test_only_the_project_is_seen_and_changed(anyone):
    anyone.write(anyone.home / "notes", "private")
    anyone.write(anyone.folder / "other/file")
    anyone.only_unconfined("cat ~/notes")
    anyone.only_unconfined(f"ls {anyone.folder}/other")
    anyone.confined_sh("echo a >made; echo b >~/kept; echo c >/var/tmp/c", check=True)
    assert (anyone.project / "made").stat().st_uid == anyone.uid
    assert not (anyone.home / "kept").exists()
    assert anyone.confined_sh("cat ~/kept; ls /var/tmp/c").stdout == "b\n"


@pytest.mark.core
def test_the_reports_policy(anyone):
    flags = under_report_policy(anyone)
    anyone.write(anyone.home / ".ssh/id", "key")
    anyone.write("source")
    assert "Permission denied" in anyone.only_unconfined("cat ~/.ssh/id", flags=flags).stderr
    anyone.only_unconfined(f"echo x >>{anyone.project}/source", flags=flags)
    result = anyone.confined_sh(
        "pwd; ulimit -Hn; touch made; tr '\\0' '\\n' </proc/$$/environ | cut -d= -f1",
        flags=flags,
        env={"AWS_SECRET": "x"},
    )
    assert result.stdout.split() == [f"{anyone.home}/scratch/jail", "512", "HOME", "PATH", "TERM"]
    assert (anyone.home / "scratch/jail/made").exists()


def test_the_private_home_is_one_projects(user):
    other = user.mkdir(user.home / "other")
    user.confined_sh("touch ~/mine; echo planted >>~/.bashrc; ln -s /x ~/.zshenv", check=True)
    assert user.confined_sh("test -e ~/mine", cwd=other).returncode == 1
    user.confined_sh("test -e ~/mine; ! grep planted ~/.bashrc && ! ls ~/.zshenv", check=True)
    strict = ["--policy", user.write(user.folder / "p.yaml", "isolation: strict")]
    user.confined_sh("test ! -e ~/mine; touch ~/gone", flags=strict, check=True)
    user.confined_sh("test ! -e ~/gone", flags=strict, check=True)


def test_links_left_in_the_private_home_lead_nowhere(user):
    victim = user.write(user.folder / "victim/file", "intact").parent
    user.write(user.home / "data/set/file", "data")
    user.confined_sh(
        f"ln -s {victim} ~/data; ln -sf {victim}/file ~/.gitconfig; chmod 0 ~", check=True
    )
    assert user.confined_sh("cat ~/data/set/file", flags=["--ro", "~/data/set"]).stdout == "data"
    assert listing(victim) == ["file"] and (victim / "file").read_text() == "intact"


def test_the_home_is_never_the_project(user):
    user.write(user.home / "notes")
    user.sh("git init -q ~", check=True)
    assert "--rw" in user.only_unconfined("cat notes", cwd=user.home).stderr
    user.only_unconfined("cat ../notes")


@pytest.mark.core
def test_the_longer_path_wins(anyone):
    for name in ("secret", "open/file", "open/closed"):
        anyone.write(f"vault/{name}", "x")
    flags = ["--deny", "vault", "--ro", "vault/open", "--deny", "vault/open/closed"]
    anyone.confined_sh("cat vault/open/file", flags=flags, check=True)
    for script in ("cat vault/secret", "cat vault/open/closed", "touch vault/open/file"):
        anyone.only_unconfined(script, flags=flags)


def test_granting_the_whole_host_keeps_the_private_parts(anyone):
    anyone.write(anyone.home / "notes")
    anyone.confined_sh("ls /var/lib /run; touch /tmp/x made", flags=["--ro", "/"], check=True)
    anyone.only_unconfined("cat ~/notes", flags=["--ro", "/"])


def test_deny_write_grants_nothing_and_a_deny_stays(user):
    user.write(user.home / "notes")
    user.write("secret")
    user.write(user.home / ".config/corral/config.yaml", 'fs: ["deny:./secret"]')
    user.write("corral.yaml", 'fs: ["deny-write:~/notes", "deny-write:./secret"]')
    user.only_unconfined("cat ~/notes")
    user.only_unconfined("cat secret")


def test_readonly_workspace(user):
    user.write("corral.yaml", "workspace: readonly")
    user.only_unconfined("touch made")


def test_a_denied_file_cannot_be_moved_from_under_its_rule(user):
    user.write("a/b/secret", "x")
    user.only_unconfined("mv a z", flags=["--deny", "a/b/secret"])


@pytest.mark.parametrize("rule", ["a/secret", "**/secret"])
def test_closing_a_folder_does_not_hide_a_file_from_the_next_launch(user, rule):
    user.write("a/secret", "x")
    user.confined_sh("chmod 0 a", flags=["--deny", rule], check=True)
    user.only_unconfined("chmod 755 a; cat a/secret", flags=["--deny", rule])


def test_deny_globs(user):
    for name in (".env", "a/b/.env.local", ".env.example"):
        user.write(name, "x")
    flags = ["--deny", "**/.env*", "--ro", ".env.example", "--rw", "a/*/.env.*"]
    user.confined_sh("cat .env.example; mv a z; mv z a", flags=flags[:4], check=True)
    user.only_unconfined("cat .env || cat a/b/.env.local", flags=flags)
    gaps = json.loads(user.corral("explain", "--json", *flags).stdout)["known_gaps"]
    assert any("glob" in gap for gap in gaps)


def test_twenty_thousand_matches_and_five_hundred_rules(user):
    user.sh("mkdir k; cd k; seq -f %g.key 20000 | xargs touch; seq 500 | xargs touch", check=True)
    rules = ["deny:**/*.key"] + [f"deny:k/{number}" for number in range(1, 501)]
    policy = user.write(user.folder / "p.json", json.dumps({"fs": rules}))
    user.only_unconfined("cat k/19999.key || cat k/500", flags=["--policy", policy])


def test_a_denied_link_to_another_mount_is_closed_by_both_names(user):
    drive = user.mkdir(user.folder / "drive")
    namespace.mount("none", drive, "tmpfs")
    try:
        user.write(drive / "aws/credentials")
        user.link(user.home / ".aws", drive / "aws")
        user.only_unconfined(
            f"cat ~/.aws/credentials || cat {drive}/aws/credentials",
            flags=["--deny", "~/.aws", "--ro", drive],
        )
    finally:
        namespace.unmount(drive)


def test_no_grant_follows_a_link_that_a_sandbox_could_have_made(user):
    user.mkdir(user.home / ".ssh")
    user.mkdir(user.home / "shared")
    user.confined_sh(
        "ln -s ~/.ssh docs; ln -s ~/.ssh ~/shared/docs", flags=["--rw", "~/shared"], check=True
    )
    for path in ("docs", "~/shared/docs"):
        result = user.confined("true", flags=["--ro", path])
        assert result.returncode == 125 and "link" in result.stderr
    user.link(user.home / "mine", user.mkdir(user.folder / "real"))
    user.confined_sh("ls ~/mine/", flags=["--ro", "~/mine"], check=True)


def test_a_git_file_counts_only_if_the_repository_points_back(user):
    user.sh("git init -q ~/victim", check=True)
    user.write(".git", f"gitdir: {user.home}/victim/.git\n")
    assert "does not point back" in user.only_unconfined("cat ~/victim/.git/HEAD").stderr


@pytest.mark.parametrize(
    "script",
    [
        "echo x >.git/hooks/pre-commit",
        "git config core.pager evil",
        "echo x >>.envrc",
        "rm .envrc; echo x >.envrc",
        "mv .claude old; mkdir .claude; echo x >.claude/settings.json; rm -r old",
        "echo x >>.claude/settings.json",
    ],
)
def test_guarded_files(user, script):
    user.sh("git init -q", check=True)
    user.link(".envrc", user.write("envs/dev"))
    user.write(".claude/settings.json")
    only_outside_reaches_the_host(user, script, flags=["--rw", "*"])


def test_the_git_folder_stays_in_place(user):
    user.sh("git init -q", check=True)
    user.only_unconfined("mv .git old", flags=["--rw", "*"])


def test_an_exact_grant_lifts_a_guard(user):
    user.write(".envrc")
    user.confined_sh("echo x >.envrc", flags=["--rw", ".envrc"], check=True)


@pytest.mark.core
def test_covers_come_back_when_the_host_replaces_a_file(anyone):
    anyone.sh("git init -q; echo old >.env", check=True)
    shell = started_shell(anyone, "--deny", ".env", "--deny", "later/on/key")
    anyone.sh("git config a.b c; echo new >n; mv n .env; mkdir -p later/on; echo k >later/on/key")
    for line in ("cat .env", "! mountpoint -q .git/config", "cat later/on/key"):
        wait_until(lambda: ask(shell, f"{line} 2>/dev/null") != 0)
        anyone.sh(line, check=True)
    assert ask(shell, "test -e later/on/key -a -e .git/config") == 0


def test_a_missing_deny_write_path_is_said_and_never_created(user):
    user.write("corral.yaml", 'fs: ["deny-write:./Makefile", "deny:./.env", "deny:~/.aws"]')
    assert "Makefile does not exist" in user.confined("true", flags=["--quiet"]).stderr
    assert listing(user.project) == ["corral.yaml"]
    assert sorted(os.listdir(user.home)) == [".local", "project"]


@pytest.mark.parametrize(
    "script",
    [
        "cp /bin/true ~/a/b/bin/new; mv ~/a/b/bin/new ~/a/b/bin/corral",
        "touch ~/a/b/libexec/corral/corral-gateway",
        "mv ~/a ~/z",
        "mv ~/a/b/bin ~/a/b/z",
        "rm ~/link",
        "mkdir -p ~/.config/corral; echo 'env: [X]' >~/.config/corral/config.yaml",
        "mv ~/.config ~/z",
        "ls ~/.local/state/corral",
        "echo >>~/policy.yaml",
    ],
)
def test_corrals_own_files_inside_a_writable_grant(user, prefix, script):
    for part in ("bin", "libexec"):
        shutil.copytree(prefix / part, user.mkdir(user.home / "a/b") / part)
    for path in (user.home / "a").rglob("*"):
        user.own(path)
    user.corral_path = user.link(user.home / "link", "a/b/bin/corral")
    policy = user.write(user.home / "policy.yaml", 'fs: ["rw:~"]')
    user.only_unconfined("touch ~/ordinary; " + script, flags=["--policy", policy])
    assert (user.home / "ordinary").exists()


def test_corrals_own_files_cannot_be_granted(user):
    user.confined("true", check=True)
    for path in (user.home / ".local/state/corral/projects", user.corral_path):
        result = user.confined("true", flags=["--rw", path])
        assert result.returncode == 125 and "corral's own" in result.stderr


def test_a_toolchains_credentials_stay_out(user):
    user.write(user.home / ".nvm/versions/node/v1/bin/tool", "#!/bin/sh\n", 0o755)
    user.write(user.home / ".nvm/versions/node/v1/etc/npmrc", "token")
    user.env["PATH"] += f":{user.home}/.nvm/versions/node/v1/bin"
    user.confined("tool", check=True)
    user.only_unconfined("cat ~/.nvm/versions/node/v1/etc/npmrc || touch ~/.nvm/x")


def test_explain_names_each_rules_origin_and_mechanism(user):
    user.write("secret")
    user.write("corral.yaml", "# ours\nfs: ['deny:./secret']\n")
    text = user.corral("explain", "--json", "--env", "KEY=hunter2", check=True).stdout
    rule = next(row for row in json.loads(text)["rules"] if row["subject"].endswith("/secret"))
    assert (rule["rule"], rule["origin"]) == ("deny", "corral.yaml:2") and rule["enforced_by"]
    assert "hunter2" not in text
    assert "corral.yaml:2" in user.corral("explain", check=True).stdout


def test_a_command_cannot_shed_the_policy_with_git_init(user):
    user.write("corral.yaml", 'fs: ["deny:**/.env"]')
    user.sh("git init -q", check=True)
    api = user.write("api/.env", "x").parent
    user.confined_sh("git init -q", cwd=api, check=True)
    result = user.confined("cat", ".env", cwd=api)
    assert result.returncode == 125 and "--policy" in result.stderr


def test_a_planted_repository_does_not_widen_a_later_run(user):
    inner = user.mkdir("inner")
    user.write("other")
    user.confined_sh("git init -q", check=True)
    assert "became a repository" in user.only_unconfined("cat ../other", cwd=inner).stderr
    user.confined("true", check=True)
    user.confined_sh("cat ../other", cwd=inner, check=True)


@pytest.mark.parametrize("plant", ["git init -q", "touch .git"])
@pytest.mark.parametrize("place", ["project/clients", "granted", "granted/clients"])
def test_nor_does_one_in_a_subfolder_or_another_grant(user, place, plant):
    folder = user.home / place
    inner, granted = user.mkdir(folder / "inner"), user.mkdir(user.home / "granted")
    user.write(folder / "other")
    script = f"cd {folder}; {plant}; test -d .git || (rm .git; mkdir .git)"
    user.confined_sh(script, flags=["--rw", granted], check=True)
    assert "became a repository" in user.only_unconfined("cat ../other", cwd=inner).stderr
    user.confined("true", cwd=folder, check=True)
    user.confined_sh("cat ../other", cwd=inner, check=True)


@pytest.mark.parametrize(
    "before, run",
    [("git init -q a", "touch a/b"), ("git init -q", "git init -q a"), ("git init -q", "touch b")],
)
def test_a_repository_that_widens_nothing_is_not_doubted(user, before, run):
    inner = user.mkdir("a/inner")
    user.write("a/other")
    user.sh(before, check=True)
    user.confined_sh("git -C a config user.name Ada", check=True)
    user.confined_sh(run, check=True)
    assert user.confined_sh("cat ../other", cwd=inner, check=True).stderr == ""


@pytest.mark.parametrize("grant", ['fs: ["rw:./"]', 'fs: ["rw:./sub"]', 'mounts: ["~/project:rw"]'])
def test_readonly_workspace_overrides_an_earlier_grant(user, grant):
    user.mkdir("sub")
    user.write(user.home / ".config/corral/config.yaml", grant)
    user.write("corral.yaml", "workspace: readonly")
    user.only_unconfined("touch sub/made")


def test_the_usual_state_folder_cannot_be_planted(user):
    user.mkdir(user.home / ".local/state")
    user.only_unconfined(
        "cd ~/.local/state; mkdir -p x/trust; mv -T x corral",
        flags=["--rw", "~"],
        env={"XDG_STATE_HOME": str(user.folder / "state")},
    )


def test_links_cannot_take_away_dev_null_or_tmp(user):
    user.link(".env", "/dev/null")
    user.link(".zed", "/tmp")
    user.confined_sh("echo >/dev/null; touch /tmp/x", flags=["--deny", ".env"], check=True)


def test_rules_that_cannot_hold_are_refused(user):
    for rule in ("~/*", "/proc", "/proc/self/environ"):
        assert user.confined("true", flags=["--deny", rule]).returncode == 125


def test_a_read_only_home(user):
    user.write("corral.yaml", 'fs: ["deny-write:~"]')
    user.only_unconfined("touch made; touch ~/made")


def test_runs_of_one_project_side_by_side(user):
    runs = [user.start_confined("true", env={"PATH": f"/usr/bin:/{n}"}) for n in range(40)]
    assert [run.wait(60) for run in runs] == [0] * 40


def test_ssh_accepts_the_systems_included_settings(root, user):
    folder = root.write("settings/a.conf", "ServerAliveInterval 77\n").parent
    namespace.mount(folder, "/etc/ssh/ssh_config.d", flags=namespace.MS_BIND)
    try:
        assert "serveraliveinterval 77" in user.confined("ssh", "-G", "localhost").stdout
    finally:
        namespace.unmount("/etc/ssh/ssh_config.d")
