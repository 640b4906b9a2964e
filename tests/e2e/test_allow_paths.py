"""`corral allow --ro`, `--rw` and `--publish`: a live run gains a path or a port."""

import json
import os
import re
import signal
import urllib.request
from pathlib import Path

import pytest
from support import namespace
from support.agents import DUMMY_KEY
from support.messages_api import MessagesApi
from support.records import LiveRun, logged, of_type
from support.reviews import IDENTITY
from support.user import PYTHON, wait_until

pytest_plugins = ["support.lab", "support.agents", "support.floor"]


def works(run, script):
    return run.ask(f"({script}) >/dev/null 2>&1; echo $?") == "0"


def allow(user, run, *words):
    return user.corral("allow", run.id, *words, check=True)


def refusal(user, run, *words):
    result = user.corral("allow", run.id, *words)
    assert result.returncode == 125, result.stderr
    return result.stderr


def make_library(user):
    user.write(user.home / ".gitconfig", IDENTITY)
    library = user.write(user.home / "lib/.envrc", "mine\n").parent
    user.sh("git init -q; git add .; git commit -qm start", cwd=library, check=True)
    return library


@pytest.fixture
def disk():
    """A folder outside the home and the temporary folders, where only Landlock's rules differ."""
    namespace.mount("tmpfs", "/mnt", "tmpfs")
    yield Path("/mnt")
    namespace.unmount("/mnt")


def test_a_folder_and_a_file_are_gained_by_one_run_and_logged(anyone):
    data = anyone.write(anyone.home / "data/table", "rows").parent
    note = anyone.write(anyone.folder / "note", "one\n")
    bystander, run = LiveRun(anyone), LiveRun(anyone)
    assert not works(run, f"cat {data}/table") and not works(run, f"cat {note}")

    allow(anyone, run, "--ro", "../data", "--rw", note)

    assert run.ask(f"cat {data}/table; echo") == "rows" and works(run, f"echo two >>{note}")
    assert note.read_text() == "one\ntwo\n"
    assert not works(run, f"touch {data}/new") and not works(bystander, f"cat {data}/table")
    allow(anyone, run, "--rw", "~/data")
    assert works(run, f"touch {data}/new") and (data / "new").stat().st_uid == anyone.uid
    assert "already" in allow(anyone, run, "--ro", data).stderr
    run.end()
    rules = [line["rule"] for line in of_type(logged(anyone, run.id), "rule")]
    assert rules[:3] == [f"ro {data}", f"rw {note}", f"rw {data}"]


def test_outside_the_home_it_works_under_landlock_or_is_refused(user, disk):
    for name in ("a/project", "a/beside", "b/data"):
        user.write(disk / name / "file", name)
    far = LiveRun(user)
    near = LiveRun(user, cwd=disk / "a/project")
    for run, folder in ((far, disk / "b/data"), (near, disk / "a/beside")):
        assert not works(run, f"cat {folder}/file")
        allow(user, run, "--rw", folder)
        assert works(
            run,
            f"cat {folder}/file && mkdir {folder}/new && mv {folder}/file {folder}/new",
        )
        assert not works(run, f"mkdir {folder}-2") and not works(run, "cat /dev/.corral/canary")
    for path in ("/mnt", "/usr/share"):
        assert "Landlock takes no new rule" in refusal(user, far, "--rw", path)


def test_denials_hold_within_it_also_for_what_comes_later(user):
    data = user.write(user.home / "data/open", "open").parent
    for name in ("key", "deep/a.pem", "frozen"):
        user.write(data / name, "secret")
    os.mkfifo(data / "pipe")
    user.own(data / "pipe")
    policy = f"fs: ['deny:{data}/key', 'deny:{data}/**/*.pem', 'deny-write:{data}/frozen']"
    run = LiveRun(user, "--policy", user.write(user.folder / "policy.yaml", policy))
    reader = LiveRun(user)
    allow(user, run, "--rw", data)
    allow(user, reader, "--ro", data)

    assert works(run, f"cat {data}/open {data}/frozen") and works(reader, f"cat {data}/key")
    for script in ("cat key", "cat deep/a.pem", "echo >frozen"):
        assert not works(run, f"cd {data}; {script}")
    user.write(data / "draft", "newer").rename(data / "key")
    user.write(data / "deep/b.pem", "DB_PASSWORD=hunter2hunter2\n")
    wait_until(
        lambda: not works(run, f"cat {data}/key") and not works(run, f"cat {data}/deep/b.pem")
    )
    assert reader.ask(f"stat -c %a {data}/pipe") == "0"
    assert "denies" in refusal(user, run, "--ro", data / "deep/a.pem")
    assert "denies writing" in refusal(user, run, "--rw", data / "frozen")


def test_a_folder_around_the_project_keeps_its_masks_and_corrals_state(user):
    project = user.write(user.home / "src/shop/.env", "DB_PASSWORD=hunter2hunter2\n").parent
    user.write(user.home / "src/lib/file", "beside")
    user.env["XDG_STATE_HOME"] = str(user.mkdir(user.home / "src/state"))
    run = LiveRun(user, "--policy", user.write(user.folder / "p.yaml", "scan: mask"), cwd=project)

    user.corral("allow", run.id, "--ro", "~/src", check=True)

    assert works(run, "cat ../lib/file") and not works(run, "touch ../lib/file")
    assert works(run, f"touch here {project}/there && mv here {project}/moved")
    assert (project / "moved").exists()
    assert works(run, f"grep masked {project}/.env") and not works(run, "ls ~/src/state/corral")
    assert "mask" in refusal(user, run, "--ro", project / ".env")


def test_the_guard_watches_it_and_leaves_the_users_own_files(anyone):
    run = LiveRun(anyone)
    library = make_library(anyone)  # after the launch, so all of it is newer than the run
    allow(anyone, run, "--rw", library)

    assert works(run, f"cd {library}; echo evil >>.envrc && git config core.fsmonitor evil")
    assert works(
        run,
        f"cd {library}; echo a >a && git add a && git -c user.name=a -c user.email=@ commit -qm a",
    )
    assert (library / ".envrc").read_text() == "mine\n"
    assert works(run, f"mkdir {library}/.vscode; echo evil >{library}/.vscode/tasks.json")
    assert works(run, "echo evil >.envrc")
    said = run.end()

    assert "evil" not in (library / ".git/config").read_text()
    assert (
        not (library / ".vscode/tasks.json").exists() and not (anyone.project / ".envrc").exists()
    )
    assert (library / "a").exists() and ".envrc" in said and "hooks" not in said
    anyone.corral("apply", library / ".envrc", check=True)
    assert (library / ".envrc").read_text() == "mine\nevil\n"


@pytest.mark.parametrize("flags", [[], ["--review"]], ids=["live", "review"])
def test_a_killed_run_owes_a_sweep_of_it(user, flags):
    run = LiveRun(user, *flags)
    library = make_library(user)
    allow(user, run, "--rw", library)
    assert works(run, f"echo evil >>{library}/.envrc") == (not flags)
    run.process.send_signal(signal.SIGSTOP)
    assert works(run, f"mkdir {library}/.vscode; echo evil >{library}/.vscode/tasks.json")
    run.process.kill()
    run.process.wait()

    wait_until(lambda: user.corral("ps") and not (library / ".vscode/tasks.json").exists())

    assert (library / ".envrc").read_text() == "mine\n"
    user.sh("git status", cwd=library, check=True)


def test_a_path_through_a_link_works_unless_a_sandbox_could_have_made_it(user):
    data = user.write(user.folder / "data/file", "x").parent
    run = LiveRun(user)
    assert works(run, f"ln -s {data} planted")
    assert "a sandbox could have made" in refusal(user, run, "--ro", "planted")
    assert not works(run, "cat planted/file")
    allow(user, run, "--ro", user.link(user.home / "shortcut", data))
    assert works(run, "cat ~/shortcut/file")


def test_what_cannot_be_gained_is_refused_and_the_run_goes_on(user):
    tool = user.write(user.home / "tools/token", "#!/bin/sh\necho a-long-secret-value\n", 0o755)
    policy = f"secrets: {{TOKEN: {{hosts: [a.test], command: [{tool}]}}}}"
    run = LiveRun(user, "--policy", user.write(user.folder / "policy.yaml", policy))
    for words, reason in [
        (["--ro", "~/missing"], "does not exist"),
        (["--ro", "~"], "has its own"),
        (["--ro", "/"], "has its own"),
        (["--ro", "/dev/kmsg"], "cannot"),
        (["--ro", "~/.local/state/corral/projects"], "corral's own"),
        (["--rw", tool.parent], "runs unconfined"),
        (["--publish", "0"], "0:5173"),
        (["--publish", "0.0.0.0:1:2"], "loopback"),
    ]:
        assert reason in refusal(user, run, *words)
    assert "no run" in user.corral("allow", "typo", "--ro", tool).stderr
    assert not works(run, f"cat {tool}")
    limited = LiveRun(user, "--disk", "1GB")
    assert "disk limit" in refusal(user, limited, "--rw", tool.parent)
    strict = LiveRun(user, "--policy", user.write(user.folder / "s.yaml", "isolation: strict"))
    assert "strict" in refusal(user, strict, "--publish", "8000")


def test_the_floor_binds_what_a_run_gains(user, floor):
    data = user.write(user.home / "data/a.pem", "secret").parent
    closed = user.write(user.home / "closed/file", "secret").parent
    free = LiveRun(user)
    allow(user, free, "--ro", data, "--ro", closed, "--publish", "0:8000")
    assert works(free, f"cat {data}/a.pem {closed}/file")
    floor(f"deny: ['**/*.pem', {closed}]\nforbid: [publish]\n")
    run = LiveRun(user)

    allow(user, run, "--ro", data)

    assert works(run, f"ls {data}") and not works(run, f"cat {data}/a.pem")
    for words in (["--ro", closed], ["--publish", "0:8000"]):
        assert "/etc/corral/policy.yaml" in refusal(user, run, *words)


@pytest.mark.slow
def test_the_number_of_paths_is_bounded(user):
    run = LiveRun(user)
    folders = [user.mkdir(user.home / str(number)) for number in range(65)]
    assert "at most 64" in refusal(user, run, *(f"--ro={folder}" for folder in folders))
    assert works(run, f"ls {folders[63]}") and not works(run, f"ls {folders[64]}")


def fetch(port):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/name", timeout=30).read().decode()
    except OSError:
        return None


def serve(run, name):
    run.send(f"mkdir /tmp/site; printf {name} >/tmp/site/name")
    run.send(f"{PYTHON} -m http.server -d /tmp/site 5173 >/dev/null 2>&1 &")


def test_two_runs_show_the_same_port_at_different_ones(user):
    first, second = LiveRun(user, "--publish", "0:5173"), LiveRun(user)
    serve(first, "first")
    serve(second, "second")
    picked = int(re.search(r"localhost:(\d+)", first.process.stderr.readline())[1])
    assert wait_until(lambda: fetch(picked)) == "first" and fetch(5173) is None

    assert "in use" in refusal(user, second, "--publish", f"{picked}:5173")
    free = int(allow(user, second, "--publish", "0:5173").stdout)
    allow(user, second, "--publish", "5174:5173", "--publish", "5173")

    assert wait_until(lambda: fetch(free)) == fetch(5174) == fetch(5173) == "second"
    assert int(allow(user, second, "--publish", "0:5173").stdout) == free


@pytest.mark.slow
def test_the_real_claude_reads_a_folder_that_it_gains(user, lab, install_agents):
    install_agents(user, "claude")
    library = make_library(user)
    user.write(library / "README", "albatross")
    wait = f"ls {library}; touch waiting; until [ -e granted ]; do sleep 0.1; done"
    api = MessagesApi(
        ("Bash", {"command": wait}),
        ("Read", {"file_path": f"{library}/README"}),
        ("Write", {"file_path": f"{library}/new", "content": "badger"}),
    ).serve(lab)
    user.env["ANTHROPIC_API_KEY"] = DUMMY_KEY
    words = ["claude", "--dangerously-skip-permissions", "-p", "go"]
    agent = user.start(user.corral_path, *words, stdin=open(os.devnull))
    wait_until((user.project / "waiting").exists, seconds=300)

    user.corral("allow", "--rw", "~/lib", check=True)
    user.write("granted")

    agent.communicate(timeout=300)
    assert "No such file" in json.dumps(api.results[0]) and "albatross" in json.dumps(
        api.results[1]
    )
    assert (library / "new").read_text() == "badger"
