"""`corral allow` and --ask: changing a run's network without a restart."""

import os
import shutil

import pytest
from support.lab import PRIVATE
from support.records import FETCH, LiveRun, logged, of_type, on_terminal, read_until, state_of
from support.user import wait_until

pytest_plugins = ["support.lab"]


def waiting(user, run):
    return user.corral("allow", run.id, check=True).stdout.split()


def test_a_rule_is_added_to_one_run_and_logged(anyone, lab):
    lab.serve("site.test", "other.test", port=80)
    bystander, run = LiveRun(anyone), LiveRun(anyone)
    assert run.fetch("site.test") == "000"
    anyone.corral("allow", run.id, "site.test", cwd=anyone.folder, check=True)
    assert (run.fetch("site.test"), run.fetch("other.test")) == ("200", "000")
    assert bystander.fetch("site.test") == "000"
    run.end()
    lines = logged(anyone, run.id)
    assert [line["rule"] for line in of_type(lines, "rule")] == ["site.test"]
    assert "corral allow" in of_type(lines, "connection")[0]["rule"]
    ended = anyone.corral("allow", run.id, "site.test")
    assert ended.returncode == 125 and "has ended" in ended.stderr


def test_a_private_name_needs_the_flag_and_a_long_path_works(user, lab):
    server = lab.serve("inner.test", port=80, address=PRIVATE)
    user.env["XDG_STATE_HOME"] = str(user.folder / ("long" * 50))
    run = LiveRun(user)
    user.corral("allow", "inner.test", check=True)
    assert run.fetch("inner.test") != "200" and server.connections == 0
    user.corral("allow", "inner.test", "--private", check=True)
    assert run.fetch("inner.test") == "200"


@pytest.mark.parametrize(
    "policy, words, reason",
    [
        ("network: none", ["site.test"], "closed"),
        ("network_deny: [site.test]", ["site.test"], "network_deny"),
        ("", ["not a host"], "not a host"),
        ("", ["a" * 100000], "longer than"),
        ("", ["site.test", "--refuse"], "without --ask"),
        ("", ["--follow"], "needs a terminal"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_allowed_is_refused(user, lab, policy, words, reason):
    server = lab.serve("site.test", port=80)
    if policy:
        user.write("corral.yaml", policy)
    run = LiveRun(user)
    result = user.corral("allow", run.id, *words)
    assert result.returncode == 125 and reason in result.stderr
    assert run.fetch("site.test") != "200" and server.connections == 0
    assert of_type(logged(user), "rule") == []


def test_a_sandbox_that_is_given_the_socket_is_still_refused(user, lab):
    lab.serve("site.test", port=80)
    elsewhere = user.mkdir(user.folder / "s")
    env = {"XDG_STATE_HOME": str(elsewhere)}
    run = LiveRun(user, env=env)
    (control,) = elsewhere.glob("corral/projects/*/*.sock")
    user.own(shutil.copy(user.corral_path, user.project / "corral"))
    command = ["./corral", "allow", run.id, "site.test"]
    flags = ["--rw", elsewhere, "--socket", control, "--env", f"XDG_STATE_HOME={elsewhere}"]
    inside = user.confined(*command, flags=flags)
    assert inside.returncode == 125 and "listens only to the user" in inside.stderr
    assert run.fetch("site.test") == "000"
    user.run(*command, env=env, check=True)
    assert run.fetch("site.test") == "200"


def test_an_unknown_host_waits_for_the_answer(user, lab):
    server = lab.serve("site.test", "other.test", port=80)
    run = LiveRun(user, "--ask")
    run.send(f"{FETCH} http://site.test/")
    notice = read_until(run.process.stderr.fileno(), f"corral allow {run.id}\n")
    assert "site.test waits 60 s" in notice
    assert waiting(user, run) == ["site.test"] and server.connections == 0
    user.corral("allow", run.id, "site.test", check=True)
    assert (run.reply(), run.fetch("site.test")) == ("200", "200")

    run.send(f"{FETCH} http://other.test/")
    wait_until(lambda: waiting(user, run) == ["other.test"])
    user.corral("allow", run.id, "other.test", "--refuse", check=True)
    assert (run.reply(), run.fetch("other.test")) == ("403", "403")
    assert server.connections == 2 and waiting(user, run) == []
    run.end()
    assert not list(state_of(user).glob("projects/*/*.sock"))


def test_another_terminal_is_asked_about_each_host(user, lab):
    lab.serve("site.test", "other.test", port=80)
    run = LiveRun(user, "--ask")
    with on_terminal(user, "allow", run.id, "--follow") as (process, keyboard):
        for host, answer, status in (("site.test", b"y\n", "200"), ("other.test", b"\n", "403")):
            os.write(keyboard, b"y\n")  # typed ahead, so not an answer
            read_until(keyboard, "y\r\n")
            run.send(f"{FETCH} http://{host}/")
            assert f"reach {host}?" in read_until(keyboard, "[y/N]")
            os.write(keyboard, answer)
            assert run.reply() == status
            read_until(keyboard, host)
        run.end()
        assert process.wait(60) == 0


def test_a_full_standard_error_does_not_stall_the_question(user, lab):
    lab.serve("site.test", port=80)
    run = LiveRun(user, "--ask")
    run.send(f"yes >&2 & sleep 0.2; {FETCH} http://site.test/")
    wait_until(lambda: waiting(user, run) == ["site.test"])
    user.corral("allow", run.id, "site.test", check=True)
    assert run.reply() == "200"
