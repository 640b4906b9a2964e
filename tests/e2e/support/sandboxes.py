"""Sandboxes of `corral create`, and the SDKs' packages.

PYTEST_DONT_REWRITE
"""

import json
import shutil
from pathlib import Path

import pytest
from support.user import PYTHON

SOURCE = Path(__file__).resolve().parents[3]


class Box:
    def __init__(self, person, *flags, **options):
        self.person = person
        self.id = person.corral("create", *flags, check=True, **options).stdout.strip()

    def exec(self, *words, **options):
        return self.person.corral("exec", self.id, *words, **options)

    def sh(self, script):
        return self.exec("--", "sh", "-ec", script, check=True).stdout

    def outcome(self, *words):
        return json.loads(self.exec("--json", *words).stderr.splitlines()[-1])

    def snapshot(self):
        return self.person.corral("snapshot", self.id, check=True, timeout=400).stdout.strip()

    def stop(self):
        self.person.corral("stop", self.id, check=True)
        return self.id


@pytest.fixture
def create(user):
    """create(person, FLAG...) gives a Box, which is stopped when the test ends."""
    boxes = []

    def make(person, *flags, **options):
        boxes.append(Box(person, *flags, **options))
        return boxes[-1]

    yield make
    for box in boxes:
        box.person.corral("stop", box.id, cwd="/")


def with_python_sdk(person):
    """The sources and the cases, where an ordinary user can read them."""
    folder = person.folder / "sdk"
    if not folder.exists():
        shutil.copytree(SOURCE / "tests/sdk", folder)
        shutil.copytree(SOURCE / "sdk/python/corral", folder / "corral")
    person.env.update(PYTHONPATH=str(folder), CORRAL_PROGRAM=str(person.corral_path))
    return folder


def run_cases(person, *names, python=PYTHON, folder=None, **options):
    cases = (folder or with_python_sdk(person)) / "cases.py"
    result = person.run(python, cases, *names, timeout=900, **options)
    assert result.returncode == 0 and result.stdout.split() == list(names), result.stderr
