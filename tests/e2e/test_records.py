"""The record of a run, `corral log` and `corral clean`."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.disks import filled, small_disk
from support.records import (
    FETCH,
    LiveRun,
    logged,
    of_type,
    on_terminal,
    read_until,
    record_files,
    state_of,
)
from support.user import PYTHON, listing, wait_until

pytest_plugins = ["support.lab"]


def private_homes(user):
    return list(state_of(user).glob("projects/*/home"))


def test_a_run_keeps_its_policy_outcome_and_usage(anyone):
    work = "import time\nb = b'x' * (40 << 20)\nwhile time.process_time() < 0.1: pass\nexit(3)"
    result = anyone.confined(PYTHON, "-c", work, flags=["--allow", "named.test"])
    assert (result.returncode, result.stderr) == (3, "")
    run, policy, end = logged(anyone)
    assert (run["version"], run["project"]) == (1, str(anyone.project))
    assert run["command"] == [PYTHON, "-c", work]
    assert "named.test" in json.dumps(policy["policy"])
    assert (end["outcome"], end["exit_status"]) == ("exited", 3)
    assert end["cpu_ms"] >= 90 and end["peak_memory"] >= 40 << 20
    assert re.search(r"exited \(3\) after .*CPU .*peak memory", anyone.corral("log").stdout)
    assert record_files(anyone)[0].parent.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "flags, script, expected",
    [
        ([], "kill -KILL $$", {"outcome": "killed", "exit_status": 137}),
        (["--timeout", "1s"], "sleep 50", {"outcome": "over-limit", "limit": "timeout"}),
    ],
)
def test_other_outcomes(user, flags, script, expected):
    user.confined_sh(script, flags=flags)
    assert logged(user)[-1].items() >= expected.items()


def test_a_killed_corral_reads_as_interrupted_and_the_next_run_tidies_up(user):
    run = LiveRun(user)
    run.fetch("blocked.test")
    assert logged(user)[-1] == {"type": "end", "outcome": "running"}
    run.process.send_signal(signal.SIGKILL)
    wait_until(lambda: logged(user)[-1]["outcome"] == "interrupted")
    assert logged(user, "--denied")[0]["host"] == "blocked.test"
    assert list(state_of(user).glob("projects/*/*.sock"))
    user.confined("true", check=True)
    assert not list(state_of(user).glob("projects/*/*.sock"))
    assert "interrupted" in user.corral("log", run.id).stdout


def test_connections_are_counted_with_their_rule_and_bytes(user, lab):
    lab.serve("site.test", port=80)
    run = LiveRun(user, "--allow", "site.test")
    assert [run.fetch("site.test") for _ in range(3)] == ["200"] * 3
    run.fetch("blocked.test")
    wait_until(lambda: [line["count"] for line in of_type(logged(user), "connection")] == [3])
    run.end()
    (connection,) = of_type(logged(user), "connection")
    assert (connection["host"], connection["port"]) == ("site.test", 80)
    assert "--allow" in connection["rule"]
    assert connection["bytes_sent"] > 3 * 50 and connection["bytes_received"] > 3 * 100
    assert {line["host"] for line in logged(user, "--denied")} == {"blocked.test"}
    assert "site.test" not in user.corral("log", "--denied").stdout


def test_the_flag_in_the_summary_allows_what_was_blocked(user, lab):
    lab.serve("site.test", port=80)
    script = f"{FETCH} http://site.test/"
    blocked = user.confined_sh(script)
    assert blocked.stdout == "000\n"
    (flag,) = re.findall(r"to allow: (.*)", blocked.stderr)
    allowed = user.confined_sh(script, flags=flag.split())
    assert (allowed.stdout, allowed.stderr) == ("200\n", "")


ASK_FOR_NAMES = r"""
import socket, sys
server = [line.split()[1] for line in open("/etc/resolv.conf") if line.startswith("nameserver")][0]
link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
link.settimeout(30)
for name in eval(sys.argv[1]):
    header = b"\0\1\1\0\0\1\0\0\0\0\0\0"
    link.sendto(header + bytes([len(name)]) + name + b"\4test\0\0\1\0\1", (server, 53))
    link.recv(512)
"""


def test_made_up_names_stay_text(user):
    names = [b"a --rw /", b"$(id)", b"\x1b]0;x\x07", b"*", b"\xff", b"plain"]
    said = user.confined(PYTHON, "-c", ASK_FOR_NAMES, repr(names), check=True).stderr
    for text in (said, user.corral("log", "--denied").stdout):
        assert re.findall(r"to allow: (.*)", text) == ["--allow plain.test"]
        assert not re.search(r"\x1b|\x07|\$\(| --rw", text)


def test_a_flood_of_names_is_capped_and_still_counted(user):
    said = user.confined(PYTHON, "-c", ASK_FOR_NAMES, "(b'n%d' % n for n in range(2500))").stderr
    lookups = of_type(logged(user), "lookup")
    assert len(lookups) == 2001 and lookups[-1]["overflow"]
    assert sum(line["count"] for line in lookups) == 2500
    assert len(said.splitlines()) == 7


def test_values_secrets_and_queries_are_not_stored(user, lab):
    server = lab.serve("api.test")
    flags = ["--env", "SET=hunter2-set", "--env", "PASSED"]
    flags += ["--secret", "KEY@api.test", "--allow", "api.test"]
    script = 'curl -sS -H "Authorization: Bearer $KEY" "https://api.test/v1?a=$SET&b=$PASSED"'
    env = {"KEY": "hunter2-key-0123456789", "PASSED": "hunter2-passed"}
    user.confined_sh(script, flags=flags, env=env, check=True)
    assert server.requests[0].path == "/v1?a=hunter2-set&b=hunter2-passed"
    assert server.requests[0].headers["Authorization"] == "Bearer " + env["KEY"]
    assert of_type(logged(user), "request")[0]["path"] == "/v1"
    for path in state_of(user).rglob("*"):
        assert not path.is_file() or b"hunter2" not in path.read_bytes(), path


def test_follow_shows_events_as_they_come_and_ends_with_the_run(user):
    run = LiveRun(user)
    follower = user.start(user.corral_path, "log", "--follow")
    read_until(follower.stdout.fileno(), run.id)
    run.fetch("blocked.test")
    read_until(follower.stdout.fileno(), "--allow blocked.test")
    run.end()
    assert "exited (0)" in follower.communicate(timeout=60)[0]
    assert follower.returncode == 0


@pytest.mark.parametrize("grant", [".", ".local"])
def test_the_sandbox_reaches_neither_record_nor_socket(anyone, grant):
    anyone.mkdir(anyone.home / ".local")
    run = LiveRun(anyone, "--rw", anyone.home / grant)
    (record,) = record_files(anyone)
    (control,) = state_of(anyone).glob("projects/*/*.sock")
    connect = "import socket as s, sys; s.socket(s.AF_UNIX, s.SOCK_SEQPACKET).connect(sys.argv[1])"
    actions = [
        f"cat {record}",
        f"true >> {record}",
        f"cd {control.parent} && {PYTHON} -c '{connect}' {control.name}",
    ]
    actions += [f"mv {at} {at}.moved && mv {at}.moved {at}" for at in record.parents[:5]]
    assert run.ask(f"touch {anyone.home / grant}/granted; echo $?") == "0"
    assert (anyone.home / grant / "granted").exists()
    for action in actions:
        anyone.sh(action, check=True)
        assert run.ask(f"({action}) >/dev/null 2>&1; echo $?") != "0", action
    assert run.ask("ls -l /proc/[0-9]*/fd 2>/dev/null | grep -c jsonl") == "0"


def test_a_record_that_cannot_be_written_refuses_the_launch(user):
    with small_disk(user, user.folder / "disk") as disk:
        env = {"XDG_STATE_HOME": str(disk)}
        user.confined("true", env=env, check=True)
        with filled(disk):
            result = user.confined("touch", "ran", env=env)
    assert result.returncode == 125 and "No space left" in result.stderr
    assert not (user.project / "ran").exists()


def test_a_disk_that_fills_is_said_once_and_the_run_goes_on(user):
    with small_disk(user, user.folder / "disk") as disk:
        env = {"XDG_STATE_HOME": str(disk)}
        run = LiveRun(user, env=env)
        with filled(disk):
            assert run.ask("for n in $(seq 30); do getent hosts n$n.test; done; echo on") == "on"
            said = run.end()
        assert run.process.returncode == 0
        assert said.count("cannot write the record") == 1 and "--allow n1.test" in said
        assert logged(user, env=env)[-1]["outcome"] == "interrupted"


def test_a_damaged_record_is_named_and_hides_no_other(user):
    for word in ("first", "second", "third"):
        user.confined("echo", word, check=True)
    first, second, _ = record_files(user)
    second.write_bytes(b"\0" * 100)
    lines = first.read_text().splitlines(keepends=True)
    first.write_text("".join([lines[0], "{oops\n", *lines[1:]]))

    assert logged(user)[0]["command"] == ["echo", "third"]
    one = user.corral("log", first.stem[-8:])
    assert one.returncode == 125 and f"{first}:2:" in one.stderr and "exited (0)" in one.stdout
    every = user.corral("log", "--list")
    assert every.returncode == 125 and f"{second}:1:" in every.stderr
    assert ["damaged" in row for row in every.stdout.splitlines()] == [True, True, False]


@pytest.mark.parametrize(
    "words, reason",
    [([], "no recorded run"), (["0123abcd"], "there is no run"), (["--list", "x"], "takes no RUN")],
)
def test_log_says_what_is_missing(user, words, reason):
    result = user.corral("log", *words)
    assert (result.returncode, result.stdout) == (125, "") and reason in result.stderr


def test_runs_at_once_each_get_a_record(user):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: user.confined("echo", n, check=True), range(8)))
    runs = logged(user, "--list")
    assert sorted(run["command"][1] for run in runs) == list("01234567")
    assert {run["end"]["outcome"] for run in runs} == {"exited"}


SPOIL_THE_HOME = """
import os, sys
os.chdir(os.environ["HOME"])
os.mkfifo("pipe")
for _ in range(300):
    os.symlink(sys.argv[1], "link")
    os.mkdir("deeper-and-deeper")
    os.chdir("deeper-and-deeper")
    os.chmod("..", 0)
"""


def test_clean_removes_a_hostile_home_and_nothing_else(anyone):
    precious = anyone.write(anyone.home / "precious/file", "kept").parent
    precious.chmod(0o555)
    anyone.confined(PYTHON, "-c", SPOIL_THE_HOME, precious, check=True)
    result = anyone.sh(f"ulimit -n 16; {anyone.corral_path} clean --yes", check=True)
    assert "removed 1 record and 1 private home" in result.stderr
    assert listing(state_of(anyone) / "projects") == []
    assert listing(precious) == ["file"] and precious.stat().st_mode & 0o777 == 0o555
    anyone.confined("true", check=True)


def test_clean_stops_at_a_mount_point(user):
    user.confined("true", check=True)
    with small_disk(user, private_homes(user)[0] / "mounted") as disk:
        user.write(disk / "file")
        result = user.corral("clean", "--yes")
        assert result.returncode == 125 and "busy" in result.stderr
        assert listing(disk) == ["file"]


def test_clean_asks_before_it_removes_the_home(user):
    user.confined("true", check=True)
    result = user.corral("clean", input="y\n")
    assert result.returncode == 125 and "corral clean --yes" in result.stderr
    assert record_files(user)
    for answer, homes_left in ((b"\n", 1), (b"y\n", 0)):
        with on_terminal(user, "clean") as (process, keyboard):
            read_until(keyboard, "[y/N]")
            os.write(keyboard, answer)
            assert process.wait(60) == 0
        assert (record_files(user), len(private_homes(user))) == ([], homes_left)


def test_clean_spares_live_runs_and_other_projects(user):
    user.confined("true", cwd=user.mkdir(user.home / "other"), check=True)
    user.confined("true", check=True)
    run = LiveRun(user)
    assert run.ask("echo kept > ~/note; echo $?") == "0"
    assert "a run is live" in user.corral("clean", "--yes", check=True).stderr
    assert (len(record_files(user)), len(private_homes(user))) == (2, 2)
    user.corral("clean", "--all", "--yes", check=True)
    assert [path.stem[-8:] for path in record_files(user)] == [run.id]
    assert len(private_homes(user)) == 1 and run.ask("cat ~/note") == "kept"
