"""What --runtime gvisor adds to a launch."""

from functools import partial

from measure import interleave
from startup import milliseconds, print_launches
from workplace import Workplace


def run(place: Workplace, quick: bool) -> None:
    sandboxes = {
        "corral --runtime gvisor": place.corral("--runtime", "gvisor"),
        "runsc do": "/usr/bin/runsc --rootless --ignore-cgroups --network=none do".split(),
        "bubblewrap": place.bubblewrap(),
    }
    rivals = {
        name: partial(milliseconds, [*words, "/bin/true"]) for name, words in sandboxes.items()
    }
    print_launches(interleave(rivals, 3 if quick else 30))
