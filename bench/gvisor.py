"""What --runtime gvisor adds to a launch."""

from startup import compare_launches
from workplace import Workplace


def run(place: Workplace, quick: bool) -> None:
    sandboxes = {
        "corral --runtime gvisor": place.corral("--runtime", "gvisor"),
        "runsc do": "/usr/bin/runsc --rootless --ignore-cgroups --network=none do".split(),
        "bubblewrap": place.bubblewrap(),
    }
    compare_launches(sandboxes, 3 if quick else 30)
