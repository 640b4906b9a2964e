"""Writes cmake/launch_order.ld from a profile of launches. It needs perf, and root for that.

python3 bench/order.py BUILD >cmake/launch_order.ld
"""

import subprocess
import sys
import tempfile
from pathlib import Path

LAUNCHES = 500
# The start of a name still matches after most changes to the function's parameters.
NAME_LENGTH = 64
HEAD = """/* Written by bench/order.py. A name that has gone stale costs only a little speed. */
SECTIONS { .text.launch : {
*(.text.startup .text.startup.*)"""


def sampled_functions(program: Path) -> set[str]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        launch = f"{program} run --allow a.test -- /bin/true"
        script = f"git init -q p; cd p; for n in $(seq {LAUNCHES}); do {launch}; done"
        record = "perf record -q -e cpu-clock:u -c 20000 -e page-faults/period=1/ sh -ec".split()
        variables = {"HOME": home, "PATH": "/usr/bin:/bin"}
        quiet = subprocess.DEVNULL
        subprocess.run(
            [*record, script], cwd=home, env=variables, stdin=quiet, stdout=quiet, check=True
        )
        report = "perf script --no-demangle -F ip,sym,dso".split()
        samples = subprocess.check_output(report, cwd=home, text=True).splitlines()
    return {line.split()[1] for line in samples if line.endswith(f"({program})")}


def with_aliases(program: Path, names: set[str]) -> set[str]:
    """A constructor has two names, and its section may bear the one that perf did not show."""
    symbols = [
        line.split() for line in subprocess.check_output(["nm", program], text=True).splitlines()
    ]
    addresses = {symbol[0] for symbol in symbols if symbol[-1] in names and len(symbol) == 3}
    return {symbol[-1] for symbol in symbols if symbol[0] in addresses}


def main() -> None:
    program = Path(sys.argv[1]).resolve() / "bin/corral"
    names = with_aliases(program, sampled_functions(program))
    starts = sorted({name[:NAME_LENGTH] for name in names if name.startswith("_Z")})
    print(HEAD, *(f"*(.text.{start}*)" for start in starts), "} } INSERT BEFORE .text;", sep="\n")


if __name__ == "__main__":
    main()
