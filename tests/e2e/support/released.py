"""The last release, as the writer of what a later version must open."""

import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def current(user):
    """Makes the user's corral the released one, and gives the path of the one under test."""
    released = os.environ.get("CORRAL_RELEASED")
    if not released:
        pytest.skip(
            "CORRAL_RELEASED does not name an install of 0.1.0; scripts/test --slow sets it"
        )
    under_test = user.corral_path
    user.corral_path = shutil.copytree(Path(released), user.folder / "released") / "bin/corral"
    return under_test
