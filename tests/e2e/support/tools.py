"""Programs that a test needs from the machine."""

import os
import shutil
from pathlib import Path

import pytest
from support.user import SYSTEM_PATH

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "corral-tests")


def missing(reason):
    """CI installs everything, so there a skip would hide a broken set-up."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=SYSTEM_PATH):
            missing(f"{program} is not installed in {SYSTEM_PATH}")


def conda_program(name, packages="conda-slow"):
    """One that this list in scripts/packages provides."""
    path = Path(os.environ.get("CORRAL_CONDA_PREFIX") or CACHE / "conda", packages, "bin", name)
    if not path.exists():
        missing(f"there is no {path}: scripts/test --slow installs it")
    return path
