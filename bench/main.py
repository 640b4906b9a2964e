"""Prints the benchmarks' results as Markdown. bench/run does the set-up and calls this."""

import argparse
import os
import platform
import re
import subprocess
from pathlib import Path

import agents
import fleet
import guard
import gvisor
import limits
import memory
import network
import push
import review
import runs
import sockets
import startup
import sudo
from workplace import enter_workplace

BENCHMARKS = {
    "startup": startup.run,
    "agents": agents.run,
    "memory": memory.run,
    "sockets": sockets.run,
    "network": network.run,
    "push": push.run,
    "review": review.run,
    "runs": runs.run,
    "limits": limits.run,
    "guard": guard.run,
    "sudo": sudo.run,
    "fleet": fleet.run,
    "gvisor": gvisor.run,
}


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    bubblewrap = subprocess.check_output(["bwrap", "--version"], text=True).strip()
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"Linux {platform.release()}, {bubblewrap}; load average {os.getloadavg()[0]:.1f}.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--npm", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true", help="too few samples to quote")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {min(unknown)}: choose from {', '.join(BENCHMARKS)}")

    print(describe_machine())
    with enter_workplace(options.build, options.npm) as place:
        for name in options.names or BENCHMARKS:
            BENCHMARKS[name](place, options.quick)


if __name__ == "__main__":
    main()
