"""tests/evidence.md names tests that exist, and leaves no row of the threat model out."""

import re
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
PAGE = (TESTS / "evidence.md").read_text()
TEST_NAME = re.compile(r"`(\w+::\w+|[A-Z]\w+\.[A-Z]\w+)`")


def existing_tests():
    for file in TESTS.glob("e2e/test_*.py"):
        for name in re.findall(r"^def test_(\w+)", file.read_text(), re.MULTILINE):
            yield f"{file.stem.removeprefix('test_')}::{name}"
    for file in TESTS.glob("unit/*/*.cpp"):
        for names in re.findall(r"^TEST(?:_F)?\((\w+), (\w+)\)", file.read_text(), re.MULTILINE):
            yield ".".join(names)


def rows(page):
    """The cells of each row of its tables, less their headings."""
    lines = re.findall(r"^\|(?!-)(.*)\|$(?!\n\|-)", page, re.MULTILINE)
    return [line.split("|") for line in lines]


def threats(page):
    return {name for cells in rows(page) for name in re.findall(r"\b[A-Z]\d\b", cells[0])}


def test_every_named_test_exists():
    named = set(TEST_NAME.findall(PAGE))
    assert named and named - set(existing_tests()) == set()


def test_every_row_has_a_test_or_a_limit():
    bare = [row for row in rows(PAGE) if not TEST_NAME.search(row[1]) and "Limit:" not in row[1]]
    assert rows(PAGE) and bare == []


def test_every_threat_has_a_row():
    listed = threats((TESTS.parent / "docs/threat-model.md").read_text())
    assert listed and threats(PAGE) == listed
