"""Sandboxes from a program, through the Python package, beside podman and bubblewrap."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import corral
from fleet import kernel_kilobytes, unshared_kilobytes
from measure import at_least, at_most, compare, figure, print_table, warm_medians
from workplace import Workplace

TRUE = ["/bin/true"]


def timed(action: Callable[[], object]) -> Callable[[], float]:
    def milliseconds() -> float:
        began = time.perf_counter()
        action()
        return (time.perf_counter() - began) * 1000

    return milliseconds


def command(words: list[str]) -> Callable[[], float]:
    return timed(partial(subprocess.run, words, check=True, capture_output=True))


def podman(place: Workplace, stack: ExitStack) -> list[str]:
    """Rootless, on an image of busybox alone, with no network to set up."""
    root = place.folder / "image"
    (root / "bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", root / "bin/true")
    words = ["/usr/bin/env", f"XDG_RUNTIME_DIR={place.folder}", "podman", "--events-backend=file"]
    words += ["--cgroup-manager=cgroupfs", "--runtime=runc"]  # crun refuses hybrid cgroups
    archive = subprocess.check_output(["tar", "-C", root, "--owner=0", "--group=0", "-c", "."])
    subprocess.run([*words, "import", "-", "bench"], input=archive, capture_output=True, check=True)
    # It leaves a process that holds its user namespace.
    stack.callback(command([*words, "system", "reset", "--force"]))
    return [*words, "run", "--rm", "--network=none", "bench"]


def run_true_in(make: Callable[[], corral.Sandbox]) -> None:
    with make() as box:
        box.exec(TRUE).check()


def compare_creating(place: Workplace, client: corral.Client, rounds: int) -> None:
    with ExitStack() as stack:
        live = partial(corral.Sandbox, client=client)
        rivals = {
            "podman run --rm": command([*podman(place, stack), *TRUE]),
            "corral": timed(partial(run_true_in, live)),
            "corral, scratch": timed(partial(run_true_in, partial(live, workspace="scratch"))),
            "bubblewrap": command([*place.bubblewrap(), *TRUE]),
            "a bare subprocess": command(TRUE),
        }
        ratios = compare("Create, run `true`, close", rivals, rounds)
    at_most("Create, run `true` and close, to `podman run --rm`", ratios[1], 0.1)


def compare_commands(box: corral.Sandbox, rounds: int) -> None:
    rivals = {"a bare subprocess": command(TRUE), "corral": timed(partial(box.exec, TRUE))}
    ratios = compare("`true` in a kept sandbox", rivals, rounds)
    at_most("`exec` of `true`, to a bare subprocess", ratios[1], 2)


def compare_forking(client: corral.Client, files: int, rounds: int) -> None:
    empty = partial(corral.Sandbox, client=client, workspace="review")
    with empty() as box:
        one = "mkdir -p modules/$n; (cd modules/$n; seq 100 | split -l 1)"
        box.exec(f"for n in $(seq {files // 100}); do {one}; done").check()
        began = time.perf_counter()
        base = box.snapshot()
        print(f"A snapshot of {files:,} files took {time.perf_counter() - began:.1f} s.\n")
    with base:
        rivals = {
            "an empty reviewed sandbox": timed(partial(run_true_in, empty)),
            f"a fork with {files:,} files": timed(partial(run_true_in, base.fork)),
        }
        ratios = compare("Create, run `true`, close", rivals, rounds)
    at_most(f"A fork with {files:,} files, to an empty create", ratios[1], 2)


def compare_files(place: Workplace, box: corral.Sandbox, megabytes: int, rounds: int) -> None:
    data, path = os.urandom(1 << 20) * megabytes, place.project / "large"
    path.write_bytes(data)
    writer = ["/bin/sh", "-c", f"exec cat >{path}"]
    rivals = {
        "read, from `cat`": timed(partial(subprocess.check_output, ["/bin/cat", path])),
        "read": timed(partial(box.files.read_bytes, path)),
        "write, to `cat`": timed(partial(write_to, writer, data)),
        "write": timed(partial(box.files.write, path, data)),
    }
    speeds = {name: megabytes * 1000 / took for name, took in warm_medians(rivals, rounds).items()}
    path.unlink()
    print_table([f"A file of {megabytes} MB", "MB/s"], ([n, figure(s)] for n, s in speeds.items()))
    at_least("Reading a file, to a pipe", speeds["read"] / speeds["read, from `cat`"], 0.5)
    at_least("Writing a file, to a pipe", speeds["write"] / speeds["write, to `cat`"], 0.5)


def write_to(words: list[str], data: bytes) -> None:
    """In one call: communicate() would write a page at a time."""
    with subprocess.Popen(words, stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(data)


def compare_many(client: corral.Client, counts: tuple[int, int]) -> None:
    time.sleep(2)  # while the kernel frees the earlier namespaces
    rows, each = [], []
    with ExitStack() as stack:
        kernel, own, made = kernel_kilobytes(), unshared_kilobytes(client.process.pid), 0
        for count in counts:
            began = time.perf_counter()
            for _ in range(count - made):
                stack.enter_context(corral.Sandbox(client=client)).exec(TRUE).check()
            start = (time.perf_counter() - began) * 1000 / (count - made)
            made = count
            parts = [unshared_kilobytes(client.process.pid) - own, kernel_kilobytes() - kernel]
            sizes = [part / 1024 / count for part in parts]
            each.append(sum(sizes))
            rows.append([f"one of {count}", *map(figure, [start, *sizes, each[-1]])])
    print_table(["Kept sandboxes", "start, ms", "processes, MB", "kernel, MB", "in all, MB"], rows)
    at_most(f"Memory for each of {counts[1]} kept sandboxes", each[1], 4, " MB")
    at_most(f"That, to each of {counts[0]}", each[1] / each[0], 1.2)


def run(place: Workplace, quick: bool) -> None:
    server = [place.corral()[0], "serve", "--stdio"]
    with corral.Client(server) as client:
        compare_creating(place, client, 1 if quick else 30)
        with corral.Sandbox(client=client) as box:
            compare_commands(box, 5 if quick else 1000)
            compare_files(place, box, 2 if quick else 100, 1 if quick else 7)
        compare_forking(client, 200 if quick else 30_000, 1 if quick else 50)
        compare_many(client, (2, 4) if quick else (50, 500))
