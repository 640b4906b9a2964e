"""When each stage of a launch ends, from the marks that the test build makes."""

import os
import struct
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import print_table
from timing import launch
from workplace import Workplace

# The layout of tests/switch/time_stages.cpp.
LOG_BYTES = 4096
ENTRY = struct.Struct("q56s")
# The stage at whose end each other process comes to be.
BORN_AT = {"init": "supervisor: clone init", "command": "init: fork the command"}


def one_launch(place: Workplace, log: Path) -> dict[str, float]:
    log.write_bytes(bytes(LOG_BYTES))
    command = [*place.corral(install="testing"), "/bin/true"]
    taken = launch(command, os.environ | {"CORRAL_TEST_STAGES": str(log)})
    started = time.monotonic_ns() / 1e6 - taken
    marks = ENTRY.iter_unpack(log.read_bytes()[ENTRY.size :])
    ends = {name.rstrip(b"\0").decode(): at / 1e6 - started for at, name in marks if at}
    return ends | {"supervisor: close the record, exit": taken}


def run(place: Workplace, quick: bool) -> None:
    samples: dict[str, list[float]] = defaultdict(list)
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as log:
        for _ in range(3 if quick else 200):
            time.sleep(0.02)  # the kernel is still freeing the last one's namespaces
            for name, at in one_launch(place, Path(log.name)).items():
                samples[name].append(at)
    ends = {name: median(times) for name, times in samples.items()}
    last = {"supervisor": 0.0} | {process: ends[name] for process, name in BORN_AT.items()}
    rows = []
    for name in sorted(ends, key=ends.__getitem__):
        process = name.partition(":")[0]
        rows.append([name, f"{ends[name] - last[process]:.2f}", f"{ends[name]:.2f}"])
        last[process] = ends[name]
    print_table(["Stage", "takes, ms", "ends at, ms"], rows)
