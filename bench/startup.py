"""The time from starting a sandbox around `true` until it has exited."""

import os
from functools import partial
from statistics import median, quantiles

from measure import at_most, interleave, print_table
from projects import project_of
from timing import launch
from workplace import Workplace


def compare_launches(sandboxes: dict[str, list[str]], rounds: int) -> dict[str, float]:
    """Gives each one's ratio to bubblewrap, which must be among them."""
    rivals = {name: partial(launch, [*words, "/bin/true"]) for name, words in sandboxes.items()}
    interleave(rivals, 1)  # fills the caches and makes the private home
    samples = interleave(rivals, rounds)
    yardstick = median(samples["bubblewrap"])
    ratios = {name: median(times) / yardstick for name, times in samples.items()}
    print_table(
        ["Running `true`", "median ms", "90th percentile ms", "× bubblewrap"],
        (
            [
                name,
                f"{median(times):.1f}",
                f"{quantiles(times, n=10, method='inclusive')[-1]:.1f}",
                f"{ratios[name]:.2f}",
            ]
            for name, times in samples.items()
        ),
    )
    return ratios


def run(place: Workplace, quick: bool) -> None:
    ratios = compare_launches(place.sandboxes(place.project), 3 if quick else 100)
    at_most("Start-up, beside bubblewrap", ratios["corral"], 1.3)

    project = project_of(place, 1000)
    print("In a project of 1,000 files:\n")
    os.chdir(project)
    sandboxes = {"corral": place.corral(), "bubblewrap": place.bubblewrap(project)}
    compare_launches(sandboxes, 3 if quick else 100)
    os.chdir(place.project)
