"""Runs the benchmarks and writes the page. bench/run does the set-up and calls this."""

import argparse
import io
import json
import os
import platform
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import agents
import apply
import everyday
import fleet
import guard
import gvisor
import images
import limits
import measure
import memory
import network
import push
import review
import rules
import runs
import sdk
import sockets
import stages
import startup
import sudo
import trees
from page import GOAL_HEADINGS, Page, goal_rows
from workplace import PEERS_FROM_NPM, enter_workplace

BENCHMARKS = {
    "startup": startup.run,
    "stages": stages.run,
    "agents": agents.run,
    "trees": trees.run,
    "apply": apply.run,
    "runs": runs.run,
    "sdk": sdk.run,
    "images": images.run,
    "sudo": sudo.run,
    "gvisor": gvisor.run,
    "rules": rules.run,
    "everyday": everyday.run,
    "memory": memory.run,
    "fleet": fleet.run,
    "guard": guard.run,
    "review": review.run,
    "network": network.run,
    "push": push.run,
    "sockets": sockets.run,
    "limits": limits.run,
}


def describe_machine(npm: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = [
        subprocess.check_output([program, flag], text=True).splitlines()[0]
        for program, flag in (
            ("bwrap", "--version"),
            ("firejail", "--version"),
            ("tinyproxy", "-v"),
        )
    ]
    for name, package in PEERS_FROM_NPM.items():
        manifest = npm / "lib/node_modules" / package / "package.json"
        peers.append(f"{name} {json.loads(manifest.read_text())['version']}")
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"Linux {platform.release()}, at a load average of {os.getloadavg()[0]:.1f} beforehand.\n"
        f"Peers: {', '.join(peers).replace(' version', '')}.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--npm", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true", help="too few samples to quote")
    parser.add_argument("--write", action="store_true", help="put the named parts in the page")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {min(unknown)}: choose from {', '.join(BENCHMARKS)}")

    writes = not options.quick and (options.write or not options.names)
    page = (
        Page(Path(__file__).resolve().parent.parent / "docs", list(BENCHMARKS)) if writes else None
    )
    machine = describe_machine(options.npm)
    print(machine)
    if page and not options.names:
        page.replace("machine", machine)
    with enter_workplace(options.build, options.npm) as place:
        for name in options.names or BENCHMARKS:
            print(f"== {name}", file=sys.stderr, flush=True)
            measure.goals.clear()
            with redirect_stdout(io.StringIO()) as tables:
                BENCHMARKS[name](place, options.quick)
            print(tables.getvalue(), end="", flush=True)
            if measure.goals:
                print(GOAL_HEADINGS + "".join(goal_rows(name, measure.goals)), flush=True)
            if page:
                page.add(name, tables.getvalue(), measure.goals)
                page.save()


if __name__ == "__main__":
    main()
