"""Many sandboxes at once in one project, each with its own host and its own reviewed workspace."""

import contextlib
import json
import resource
import socket

import pytest

# With the kernel's defaults, which are below the number of sandboxes.
USUAL_LIMITS = """
    echo "$1" >/proc/sys/user/max_inotify_instances; echo "$1" >/proc/sys/user/max_fanotify_groups
    echo; exec cat
"""
WORK = """
    echo $0 >>shared; for folder in . /tmp /dev/shm ~; do echo >$folder/mark-$0; done
    exec 3<>/dev/tcp/localhost/$1; echo $0 >&3
    read -r _
    if (: <>/dev/tcp/localhost/$2) 2>&-; then echo reached a neighbour; fi
    processes=(/proc/[0-9]*)
    echo $(<shared) {.,/tmp,/dev/shm,~}/mark-* ${#processes[@]}
"""


@pytest.mark.parametrize(
    "count, instances", [(4, 2), pytest.param(200, 128, marks=pytest.mark.slow)]
)
def test_each_finishes_its_own_work_and_sees_no_other(user, count, instances):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    user.write("shared", "first\n")
    user.write(".envrc")
    user.sh("git init -q", check=True)
    unshare = ["unshare", "--map-current-user", "--keep-caps"]
    holder = user.start(*unshare, "sh", "-ec", USUAL_LIMITS, "sh", instances)
    assert holder.stdout.readline()
    enter = ["nsenter", f"--user=/proc/{holder.pid}/ns/user", "--preserve-credentials"]

    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        ports = [server.getsockname()[1] for server in servers]
        runs = [
            user.start(
                *(*enter, user.corral_path, "run", "--review", "--json", f"--name=task-{number}"),
                *(
                    f"--allow=localhost:{port}",
                    "bash",
                    "-ec",
                    WORK,
                    number,
                    port,
                    ports[number - 1],
                ),
            )
            for number, port in enumerate(ports)
        ]
        for number, server in enumerate(servers):
            server.settimeout(300)
            link = stack.enter_context(server.accept()[0])
            assert link.recv(16) == b"%d\n" % number

        # All have left their marks, and all are still running.
        for run in runs:
            print(file=run.stdin, flush=True)
        for number, run in enumerate(runs):
            out, err = run.communicate(timeout=300)
            marks = [f"{folder}/mark-{number}" for folder in (".", "/tmp", "/dev/shm", user.home)]
            # The three processes are the command, init and the helper of `corral exec`.
            assert out.split() == ["first", str(number), *marks, "3"], err
            outcome = json.loads(err.splitlines()[-1])
            assert outcome["exit_status"] == 0
            assert {change["path"] for change in outcome["changes"]["files"]} == {
                "shared",
                f"mark-{number}",
            }

    assert (user.project / "shared").read_text() == "first\n"
    user.corral("apply", "task-0", check=True)
    assert (user.project / "shared").read_text() == "first\n0\n"
