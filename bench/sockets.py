"""Socket-heavy work inside the sandbox, with and without Landlock's socket right."""

import ctypes
import os
import struct
import subprocess
from functools import partial
from statistics import median

from measure import at_least, interleave, print_table
from workplace import Workplace

WORKS = [
    "unix-connect",
    "tcp-connect",
    "unix-send",
    "unix-sendmsg",
    "unix-datagram",
    "udp-datagram",
]


def has_socket_right() -> bool:
    create_ruleset, connect_unix = 444, struct.pack("Q", 1 << 16)
    ruleset = int(ctypes.CDLL(None).syscall(create_ruleset, connect_unix, len(connect_unix), 0))
    if ruleset >= 0:
        os.close(ruleset)
    return ruleset >= 0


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
    if work == "tcp-connect" and has_socket_right():
        goal = f"`connect` on loopback, {threads} at a time, of native"
        at_least(goal, confined[0] / native, 0.9)
    ratios = [f"{each:,.0f} ({each / native:.2f}×)" for each in confined]
    return [work, str(threads), f"{native:,.0f}", *ratios]


def run(place: Workplace, quick: bool) -> None:
    print_table(
        ["Operations a second", "threads", "no sandbox", "corral", "corral, no socket right"],
        (row(place, work, threads, quick) for work in WORKS for threads in (1, 4)),
    )
