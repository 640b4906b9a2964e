"""The launch under a very long policy, and under a glob or masking in a very large project."""

import json
from functools import partial

from measure import at_most, print_table, warm_medians
from projects import project_of, source_path
from timing import until_start
from workplace import Workplace


def run(place: Workplace, quick: bool) -> None:
    files, count = (5000, 250) if quick else (100_000, 5000)
    project = project_of(place, files)
    paths = [source_path(number) for number in range(0, files, files // count)]
    policies: dict[str, dict[str, list[str] | str]] = {
        "No rule": {},
        f"{count:,} hosts": {"network": [f"host{n}.example.test" for n in range(count)]},
        f"{count:,} denied files": {"fs": [f"deny:{path}" for path in paths]},
        f"{count:,} read-only grants from elsewhere": {
            "fs": [f"ro:{project / path}" for path in paths]
        },
        f"A glob over {files:,} files, 1 in 1,000 of which match": {"fs": ["deny:**/*000.txt"]},
        f"`scan: mask` in {files:,} files that were scanned before": {"scan": "mask"},
    }
    rivals = {}
    for number, (name, keys) in enumerate(policies.items()):
        policy = place.folder / f"rules{number}.json"
        policy.write_text(json.dumps(keys))
        folder = place.project if "elsewhere" in name else project
        rivals[name] = partial(until_start, place.corral("--policy", str(policy)), folder)
    times = warm_medians(rivals, 1 if quick else 5)
    plain, *long, _, mask = times.values()
    print_table(
        ["Until the command starts", "median ms", "× no rule"],
        ([name, f"{taken:.0f}", f"{taken / plain:.1f}"] for name, taken in times.items()),
    )
    at_most(f"Start with {count:,} rules, the slowest kind", max(long) / 1000, 1, " s")
    at_most(f"Start with masking in {files:,} files", mask / 1000, 1, " s")
