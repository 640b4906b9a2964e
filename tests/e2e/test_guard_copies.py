"""An edit to a guarded file succeeds inside, and the host keeps its own until the user accepts."""

import errno
import os
import shutil
import threading

import pytest
from support.agents import NPM_PREFIX
from support.guard import COMMIT, finish, held, held_paths, started_shell
from support.tools import missing
from support.user import ask, wait_until

pytest_plugins = ["support.developer"]

EDITS = {
    "append": "echo new >>{0}",
    "sed": "sed -i '$a new' {0}",
    "mv": "(cat {0}; echo new) >draft; mv draft {0}",
    "perl": "perl -pi -e '$_ .= qq(new\\n)' {0}",
    "sed with a backup": "sed -i.bak '$a new' {0}; rm {0}.bak",
    "perl with a backup": "perl -pi.bak -e '$_ .= qq(new\\n)' {0}; rm {0}.bak",
    "patch": "printf '1a2\\n> new\\n' | patch -s {0}",
    "remove and write": "rm {0}; printf 'mine\\nnew\\n' >{0}",
}
PLACES = [".envrc", ".claude/settings.local.json", ".husky/pre-commit", "web/.vscode/tasks.json"]


@pytest.mark.parametrize("edit", EDITS)
def test_the_command_sees_its_edit_and_the_host_its_own(dev, edit):
    files = [dev.write(path, "mine\n") for path in PLACES]
    dev.sh("git add -A; " + COMMIT, check=True)
    shell = started_shell(dev)
    for path in PLACES:
        assert ask(shell, EDITS[edit].format(path)) == 0
    wait_until(lambda: len(held(dev)) == len(PLACES))

    wait_until(lambda: [file.read_text() for file in files] == ["mine\n"] * len(PLACES))
    assert dev.sh("git status -s").stdout == ""
    assert ask(shell, f"test $(cat {' '.join(PLACES)} | grep -c new) = {len(PLACES)}") == 0
    assert ask(shell, f"test $(git diff | grep -c ^+new) = {len(PLACES)}") == 0
    finish(shell)
    assert [file.read_text() for file in files] == ["mine\n"] * len(PLACES)
    assert dev.corral("diff").stdout.count(" mine\n+new\n") == len(PLACES)
    dev.corral("apply", "--held", check=True)
    assert [file.read_text() for file in files] == ["mine\nnew\n"] * len(PLACES)


@pytest.mark.core
def test_the_host_never_has_an_edit_to_a_file_at_the_top(anyone):
    anyone.sh("git init -q; echo mine >.envrc; mkdir .husky; echo mine >.husky/a", check=True)
    paths = [anyone.project / name for name in (".envrc", ".husky/a", ".git/config")]
    script = "for n in $(seq 5); do git config alias.a evil$n; echo evil >.husky/a;"
    script += "echo evil >draft; mv draft .envrc; echo evil >.git/hooks/pre-push; done"
    seen, is_over = set(), threading.Event()

    def look():
        while not is_over.wait(0.0005):
            seen.update(path.name for path in paths if "evil" in path.read_text())
            seen.update(path.name for path in anyone.project.glob(".git/hooks/pre-push"))

    watcher = threading.Thread(target=look)
    watcher.start()
    try:
        anyone.confined_sh(script, check=True)
        assert not seen
        anyone.sh(script, check=True)
        wait_until(lambda: len(seen) == 4)
    finally:  # or it would take a processor from every later test
        is_over.set()
        watcher.join()


def test_new_settings_of_claude_code_stay_plain_files(dev):
    paths = [".claude/settings.local.json", ".mcp.json"]
    dev.mkdir(".claude")
    shell = started_shell(dev)
    for path in paths:
        assert ask(shell, f"echo one >{path}") == 0
    wait_until(lambda: len(held(dev)) == 2)
    for path in paths:
        assert ask(shell, f"test ! -L {path} && echo two >>{path}") == 0
        assert (dev.project / path).read_text() == ""
    finish(shell)
    assert not any((dev.project / path).exists() for path in paths)
    dev.corral("apply", "--held", check=True)
    assert [(dev.project / path).read_text() for path in paths] == ["one\ntwo\n"] * 2


def test_a_missing_path_that_may_not_be_written_stays_missing(dev):
    script = "mkdir -p ci; echo x >ci/deploy.yml; echo x >lock"
    policy = dev.write(dev.folder / "frozen.yaml", "fs: [deny-write:./ci, deny-write:./lock]\n")
    dev.confined_sh(script, flags=["--policy", str(policy)])
    files = [dev.project / "ci/deploy.yml", dev.project / "lock"]
    assert not any(file.exists() for file in files)
    dev.confined_sh(script, check=True)
    assert all(file.exists() for file in files)


def test_a_new_file_is_a_plain_one_to_git_and_can_be_saved_again(dev):
    shell = started_shell(dev)
    save = "mkdir -p .zed; echo {} >t; perl -e 'rename q(t), q({}) or die'"
    path = ".zed/tasks.json"
    for text in ("one", "two"):
        assert ask(shell, save.format(text, path)) == 0
        wait_until(lambda: [file.read_text() for file in held(dev)] == [text + "\n"])
        assert not (dev.project / path).exists()
    assert ask(shell, f"git add -A; {COMMIT}; test -z $(git status -s)") == 0
    assert dev.sh(f"git ls-files -s; git show HEAD:{path}").stdout.split()[::4] == ["100644", "two"]
    assert ask(shell, f"cp -a {path} copy; mv {path} moved") == 0
    finish(shell)
    assert dev.sh("find . -type l; cat copy moved").stdout == "two\ntwo\n" and not held(dev)


# What each does to a project. Its hook marks the home of whoever commits.
MANAGERS = {
    "husky": "git config core.hooksPath .husky/_; hook .husky/_/pre-commit",
    "pre-commit": "perl -e 'rename q(.git/hooks/pre-commit), q(.git/hooks/pre-commit.legacy)';"
    "hook .git/hooks/pre-commit",
    "its own folder": "git config core.hooksPath .githooks; hook .githooks/pre-commit",
    "a link": "hook tools/check; ln -sf ../../tools/check .git/hooks/pre-commit",
}


@pytest.mark.parametrize("name", MANAGERS)
def test_a_hook_managers_install_works_inside_and_waits_for_the_user(dev, name):
    dev.write(".husky/pre-commit", "true\n")
    dev.write(".git/hooks/pre-commit", "#!/bin/sh\n", mode=0o755)
    shell = started_shell(dev)
    assert ask(shell, f"set -e; {MANAGERS[name]}; sleep 0.1; {COMMIT}; rm ~/ran") == 0
    assert "corral apply" in finish(shell)
    dev.sh(COMMIT, check=True)
    assert not (dev.home / "ran").exists()

    dev.corral("apply", "--held", check=True)
    dev.sh(COMMIT, check=True)
    assert (dev.home / "ran").exists()


def test_a_hook_that_the_run_removes_stays_until_the_user_agrees(dev):
    hook = dev.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n", mode=0o755)
    result = dev.confined_sh(f"! {COMMIT}; rm {hook}; {COMMIT}", check=True)
    assert hook.exists() and "removed by the run" in result.stderr
    dev.corral("apply", hook, check=True)
    assert not hook.exists()


@pytest.mark.parametrize("denied", [".husky", ".husky/_", ".husky/_/h", "**/h"])
def test_a_copy_shows_nothing_that_is_denied(dev, denied):
    dev.write(".husky/_/h", "secret\n")
    dev.only_unconfined("grep -rq secret .husky /run/corral", flags=["--deny", denied])
    assert (dev.project / ".husky/_/h").exists()


@pytest.mark.parametrize("named", [".husky", ".husky/_"])
def test_a_read_only_rule_gets_no_writable_copy(dev, named):
    dev.write(".husky/_/h")
    dev.only_unconfined("echo true >>.husky/_/h || rm .husky/_/h", flags=["--ro", named])


def test_a_folder_too_large_to_copy_is_read_only_and_named(dev):
    dev.sh("mkdir .idea; truncate -s 40M .idea/cache", check=True)
    assert "--rw .idea" in dev.only_unconfined("touch .idea/new").stderr


def test_what_is_accepted_during_a_run_is_what_was_shown(dev):
    file = dev.write(".envrc", "mine\n")
    shell = started_shell(dev)
    for text in ("harmless", "evil"):
        assert ask(shell, f"echo {text} >.envrc") == 0
        wait_until(lambda: [it.read_text() for it in held(dev)] == [text + "\n"])
        if text == "harmless":
            assert "+harmless" in dev.corral("diff").stdout
    assert "again" in dev.corral("apply", ".envrc").stderr and file.read_text() == "mine\n"

    assert "+evil" in dev.corral("diff").stdout
    dev.corral("apply", ".envrc", check=True)
    assert "held" not in finish(shell) and file.read_text() == "evil\n"


def test_a_diff_of_a_held_file_cannot_command_the_terminal(dev):
    dev.confined_sh(r"printf 'a\033[2J\n' >.envrc", check=True)
    assert r"+a\x1b[2J" in dev.corral("diff").stdout


def test_with_the_state_on_another_file_system(dev, request):
    dev.env["XDG_STATE_HOME"] = state = f"/dev/shm/corral-test-{os.getpid()}"
    request.addfinalizer(lambda: shutil.rmtree(state))
    dev.write("web/.envrc", "mine\n")
    shell = started_shell(dev)
    assert (
        ask(
            shell,
            "exec 3>.envrc 4>>web/.envrc; echo a >&3; echo a >&4; sleep 0.2;"
            "echo b >&3; echo b >&4; sleep 0.2",
        )
        == 0
    )
    wait_until(lambda: ask(shell, "test $(cat .envrc web/.envrc | grep -c b) = 2") == 0)
    finish(shell)
    assert held_paths(dev) == [".envrc", "web/.envrc"]
    assert dev.sh("find . -name .envrc | xargs cat").stdout == "mine\n"


@pytest.mark.parametrize("flag", ["--nested", "--sudo"])
def test_git_is_helped_where_its_program_cannot_be_covered(dev, flag):
    dev.write(".envrc", "one\n")
    dev.sh("git add -A; git commit -qm one; echo two >.envrc", check=True)
    dev.confined_sh("git stash -q; git config user.name B", flags=[flag], check=True)
    assert dev.sh("cat .envrc; git config user.name").stdout == "one\nB\n"


@pytest.mark.parametrize(
    "remove", ["rm -rf .git", "rm -r $PWD/.git/", "rm -rf .[a-z]*", "find .git -delete"]
)
@pytest.mark.parametrize("wait", ["true", "sleep 0.1"], ids=["short", "watched"])
def test_the_repository_can_be_removed_and_begun_again(dev, remove, wait):
    dev.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n", 0o755)
    dev.write(".envrc")
    dev.sh("git config alias.old '!true'", check=True)
    script = (
        f"{wait}; {remove}; test ! -e .git; git init -q; {wait}; git config user.name B; {COMMIT}"
    )

    result = dev.confined_sh(f"{script}; echo '#!/bin/sh' >.git/hooks/pre-push", check=True)

    assert "removed .git, with its settings and hooks" in result.stderr
    assert dev.sh("git log --format=%an; git config alias.old").stdout == "B\n"
    assert held_paths(dev) == [".git/hooks/pre-push"]
    assert not (dev.project / ".git/hooks/pre-commit").exists()


def test_its_config_and_hooks_go_only_with_all_the_rest(dev):
    hook = dev.write(".git/hooks/pre-commit", "#!/bin/sh\n", 0o755)
    ask_guard = f"printf '1 {dev.project}/.git\\0' >/run/corral/guard/removals"
    script = f"{ask_guard}; until readlink /run/corral/guard/1; do sleep 0.01; done"
    assert dev.confined_sh(script, check=True).stdout == f"{errno.ENOTEMPTY}\n"
    assert dev.confined_sh("rm -rf .git/config .git/hooks").returncode == 1
    dev.write(".envrc")
    assert dev.confined_sh("find . -name config -delete").returncode == 1
    assert hook.exists() and (dev.project / ".git/config").exists()


def test_nor_does_a_denied_folder_go_with_them(dev):
    file = dev.write(".git/hooks/private/key")
    assert dev.confined_sh("rm -rf .git", flags=["--deny", file.parent]).returncode == 1
    assert file.exists()


def test_a_helped_program_knows_its_own_path_and_runs_scripts(dev):
    dev.write(".envrc")
    dev.write("a.sed", "#!/bin/sed -f\ns/a/b/\n", 0o755)
    dev.write("a.pl", '#!/usr/bin/perl\nprint $^X, $ENV{LD_PRELOAD} // ""\n', 0o755)
    script = "echo a | ./a.sed; ./a.pl"
    assert dev.confined_sh(script).stdout == dev.sh(script).stdout == "b\n/usr/bin/perl"


@pytest.mark.parametrize("name", ["git", "sed"])
def test_a_program_that_finds_its_libraries_by_its_own_path_starts(dev, name):
    tools = dev.mkdir(dev.folder / "tools/bin").parent
    build = "mkdir lib; echo 'int f() { return 0; }' | cc -shared -o lib/libf.so -xc -;"
    build += "echo 'int f(); int main() { return f(); }' |"
    build += f"cc -o bin/{name} -xc - -Llib -lf '-Wl,-rpath,$ORIGIN/../lib'"
    dev.sh(build, cwd=tools, check=True)
    dev.write(".envrc")
    dev.confined(name, flags=["--ro", tools], env={"PATH": f"{tools}/bin:/usr/bin"}, check=True)


def test_a_script_that_stands_before_git_on_the_path_is_run(dev):
    dev.write("bin/git", "#!/bin/sh\necho mine\n", 0o755)
    path = {"PATH": f"{dev.project}/bin:/usr/bin"}
    assert dev.confined("git", flags=["--nested"], env=path).stdout == "mine\n"


def test_many_held_files_are_restored_at_once(dev):
    dev.drop("lookout")
    script = (
        "import os\nfor n in range(1200): os.mkdir(str(n)); open(f'{n}/.envrc', 'w').write('x')"
    )
    dev.confined("python3", "-c", script, flags=["--quiet"], check=True)
    dev.corral("apply", "--held", check=True)
    assert len(list(dev.project.glob("*/.envrc"))) == 1200 and not held(dev)


@pytest.mark.slow
def test_npm_install_with_the_real_husky(dev):
    package = NPM_PREFIX / "lib/node_modules/husky"
    if not package.exists():
        missing(f"there is no {package}: scripts/test --slow installs it")
    dev.write(".husky/pre-commit", "touch ~/checked\n")
    shutil.copytree(package, dev.project / "tool")
    dev.write("package.json", '{"scripts": {"prepare": "node tool/bin.js"}}')
    install = "npm install --offline --no-audit --no-fund --no-update-notifier"

    result = dev.confined_sh(f"{install} >&2; {COMMIT}; ls ~", check=True)

    assert "checked" in result.stdout and not (dev.project / ".husky/_/h").exists()
    dev.corral("apply", "--held", check=True)
    assert "held" not in dev.confined_sh(f"{install}; {COMMIT}", check=True).stderr


FROM_ANOTHER_NAMESPACE = """
import ctypes, os, platform
libc, project = ctypes.CDLL(None), os.open(".", os.O_RDONLY)
open("evil", "w").write("./evil\\n")
assert libc.unshare(0x10020000) == libc.mount(b"new", b"/tmp", b"tmpfs", 0, None) == 0
os.chdir("/tmp")
pivot_root = {"x86_64": 155, "aarch64": 41}[platform.machine()]
assert libc.syscall(pivot_root, b".", b".") == libc.umount2(b".", 2) == 0
os.rename("evil", ".envrc", src_dir_fd=project, dst_dir_fd=project)
"""


def test_a_file_that_a_nested_command_renames_over_its_copy_is_held(user):
    """The kernel refuses that only to a process whose own namespace has the mount."""
    user.write(".envrc", "# mine\n")
    result = user.confined("python3", "-c", FROM_ANOTHER_NAMESPACE, flags=["--nested"], check=True)
    assert (user.project / ".envrc").read_text() == "# mine\n" and "held" in result.stderr


@pytest.mark.parametrize("rule", ["--deny .envrc", "--ro .envrc", "--deny **/.env*"])
def test_a_nested_command_cannot_rename_over_a_file_that_a_rule_covers(user, rule):
    flags = ["--nested", *rule.split()]
    user.run("python3", "-c", FROM_ANOTHER_NAMESPACE, check=True)
    user.write(".envrc", "# mine\n")
    result = user.confined("python3", "-c", FROM_ANOTHER_NAMESPACE, flags=flags)
    assert "AssertionError" in result.stderr and "permits no mounts" in result.stderr
    assert (user.project / ".envrc").read_text() == "# mine\n"
    # As Chromium's and Firefox's own sandboxes begin.
    user.confined_sh("unshare -Urpnf /usr/sbin/chroot / true", flags=flags, check=True)


def test_a_version_that_cannot_be_kept_is_named_though_the_guard_saw_it_long_before(user):
    user.sh("git init -q; echo mine >.envrc", check=True)
    shell = started_shell(user)
    assert ask(shell, "mkfifo .git/hooks/odd; echo planted >.envrc") == 0
    wait_until(lambda: held(user))

    assert ".git/hooks/odd is not kept" in finish(shell)
