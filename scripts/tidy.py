"""Runs clang-tidy with the sources of each target joined into one translation unit.

Most of clang-tidy's time goes into parsing library headers, so this is several times faster than a
run for each file. The price is that file-local names must be unique within a target.

Usage, from the top of the source tree: tidy.py CLANG_TIDY BUILD_FOLDER FILE...
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Unit:
    name: str
    flags: list[str]
    sources: list[Path] = field(default_factory=list)


def find_units(build: Path, sources: set[Path]) -> list[Unit]:
    units: dict[tuple[str, ...], Unit] = {}
    left = set(sources)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source not in left:
            continue
        left.remove(source)
        words = shlex.split(entry["command"])
        output = words.index("-o")
        flags = words[1:output]
        target = words[output + 1].split("CMakeFiles/")[1].split(".dir/")[0]
        units.setdefault((target, *flags), Unit(target, flags)).sources.append(source)
    if left:
        sys.exit(f"no target builds {', '.join(sorted(map(str, left)))}")
    return list(units.values())


def path_filter(files: list[Path]) -> str:
    """Matches by folder and name, since headers are reached through links in the build folder."""
    return "|".join(re.escape(f"/{file.parent.name}/{file.name}") + "$" for file in files)


def tidy(program: str, unit: Unit, joined: Path, reported: str) -> bool:
    joined.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in unit.sources))
    started = time.monotonic()
    result = subprocess.run(
        [program, "--quiet", "--config-file=.clang-tidy", f"--header-filter={reported}"]
        + [str(joined), "--", *unit.flags, "-Wno-unknown-warning-option"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    findings = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout)
    seconds = time.monotonic() - started
    print(f"{findings}{unit.name}: {len(unit.sources)} files, {seconds:.0f} s", flush=True)
    return result.returncode == 0


def main() -> int:
    program, build = sys.argv[1], Path(sys.argv[2])
    files = [Path(name).resolve() for name in sys.argv[3:]]
    units = find_units(build, {file for file in files if file.suffix == ".cpp"})
    units.sort(key=lambda unit: -len(unit.sources))
    reported = path_filter(files)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [
            pool.submit(tidy, program, unit, build / f"{unit.name}-{index}.cpp", reported)
            for index, unit in enumerate(units)
        ]
    return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
