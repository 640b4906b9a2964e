"""Compilers, debuggers, runtimes and package managers work with no policy."""

from pathlib import Path

import pytest
from support import npm_registry
from support.tools import require
from support.user import PYTHON

NPM_INSTALL = "npm install --no-audit --no-fund --no-update-notifier greet --registry"


@pytest.fixture(params=["this kernel", "no socket right"])
def each_socket_check(request, user):
    """Without Landlock's socket right, as on most kernels, the supervisor makes socket calls."""
    if request.param == "no socket right":
        user.drop("socket-right")


uses_sockets = pytest.mark.usefixtures("each_socket_check")


def npm_project(user):
    require("node", "npm")
    user.write("package.json", '{"name": "app", "version": "1.0.0"}')
    return user.write("registry.py", Path(npm_registry.__file__).read_text())


def assert_greet_installed(user):
    assert (user.project / "node_modules/greet/built.txt").read_text() == "built\n"
    assert user.confined("node_modules/.bin/greet").stdout == "hello from greet\n"
    assert not (user.home / ".npm").exists()


def test_npm_install_from_a_registry_inside(user):
    npm_project(user)

    user.confined_sh(
        f"""
        mkfifo /tmp/port
        {PYTHON} registry.py > /tmp/port 2> /dev/null &
        read port < /tmp/port
        {NPM_INSTALL} http://127.0.0.1:$port
        kill $!
        """,
        check=True,
    )

    assert_greet_installed(user)


@uses_sockets
def test_npm_install_from_a_registry_on_the_host(user):
    registry = user.start(PYTHON, npm_project(user))
    address = f"localhost:{int(registry.stdout.readline())}"
    install = f"{NPM_INSTALL} http://{address} --fetch-retries 0"

    assert "ECONNREFUSED" in user.confined_sh(install).stderr
    user.confined_sh(install, flags=["--allow", address], check=True)

    assert_greet_installed(user)


def test_cargo(user):
    require("cargo")
    user.write("Cargo.toml", '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2018"\n')
    user.write("build.rs", 'fn main() { println!("cargo:rustc-env=WORD=built"); }')
    user.write("src/main.rs", 'fn main() { println!("{}", env!("WORD")); }')

    assert user.confined("cargo", "run", "--quiet", timeout=300).stdout == "built\n"


FAULTS = """
#include <pthread.h>
#include <stdlib.h>
int shared = 2147483647;
int written = 0;
void* race(void*) { shared = 1; __atomic_store_n(&written, 1, __ATOMIC_RELAXED); return nullptr; }
int main(int, char** words) {
  int* volatile block = new int[1];
  switch (words[1][0]) {
    case 'h': block[1] = 0; break;
    case 'l': for (int i = 0; i < 9; ++i) block = new int[1]; break;
    case 'o': shared += 1; break;
    case 'r': {
      pthread_t thread;
      pthread_create(&thread, nullptr, race, nullptr);
      // The sanitizer can miss writes at one instant. A relaxed flag parts them and stays a race.
      while (!__atomic_load_n(&written, __ATOMIC_RELAXED)) sched_yield();
      shared = 2;
      pthread_join(thread, nullptr);
    }
  }
  delete[] block;
}
"""


@pytest.mark.parametrize(
    "sanitizers, reports",
    [
        (
            "address,undefined",
            {
                "heap": "heap-buffer-overflow",
                "leak": "detected memory leaks",
                "overflow": "signed integer overflow",
            },
        ),
        ("thread", {"race": "data race"}),
    ],
    ids=["address", "thread"],
)
@pytest.mark.unsanitized
def test_make_and_sanitizers(user, sanitizers, reports):
    user.write("faults.cpp", FAULTS)
    user.write("Makefile", f"CXXFLAGS = -g -pthread -fsanitize={sanitizers}\nall: faults\n")

    user.confined("make", "-j2", timeout=300, check=True)

    # The sanitizers of older compilers cannot cope with a newer kernel's address randomisation.
    program = ["setarch", "-R", "./faults"]
    sound = user.confined(*program, "sound")
    assert (sound.returncode, sound.stderr) == (0, "")
    for fault, report in reports.items():
        assert report in user.confined(*program, fault).stderr


def test_gdb_on_its_own_child(anyone):
    require("gdb")
    anyone.write("app.c", "int twice(int n) { return 2 * n; }\nint main() { return twice(21); }\n")

    result = anyone.confined_sh(
        "cc -g app.c -o app; gdb -q -nx -batch -ex 'break twice' -ex run"
        " -ex 'set var n = 3' -ex continue ./app"
    )

    assert "twice (n=21)" in result.stdout
    assert "exited with code 06" in result.stdout
    assert "address space randomization" not in result.stderr


JAVA = """
import java.net.*;
import java.nio.file.*;

public class App {
  public static void main(String[] words) throws Exception {
    Files.writeString(Files.createTempFile("app", ".txt"), "temporary");
    try (var server = new ServerSocket(0);
        var client = new Socket(InetAddress.getLocalHost(), server.getLocalPort())) {
      client.getOutputStream().write(new ProcessBuilder("sh", "-c", "exit 7").start().waitFor());
      System.out.println(server.accept().getInputStream().read());
    }
  }
}
"""


@uses_sockets
def test_java(user):
    require("javac")
    user.write("App.java", JAVA)

    result = user.confined_sh("javac App.java; java App", timeout=300)

    summary = "corral: look at these changes before you run or push them:\n"
    assert (result.stdout, result.stderr) == ("7\n", summary + "  App.class: a new binary\n")


@uses_sockets
def test_bazel(user):
    require("bazel")
    user.write("WORKSPACE")
    user.write("in.txt", "bazel\n")
    user.write(
        "BUILD",
        'genrule(name = "upper", srcs = ["in.txt"], outs = ["out.txt"],'
        ' cmd = "tr a-z A-Z < $< > $@")\n',
    )

    result = user.confined_sh(
        "bazel build //:upper; cat bazel-bin/out.txt; bazel shutdown", timeout=600
    )

    assert (result.returncode, result.stdout) == (0, "BAZEL\n")


ASYNCIO = """
import asyncio

async def shout(reader, writer):
    writer.write((await reader.readline()).upper())
    writer.close()

async def ask(connection, word):
    reader, writer = await connection
    writer.write(word + b"\\n")
    print((await reader.readline()).decode(), end="")

async def main():
    tcp = await asyncio.start_server(shout, "127.0.0.1", 0)
    await ask(asyncio.open_connection("localhost", tcp.sockets[0].getsockname()[1]), b"tcp")
    for path in ("/tmp/app.sock", "app.sock", "\\0app"):
        async with await asyncio.start_unix_server(shout, path):
            await ask(asyncio.open_unix_connection(path), b"unix")
    child = await asyncio.create_subprocess_shell("exit 3")
    print(await child.wait(), await asyncio.to_thread(len, "four"))

asyncio.run(main())
"""


@uses_sockets
def test_python_asyncio(user):
    result = user.confined(PYTHON, "-c", ASYNCIO)

    assert result.stdout.split() == ["TCP", "UNIX", "UNIX", "UNIX", "3", "4"]


MULTIPROCESSING = """
import multiprocessing, sys
from multiprocessing.shared_memory import SharedMemory

def fill(name, notes):
    memory = SharedMemory(name)
    memory.buf[0] = 9
    notes["child"] = "done"

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    memory = SharedMemory(create=True, size=1)
    with context.Pool(2) as pool, context.Manager() as manager:
        notes = manager.dict()
        pool.apply(fill, (memory.name, notes))
        print(pool.map(abs, [-1, -2]), memory.buf[0], notes["child"])
    memory.unlink()
"""


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@uses_sockets
def test_python_multiprocessing(user, method):
    result = user.confined(PYTHON, user.write("app.py", MULTIPROCESSING), method)

    assert (result.returncode, result.stdout) == (0, "[1, 2] 9 done\n")


@uses_sockets
def test_headless_chromium(user):
    require("chromium")
    page = user.write("page.html", "<body><script>document.write(6 * 7)</script>")
    flags = """--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update
        --dump-dom --screenshot=page.png"""

    result = user.confined("chromium", *flags.split(), page.as_uri(), timeout=300)

    assert "</script>42" in result.stdout
    assert (user.project / "page.png").read_bytes().startswith(b"\x89PNG")
