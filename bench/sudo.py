"""What --sudo adds to a launch."""

from functools import partial

from measure import interleave
from startup import milliseconds, print_launches
from workplace import Workplace


def run(place: Workplace, quick: bool) -> None:
    first_use = milliseconds([*place.corral("--sudo"), "/bin/true"])
    print(f"The first use of `--sudo` took {first_use / 1000:.1f} s.\n")
    sandboxes = {
        "corral": place.corral(),
        "corral --sudo": place.corral("--sudo"),
        "corral --sudo, through sudo": [*place.corral("--sudo"), "sudo"],
        "bubblewrap": place.bubblewrap(),
    }
    rivals = {
        name: partial(milliseconds, [*words, "/bin/true"]) for name, words in sandboxes.items()
    }
    print_launches(interleave(rivals, 3 if quick else 100))
