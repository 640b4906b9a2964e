"""The time from starting a sandbox around `true` until it has exited."""

import os
import sys
import time
from functools import partial
from statistics import median, quantiles

from measure import interleave, print_table
from workplace import Workplace


def milliseconds(command: list[str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - started
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return elapsed * 1000


def run(place: Workplace, quick: bool) -> None:
    sandboxes: dict[str, list[str]] = {
        "no sandbox": [],
        "corral": place.corral(),
        "bubblewrap": place.bubblewrap(),
        "srt": place.srt(),
    }
    rivals = {
        name: partial(milliseconds, [*words, "/bin/true"]) for name, words in sandboxes.items()
    }
    interleave(rivals, 1)  # fills the caches and makes the private home
    print_launches(interleave(rivals, 3 if quick else 100))


def print_launches(samples: dict[str, list[float]]) -> None:
    yardstick = median(samples["bubblewrap"])
    print_table(
        ["Running `true`", "median ms", "90th percentile ms", "× bubblewrap"],
        (
            [
                name,
                f"{median(times):.1f}",
                f"{quantiles(times, n=10, method='inclusive')[-1]:.1f}",
                f"{median(times) / yardstick:.2f}",
            ]
            for name, times in samples.items()
        ),
    )
