"""corral create, what corral exec can be told, and corral cp."""

import json
import os

import pytest
from support.records import logged, of_type
from support.user import PYTHON, listing, wait_until

pytest_plugins = ["support.sandboxes", "support.lab"]

FACTS = (
    "grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Cpus_allowed|SigBlk)' /proc/self/status;"
    "cat /proc/self/limits /proc/self/cgroup /proc/self/mountinfo; ls /proc/self/fd; env | sort;"
    "pwd; cat denied 2>&1 || :"
)
SPAWNER = "$(pgrep -P 1 -x corral-spawner)"


def test_a_created_sandbox_waits_for_commands_until_it_is_stopped(anyone, create):
    box = create(anyone, "--name", "work", "--offline")
    box.sh("echo kept >/tmp/file; sleep 600 >/dev/null 2>&1 &")
    assert box.sh("cat /tmp/file; pgrep -c sleep") == "kept\n1\n"
    box.stop()
    assert logged(anyone, "work")[-1]["exit_status"] == 0
    assert "has ended" in box.exec("true").stderr


def test_a_refusal_is_said_and_leaves_no_run(user):
    for flags, words in (("--memory lots", "--memory"), ("--from snap-1", "no snapshot")):
        result = user.corral("create", *flags.split())
        assert (result.returncode, result.stdout) == (125, "") and words in result.stderr
    assert user.corral("ps", "--json").stdout == ""


def test_exec_takes_a_folder_variables_and_a_timeout(user, create):
    user.mkdir("inner")
    box = create(user)
    flags = ["--cwd", "inner", "--env", "A=1=2", "--env", "B"]
    result = box.exec(*flags, "--", "sh", "-c", "echo $PWD $A $B", env={"B": "passed"})
    assert result.stdout == f"{user.project}/inner 1=2 passed\n"
    missing = box.outcome("--cwd", "missing", "touch", "ran")
    assert missing["outcome"] == "failed" and "missing" in missing["error"]["message"]
    late = box.outcome("--timeout", "100ms", "sh", "-c", "sleep 600 & sleep 600")
    assert (late["outcome"], late["limit"], late["exit_status"]) == ("over-limit", "timeout", 124)
    box.sh("while pgrep -x sleep; do :; done; test ! -e ran")


def test_the_outcome_tells_a_signal_from_a_status_and_has_the_denials(user, create):
    box = create(user)
    exited = box.outcome("sh", "-c", "getent hosts denied.test; exit 137")
    assert (exited["outcome"], exited["exit_status"], exited["signal"]) == ("exited", 137, None)
    assert exited["denials"][0]["host"] == "denied.test" and exited["run"] == box.id
    killed = box.outcome("sh", "-c", "kill -9 $$")
    assert (killed["outcome"], killed["exit_status"], killed["signal"]) == ("killed", 137, 9)
    assert killed["denials"] == [] and len(of_type(logged(user, box.id), "exec")) == 2


def test_a_command_of_a_megabyte(user, create):
    words = [letter * 100_000 for letter in "abcdefghijk"]
    result = create(user).exec("printf", "%s", *words)
    assert result.stdout == "".join(words)


@pytest.mark.parametrize(
    "attack",
    [
        "kill -9 -1",
        pytest.param("kill -STOP -1", marks=pytest.mark.slow),
        f"prlimit --pid {SPAWNER} --nofile=3:3",
    ],
)
def test_nothing_inside_stops_later_commands_or_loosens_their_locks(anyone, create, attack):
    anyone.write("denied", "private")
    anyone.write("folder/file")
    limits = "--cpus 1 --cpu 600s --max-fds 64 --max-pids 40".split()
    box = create(anyone, "--review", "--deny", "denied", *limits)
    before = box.sh(FACTS)
    for _ in range(2):
        assert box.exec("sh", "-c", f"{attack}; exit 7").returncode == 7
        assert box.sh(FACTS) == before and "private" not in before
    # The supervisor still helps with calls, and Landlock still holds.
    box.sh(f'{PYTHON} -c \'import os; os.rename("folder", "moved")\'')
    assert box.exec("sh", "-c", f": </proc/{SPAWNER}/environ").returncode != 0


def test_commands_start_in_a_first_folder_that_the_sandbox_has_closed(user, create):
    box = create(user, "--review")
    box.sh("chmod 0 .")
    assert box.sh("pwd -P") == f"{user.project}\n"


def test_a_later_spawner_has_the_runs_network_and_no_more(user, create, lab):
    lab.serve("site.test", "other.test", port=80)
    box = create(user, "--allow", "site.test")
    box.sh("kill -9 -1")
    box.sh("curl -sf http://site.test/")
    assert box.exec("curl", "-sf", "http://other.test/").returncode != 0


def test_cp_copies_trees_both_ways(anyone, create):
    source = anyone.mkdir(anyone.home / "source")
    anyone.write(source / "deep/run", b"\0\xff" * 100_000, 0o755)
    anyone.link(source / "link", "deep/run")
    box = create(anyone)
    anyone.corral("cp", source, f"{box.id}:/tmp", check=True)
    anyone.corral("cp", source / "deep/run", f"{box.id}:/tmp/new/name", check=True)
    box.sh(
        "cmp /tmp/source/link /tmp/new/name; test -x /tmp/new/name; chmod u+s /tmp/source/link || :"
    )
    anyone.corral("cp", f"{box.id}:/tmp/source", anyone.home / "back", check=True)
    anyone.run("diff", "-r", "--no-dereference", source, anyone.home / "back", check=True)
    made, original = (os.stat(top / "deep/run") for top in (anyone.home / "back", source))
    assert (made.st_mode, made.st_mtime_ns) == (original.st_mode, original.st_mtime_ns)


def test_cp_has_only_the_sandboxs_rights_and_follows_no_link_out(user, create):
    secret = user.write(user.home / "secret", "private")
    user.write("denied", "private")
    user.write("frozen/file", "old")
    new = user.write(user.folder / "new", "new")
    box = create(user, "--deny", "denied", "--ro", "frozen")
    box.sh(f"ln -s {secret} link; mkdir out /tmp/out; ln -s {secret} out/a; echo evil >/tmp/out/a")
    for words in (
        (f"{box.id}:{secret}", "got"),
        (f"{box.id}:link", "got"),
        (f"{box.id}:denied", "got"),
        (new, f"{box.id}:frozen/file"),
        ("link", f"{box.id}:/tmp/got"),
        (f"{box.id}:/tmp/out/a", "link"),
    ):
        assert user.corral("cp", *words).returncode == 125
    user.corral("cp", f"{box.id}:/tmp/out", ".", check=True)
    assert (user.project / "out/a").read_text() == "evil\n"
    assert secret.read_text() == "private" and "got" not in listing(user.project)
    assert (user.project / "frozen/file").read_text() == "old"
    user.sh("cp link got", check=True)
    assert (user.project / "got").read_text() == "private"


def test_scratch_sandboxes_start_empty_and_apart(user, create):
    user.write("file")
    one, other = create(user, "--scratch"), create(user, "--scratch", "--ro", "file")
    one.sh(f"touch made; test ! -e {user.project}/file")
    assert other.sh(f"ls -A; cat {user.project}/file") == ""
    assert len([json.loads(line) for line in user.corral("ps", "--json").stdout.splitlines()]) == 2


def test_exec_keeps_output_that_a_child_passes_on(user, create):
    result = create(user).exec("--", "bash", "-c", "exec > >(sleep 0.1; sort); echo b; echo a")

    assert (result.stdout, result.stderr) == ("a\nb\n", "")


def test_exec_says_when_it_leaves_a_childs_output_behind(user, create):
    box = create(user)
    left = box.exec("--", "sh", "-c", "sleep 600 & echo started")
    sent_elsewhere = box.exec("--", "sh", "-c", "sleep 600 >/dev/null 2>&1 &")

    assert left.stdout == "started\n" and left.stderr.count("still has its output open") == 1
    assert sent_elsewhere.stderr == ""


def test_a_sandbox_whose_id_cannot_be_printed_does_not_stay(user):
    with open("/dev/full", "w") as full:
        assert user.corral("create", stdout=full).returncode == 125

    wait_until(lambda: user.corral("ps", "--json").stdout == "")
