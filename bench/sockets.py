"""Socket-heavy work inside the sandbox, with and without Landlock's socket right."""

import subprocess
from functools import partial
from statistics import median

from measure import interleave, print_table
from workplace import Workplace

WORKS = [
    "unix-connect",
    "tcp-connect",
    "unix-send",
    "unix-sendmsg",
    "unix-datagram",
    "udp-datagram",
]


def rate(command: list[str]) -> float:
    return float(subprocess.check_output(command, stdin=subprocess.DEVNULL))


def row(place: Workplace, work: str, threads: int, quick: bool) -> list[str]:
    load = ["./socket_load", work, str(threads), "20" if quick else "300"]
    rivals = {
        "native": partial(rate, load),
        "with": partial(rate, place.corral() + load),
        "without": partial(rate, place.corral_without("socket-right") + load),
    }
    native, *confined = [median(rates) for rates in interleave(rivals, 1 if quick else 5).values()]
    ratios = [f"{each:,.0f} ({each / native:.2f}×)" for each in confined]
    return [work, str(threads), f"{native:,.0f}", *ratios]


def run(place: Workplace, quick: bool) -> None:
    print_table(
        ["Operations a second", "threads", "no sandbox", "corral", "corral, no socket right"],
        (row(place, work, threads, quick) for work in WORKS for threads in (1, 4)),
    )
