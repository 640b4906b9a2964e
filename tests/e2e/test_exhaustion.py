"""When the kernel has no more to give, corral makes do or names the limit.

Each limit is lowered only in a user namespace made for the test, or for one process.
"""

import os

import pytest
from support.user import ask, wait_until

SET_LIMIT = 'echo "$2" >/proc/sys/user/"$1"; shift 2; exec "$@"'


def limited(user, setting, value):
    """The words that start corral as an ordinary user under this limit."""
    words = ["unshare", "--map-current-user", "--keep-caps", "sh", "-ec", SET_LIMIT, "sh"]
    drop = ["setpriv", "--ambient-caps=-all", "--inh-caps=-all"]
    return [*words, setting, value, *drop, user.corral_path, "run"]


def assert_refused(result, *words):
    assert (result.returncode, result.stdout) == (125, ""), result
    assert all(word in result.stderr for word in words), result


@pytest.mark.parametrize(
    "kind, flag",
    [*((kind, "--yes") for kind in ("user", "net", "mnt", "pid")), ("user", "--review")],
)
def test_the_sandbox_that_finds_no_namespace_left_names_the_limit(user, kind, flag):
    """One sandbox takes several mount namespaces, so there the first is refused too."""
    *limit, corral, _ = limited(user, f"max_{kind}_namespaces", 1)
    second = f'read -r _; "$0" run {flag} -- echo ran; echo $?'
    script = f'sleep 60 | "$0" run -- sh -c "echo; cat" | {{ {second}; }}'
    shell = user.start(*limit, "sh", "-c", script, corral)

    status = shell.stdout.readline()
    os.killpg(shell.pid, 9)

    assert status == "125\n" and f"sysctl -w user.max_{kind}_namespaces=" in shell.stderr.read()


def test_without_an_inotify_instance_a_replaced_file_is_still_covered_again(user):
    user.write("folder/secret", "old")
    words = limited(user, "max_inotify_instances", 0)
    shell = user.start(*words, "--deny", "folder/secret", "--deny", "later/secret", "--", "sh")
    assert ask(shell, "cat folder/secret") != 0

    user.write("folder/new", "new").replace(user.project / "folder/secret")
    user.write("later/secret", "new")
    user.write("later/open", "new")

    wait_until(lambda: ask(shell, "cat folder/secret || cat later/secret") != 0)
    assert ask(shell, "cat later/open") == 0


def test_with_no_way_to_watch_the_limit_is_named(user):
    user.write("secret")
    user.drop("dnotify")
    for limit in ("instances", "watches"):
        words = limited(user, f"max_inotify_{limit}", 0)
        result = user.run(*words, "--deny", "secret", "--", "echo", "ran")
        assert_refused(result, f"sysctl fs.inotify.max_user_{limit}=")


@pytest.mark.parametrize("step", [13, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.unsanitized
def test_too_few_descriptors_never_weaken_a_run(user, step):
    user.sh("git init -q; echo >.envrc; mkdir a; echo >a/.env", check=True)
    script = "cat a/.env || { echo x >>.envrc; echo held; }"
    command = [user.corral_path, "run", "--deny", "**/.env", "--", "sh", "-c", script]
    statuses = []
    for count in [*range(4, 130, step), 1024]:
        result = user.run("prlimit", f"--nofile={count}", *command)
        statuses.append(result.returncode)
        user.corral("ps")  # with no descriptor left, the sweep is owed
        assert (user.project / ".envrc").read_text() == "\n"
        if result.stdout != "held\n":
            assert_refused(result, "ulimit -n")
    assert (statuses[0], statuses[-1]) == (125, 0)
