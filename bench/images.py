"""--image beside podman on the same image."""

import subprocess
from contextlib import ExitStack

from measure import at_most, compare
from sdk import TRUE, command, podman
from workplace import Workplace


def run(place: Workplace, quick: bool) -> None:
    with ExitStack() as stack:
        run_in_podman = podman(place, stack)
        archive = place.folder / "image.tar"
        engine = run_in_podman[: run_in_podman.index("run")]
        subprocess.run([*engine, "save", "-qo", str(archive), "bench"], check=True)
        rivals = {
            "podman run --rm": command([*run_in_podman, *TRUE]),
            "corral --image": command([*place.corral("--image", str(archive)), *TRUE]),
            "corral": command([*place.corral(), *TRUE]),
        }
        ratios = compare("Running `true`", rivals, 3 if quick else 60)
    at_most("A warm start with `--image`, to `podman run --rm`", ratios[1], 0.1)
