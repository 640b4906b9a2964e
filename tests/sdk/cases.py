"""Programs that use the Python package. `cases.py NAME...` runs them, and prints each name."""

import asyncio
import errno
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import corral

STATE = Path.home() / ".local/state/corral"


@contextmanager
def raises(kind, words=""):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def first_program():
    with corral.Sandbox(workspace="review") as box:
        box.exec("mkdir modules; echo 1 >modules/one", timeout=300).check()
        base = box.snapshot()
    with base.fork() as attempt:
        attempt.files.write("src/cart.js", "patched\n")
        assert attempt.exec("cat modules/one src/cart.js").stdout == "1\npatched\n"
        assert "+patched" in attempt.diff()
    assert not Path("src").exists() and not list(STATE.glob("projects/*/reviews/*"))
    with base, base.fork() as attempt:
        assert not attempt.files.exists("src")
        assert [file["path"] for file in attempt.changes()["files"]] == ["modules/one"]
        attempt.apply()
        assert Path("modules/one").read_text() == "1\n" and not attempt.is_running


def commands():
    with corral.Sandbox(workspace="scratch", env={"A": "of the sandbox"}) as box:
        result = box.exec("echo $A $B; echo said >/dev/stderr; exit 3", env={"B": "too"})
        assert (result.stdout, result.stderr) == ("of the sandbox too\n", "said\n")
        with raises(corral.CommandError, "exited with 3:\nsaid"):
            result.check()
        assert box.exec("kill -TERM $$").signal == 15 and box.exec("exit 143").signal is None
        assert box.exec(["sleep", "600"], timeout=0.05).timed_out
        assert box.exec(["no-such-program"]).exit_status == 127
        data = os.urandom(3_000_000)
        assert box.exec(["cat"], stdin=data).stdout_bytes == data
        assert box.exec(["true"], stdin=data).ok
        assert box.exec("echo $#; echo '" + "x$" * 300_000 + "' | wc -c").stdout == "0\n600001\n"
        with raises(corral.CorralError, "missing"):
            box.exec("true", cwd="missing")
        box.exec("(until test -e go; do sleep 0.02; done; echo later; touch lived) &").check()
        box.exec("touch go; until test -e lived; do sleep 0.02; done", timeout=60).check()
        with ThreadPoolExecutor(8) as pool:
            said = list(pool.map(lambda n: box.exec(f"echo {n}").stdout, range(24)))
        assert said == [f"{n}\n" for n in range(24)]
    with raises(corral.CorralError):
        box.exec("true")


def files():
    with corral.Sandbox(workspace="scratch") as box:
        data = os.urandom(5_000_000)
        box.files.write("a b/data", data, mode=0o400)
        assert box.files.read_bytes("a b/data") == data
        (entry,) = box.files.list("a b")
        assert (entry.path, entry.kind, entry.size, entry.mode) == (
            "data",
            "file",
            len(data),
            0o400,
        )
        box.exec("mkfifo pipe").check()
        for kind, action in (
            (PermissionError, lambda: box.files.write("a b/data", data)),
            (IsADirectoryError, lambda: box.files.read("a b")),
            (FileNotFoundError, lambda: box.files.read(Path.cwd() / "anything")),
            (OSError, lambda: box.files.read("pipe")),
        ):
            with raises(kind):
                action()
        with raises(OSError, f"[Errno {errno.EFBIG}]"):
            box.files.read("a b/data", max_size=10)
        box.files.copy_out("a b", "copied")
        assert Path("copied/data").read_bytes() == data
        box.files.remove("a b")
        box.files.mkdir("made/deep")
        assert [entry.path for entry in box.files.list()] == ["made", "pipe"]


def processes():
    with corral.Sandbox(workspace="scratch") as box:
        unread = box.spawn("yes")
        cat = box.spawn(["cat"])
        cat.write("one")
        assert next(iter(cat)) == ("stdout", b"one")
        cat.write("two")
        cat.close_input()
        assert cat.wait().check().stdout == "two"
        unread.kill(signal.SIGTERM)
        assert unread.wait().signal == signal.SIGTERM
        shell = box.spawn("stty size; read line; stty size", pty=(10, 50))
        assert next(iter(shell)).data.startswith(b"10 50")
        shell.resize(11, 51)
        shell.write("\n")
        assert "11 51" in shell.wait().check().stdout


def events_and_limits():
    with corral.Sandbox(workspace="scratch", memory="64MB") as box:
        heard = []
        box.watch(heard.append)
        box.exec("getent hosts denied.test")
        until(lambda: heard)
        assert heard[0]["host"] == box.events()[0]["host"] == "denied.test"
        hog = "import time; held = [b'x' * 10**7 for _ in range(15)]; time.sleep(60)"
        assert box.exec(["python3", "-c", hog]).limit == "memory"
        with raises(corral.CorralError, "memory"):
            box.exec("true")


def live_rules():
    with socket.create_server(("127.0.0.1", 0)) as server, corral.Sandbox() as box:
        port = server.getsockname()[1]
        connect = ["bash", "-c", f": </dev/tcp/localhost/{port}"]
        assert not box.exec(connect).ok
        box.allow(f"localhost:{port}")
        box.exec(connect).check()


def ports_and_grants():
    shared = Path.home() / "shared"
    shared.mkdir()
    (shared / "file").write_text("granted")
    with corral.Sandbox(workspace="scratch") as box:
        box.files.write("page", "served")
        next(iter(box.spawn("python3 -u -m http.server --bind 127.0.0.1 8000")))
        port = box.publish(8000)
        assert urllib.request.urlopen(f"http://127.0.0.1:{port}/page").read() == b"served"
        assert not box.files.exists(shared / "file")
        box.grant(shared)
        assert box.files.read(shared / "file") == "granted"


def with_asyncio():
    async def main():
        async with corral.AsyncSandbox(workspace="scratch") as box:
            await box.files.write("file", "text")
            base = await box.snapshot()
            waiting = asyncio.ensure_future(box.exec("touch began; exec sleep 600"))
            await box.exec("until test -e began; do sleep 0.02; done")
            waiting.cancel()
            (await box.exec("while pgrep -x sleep; do :; done", timeout=60)).check()
            process = await box.spawn("echo streamed")
            assert [chunk.data async for chunk in process] == [b"streamed\n"]
        async with base:
            forks = await asyncio.gather(base.fork(), base.fork())
        results = await asyncio.gather(*(fork.exec("cat file") for fork in forks))
        assert [result.stdout for result in results] == ["text", "text"]

    asyncio.run(main())


def inspect_adapter():
    import inspect_stand_in

    asyncio.run(inspect_stand_in.check_adapter(raises))


def remote():
    with corral.Client(shlex.split(os.environ["SERVER"])) as client:
        with corral.Sandbox(client=client, workspace="scratch") as box:
            data = os.urandom(3_000_000)
            box.files.write("data", data)
            base = box.snapshot()
        fork = base.fork()
        assert fork.files.read_bytes("data") == data
        assert fork.exec("echo $FROM_SERVER").stdout == "set\n"
        assert [run["id"] for run in client.sandboxes()] == [fork.id]
        client.process.kill()
        with raises(corral.CorralError, "connection"):
            fork.exec("sleep 600")


def own_processes():
    found = set()
    for status in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"HOME={Path.home()}\0".encode() in status.read_bytes():
                found.add(status.parent.name)
    return found


def soak():
    """What is left after the first fork is all that is left after the last."""

    def usage():
        server = client.process.pid
        kept = ["du", "-sk", "--exclude=runs", STATE.parent]
        return {
            "descriptors": [len(os.listdir(f"/proc/{pid}/fd")) for pid in (server, "self")],
            "mounts": Path(f"/proc/{server}/mountinfo").read_text(),
            "processes": own_processes(),
            "children": Path(f"/proc/{server}/task/{server}/children").read_text(),
            "disk": subprocess.check_output(kept),
        }

    def work(number):
        with base.fork() as fork:
            for command in range(int(os.environ["COMMANDS"])):
                result = fork.exec(f"echo {number} >>log; wc -l <log").check()
                assert int(result.stdout) == command + 2

    with corral.Client() as client:
        with corral.Sandbox(client=client, workspace="review") as box:
            box.exec("echo >log").check()
            base = box.snapshot()
        work(0)
        before = usage()
        for number in range(int(os.environ["FORKS"])):
            work(number)
        assert usage() == before, (before, usage())
        assert len(list(STATE.glob("projects/*/runs/*"))) < 300  # they are pruned now and then


for name in sys.argv[1:]:
    globals()[name]()
    print(name, flush=True)
