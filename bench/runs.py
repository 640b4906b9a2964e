"""What `corral exec` and `trace` cost, beside a plain launch."""

import subprocess
from functools import partial

from measure import compare
from timing import launch
from workplace import Workplace

READ_MANY_FILES = ["/usr/bin/grep", "-rq", "^last$", "many", "last"]


def compare_commands(title: str, commands: dict[str, list[str]], rounds: int) -> None:
    compare(title, {name: partial(launch, words) for name, words in commands.items()}, rounds)


def compare_starts(place: Workplace, rounds: int) -> None:
    corral = place.corral()[0]
    live = [*place.corral("--detach", "--quiet"), "sleep", "600"]
    run_id = subprocess.check_output(live, text=True).strip()
    try:
        commands = {
            "corral run": [*place.corral(), "/bin/true"],
            "corral exec": [corral, "exec", run_id, "--", "/bin/true"],
        }
        compare_commands("Running `true`", commands, rounds)
    finally:
        subprocess.run([corral, "stop", run_id], check=True, capture_output=True)


def compare_tracing(place: Workplace, files: int, rounds: int) -> None:
    folder = place.project / "many"
    folder.mkdir()
    for number in range(files):
        (folder / str(number)).write_text("text\n")
    (place.project / "last").write_text("last\n")
    policy = place.folder / "trace.yaml"
    policy.write_text("trace: true\n")
    commands = {
        "corral run": [*place.corral(), *READ_MANY_FILES],
        "trace: true": [*place.corral("--policy", str(policy)), *READ_MANY_FILES],
    }
    compare_commands(f"Reading {files:,} small files", commands, rounds)
    subprocess.run(["rm", "-r", folder, place.project / "last"], check=True)


def run(place: Workplace, quick: bool) -> None:
    compare_starts(place, 3 if quick else 100)
    compare_tracing(place, 200 if quick else 5000, 2 if quick else 15)
