"""Programs that a test needs from the machine."""

import os
import shutil

import pytest
from support.user import SYSTEM_PATH


def missing(reason):
    """CI installs everything, so there a skip would hide a broken set-up."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=SYSTEM_PATH):
            missing(f"{program} is not installed in {SYSTEM_PATH}")
