"""What --sudo adds to a launch."""

from measure import at_most
from startup import compare_launches
from timing import launch
from workplace import Workplace


def run(place: Workplace, quick: bool) -> None:
    first_use = launch([*place.corral("--sudo"), "/bin/true"])
    print(f"The first use of `--sudo` took {first_use / 1000:.1f} s.\n")
    sandboxes = {
        "corral": place.corral(),
        "corral --sudo": place.corral("--sudo"),
        "corral --sudo, through sudo": [*place.corral("--sudo"), "sudo"],
        "bubblewrap": place.bubblewrap(),
    }
    ratios = compare_launches(sandboxes, 3 if quick else 100)
    at_most("Start-up with `--sudo`, beside bubblewrap", ratios["corral --sudo"], 10)
