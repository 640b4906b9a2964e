"""A program that watches a guarded or masked file ends up with its latest text."""

import os
import time

import pytest
from support.guard import finish, started_shell
from support.user import PYTHON, ask

AGENT = ["--agent", "claude"]

# Like chokidar, it drops the events that follow one closely.
WATCHER = """import ctypes, os, signal, sys, time
path, watched, text = sys.argv[1:]
libc = ctypes.CDLL(None)
events = libc.inotify_init()
MODIFY, ATTRIB, MOVED_TO, CREATE = 2, 4, 0x80, 0x100
place = path if watched == "file" else os.path.dirname(path) or "."
libc.inotify_add_watch(events, place.encode(), MODIFY | ATTRIB | MOVED_TO | CREATE)
signal.alarm(20)
print("ready", flush=True)
last = 0
while batch := os.read(events, 65536):
    is_named = watched == "file" or os.path.basename(path).encode() + b"\\0" in batch
    if is_named and time.monotonic() - last > 0.02:
        last = time.monotonic()
        while time.monotonic() - last < 0.0005:  # for a writer that has only begun
            pass
        if os.path.exists(path) and text in open(path).read():
            sys.exit(print("heard"))
"""
SAVES = {
    "in place": "cat ../new >{0}",
    "by rename": "cp ../new ../draft; mv ../draft {0}",
    "anew": "rm {0}; sleep 0.1; cp ../new {0}",
}


def start_watcher(user, path, watched, text, flags=()):
    watcher = user.start_confined(PYTHON, "-c", WATCHER, path, watched, text, flags=flags)
    assert watcher.stdout.readline() == "ready\n"
    return watcher


def saves_for(watched):
    """A watch on a file ends with the file, also outside."""
    return [(watched, save) for save in SAVES if watched == "folder" or save == "in place"]


@pytest.mark.parametrize("watched, save", saves_for("file") + saves_for("folder"))
def test_the_users_save_of_a_guarded_file_is_heard_once_it_shows(anyone, watched, save):
    anyone.write(".envrc", "old\n")
    anyone.write("../new", "new\n")
    watcher = start_watcher(anyone, ".envrc", watched, "new")
    anyone.sh(SAVES[save].format(".envrc"), check=True)
    assert watcher.communicate()[0] == "heard\n"


@pytest.mark.parametrize("path", [".env", "web/.env"])
@pytest.mark.parametrize("watched, save", saves_for("file") + saves_for("folder"))
def test_the_users_save_of_a_masked_file_is_heard_once_it_shows(user, path, watched, save):
    user.write(path, "PORT=1\nDB_PASSWORD=hunter2-old\n")
    user.write("../new", "PORT=2\nDB_PASSWORD=hunter2-new\n")
    watcher = start_watcher(user, path, watched, "PORT=2\nDB_PASSWORD=masked", AGENT)
    user.sh(SAVES[save].format(path), check=True)
    assert watcher.communicate()[0] == "heard\n"


@pytest.mark.parametrize("path", [".envrc", "web/.envrc", "new/.envrc"])
@pytest.mark.parametrize("edit, text", [("echo second >>", "second"), ("touch ", "first")])
def test_the_commands_edit_of_a_held_file_is_heard_in_its_folder(user, path, edit, text):
    user.write(".envrc", "mine\n")
    user.write("web/.envrc", "mine\n")
    user.write("watcher.py", WATCHER)
    job = f"""mkdir -p new; echo first >>{path}; sleep 0.5
        {PYTHON} watcher.py {path} folder {text} | {{ read ready; {edit}{path}; cat; }}"""
    assert user.confined_sh(job).stdout == "heard\n"
    assert user.sh(job).stdout == "heard\n"


def test_the_events_change_nothing_on_the_host_and_come_to_an_end(user):
    """git takes a file with a new time of change for edited, and stops a rebase for it."""
    guarded, masked = user.write(".envrc", "old\n"), user.write(".env", "PASSWORD=hunter2-old\n")
    shell, second = started_shell(user, *AGENT), started_shell(user, *AGENT)
    masked.write_text("PORT=2\nPASSWORD=hunter2-new\n")
    before = [os.stat(file) for file in (guarded, masked)]
    assert ask(shell, "echo new >>.envrc; until grep -q PORT .env; do sleep 0.01; done") == 0
    time.sleep(1)
    silence = WATCHER.replace("alarm(20)", "alarm(1)")
    for name in ".env", ".envrc":
        assert user.run(PYTHON, "-c", silence, name, "folder", "").stdout == "ready\n"
    after = [os.stat(file) for file in (guarded, masked)]
    assert [it.st_ctime_ns for it in after] == [it.st_ctime_ns for it in before]
    assert "held" in finish(shell) + finish(second)


# As chokidar does, it goes over to the file that has taken the place of the one that it watched.
FOLLOWER = """import ctypes, os, signal, sys
libc = ctypes.CDLL(None)
events = libc.inotify_init()
signal.alarm(20)
while libc.inotify_add_watch(events, sys.argv[1].encode(), 2 | 4):
    print(open(sys.argv[1]).read().strip(), flush=True)
    os.read(events, 65536)
"""


@pytest.mark.parametrize("is_new", [False, True])
def test_a_watcher_of_a_held_file_hears_when_the_user_replaces_it(user, is_new):
    user.write("web/other" if is_new else "web/.envrc", "mine\n")
    user.write("follower.py", FOLLOWER)
    user.write("../new", "replaced\n")
    job = f"sleep 0.2; echo held >web/.envrc; sleep 0.5; exec {PYTHON} follower.py web/.envrc"
    watcher = user.start_confined("sh", "-c", job)
    assert watcher.stdout.readline() == "held\n"
    user.sh(SAVES["by rename"].format("web/.envrc"), check=True)
    assert "replaced\n" in iter(watcher.stdout.readline, "")


@pytest.mark.parametrize("method", ["overlay", "copy"])
@pytest.mark.parametrize("save", SAVES)
def test_a_reviewed_run_says_at_once_that_it_may_miss_the_users_save(user, method, save):
    user.env.update({"CORRAL_REVIEW_METHOD": "copy"} if method == "copy" else {})
    user.write("src/app.js", "old\n")
    user.write("../new", "new\n")
    shell = started_shell(user, "--review", "--timeout", "30s")
    user.sh(f"touch src/.app.js.swp; {SAVES[save].format('src/app.js')}", check=True)
    assert any("src/app.js changed outside" in line for line in shell.stderr)
    assert "changed outside" not in finish(shell)


def test_a_reviewed_runs_own_changes_are_not_taken_for_the_users(user):
    user.write("app.js", "old\n")
    result = user.confined_sh("echo new >app.js; sleep 1.2", flags=["--review"], check=True)
    assert "changed outside" not in result.stderr
