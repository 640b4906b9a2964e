"""A confined command behaves as a command does: paths, arguments, pipes and exit codes."""

import random
import shlex
import signal

import pytest
from support.tools import require
from support.user import SYSTEM_PATH

ODD_NAMES = ["two words", "a:b:rw", "žluťoučký 日本語", "a,b=c\\040 'd' \"e\" $f", "[a]*?{b}", "a\nb"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_for_the_home_and_the_project(user, name):
    home = user.folder / name
    project = user.mkdir(home / name)
    user.write(home / "decoy", "decoy")
    user.sh("git init -q", cwd=project, check=True)

    result = user.confined(
        "sh",
        "-ec",
        'pwd; printenv HOME; echo made > "$1"; git add -A; touch ~/own; test ! -e ~/decoy',
        "sh",
        name,
        cwd=project,
        env={"HOME": str(home)},
    )

    assert (result.returncode, result.stdout) == (0, f"{project}\n{home}\n")
    assert (project / name).read_text() == "made\n"


def test_a_project_entered_through_a_link(user):
    link = user.link(user.home / "current", "project")

    user.confined_sh('touch "$PWD/made"', cwd=link, env={"PWD": str(link)}, check=True)

    assert (user.project / "made").exists()


def test_arguments_arrive_unchanged(user):
    words = ["", "--", "--help", "--ro", "a b", "*", "$HOME", "ü", "x" * 100_000]

    result = user.confined("printf", "%s\\n", *words)

    assert result.stdout.split("\n")[:-1] == words


def test_bytes_pass_through_pipes_unchanged(anyone):
    data = random.Random(1).randbytes(4 << 20)

    result = anyone.confined_sh("cat; printf 'a\\r\\033[0m\\n' >&2", input=data, text=False)

    assert result.stdout == data
    assert result.stderr == b"a\r\033[0m\n"


def shell_command(person):
    return f"{shlex.quote(str(person.corral_path))} run --"


def test_a_closed_pipe_ends_the_writer_quietly(user):
    result = user.run("bash", "-c", f"{shell_command(user)} yes | head -n 1; echo $PIPESTATUS")

    assert (result.stdout, result.stderr) == (f"y\n{128 + signal.SIGPIPE}\n", "")


def test_redirection_from_and_to_files_outside_the_project(anyone):
    anyone.write(anyone.home / "in", "input\n")
    log = anyone.write(anyone.home / "log", "before\n")

    anyone.sh(f"{shell_command(anyone)} sh -c 'cat; echo error >&2' < ~/in >> ~/log 2>&1")

    assert log.read_text() == "before\ninput\nerror\n"


def test_streams_by_name(anyone):
    script = "cat /dev/stdin > /dev/stdout; cat <(echo substituted) > /dev/fd/1"

    result = anyone.sh(f"echo piped | {shell_command(anyone)} bash -ec '{script}' | cat")

    assert (result.stdout, result.stderr) == ("piped\nsubstituted\n", "")


def test_input_that_the_command_leaves_is_kept_for_the_next(user):
    result = user.sh(f"{shell_command(user)} true; cat", input="kept\n")

    assert result.stdout == "kept\n"


@pytest.mark.parametrize(
    "command, status",
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "exit 255"], 255),
        (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
        (["sh", "-c", "kill -KILL $$"], 128 + signal.SIGKILL),
        (["./not-executable"], 126),
        (["no-such-program"], 127),
        (["./no-interpreter-line"], 9),
    ],
)
def test_exit_status(user, command, status):
    user.write("not-executable")
    user.write("no-interpreter-line", "exit 9\n", mode=0o755)

    assert user.confined(*command).returncode == status


def test_a_background_process_does_not_hold_up_the_exit(user):
    assert user.confined_sh("sleep 600 & exit 3").returncode == 3


def test_a_path_with_missing_empty_and_relative_entries(user):
    user.write("tools/tool", "#!/bin/sh\necho ran\n", mode=0o755)

    result = user.confined("tool", env={"PATH": f"/missing::{user.home}/gone:tools:{SYSTEM_PATH}"})

    assert result.stdout == "ran\n"


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_a_large_here_document(user, shell):
    require(shell)
    script = user.write("script", "wc -l <<END\n" + "a line of text\n" * 50_000 + "END\n")

    assert user.confined(shell, script).stdout == "50000\n"
