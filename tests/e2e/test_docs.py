"""The manual's links, flags and map of the code are those of this tree."""

import re
from itertools import product

from conftest import SOURCE

PAGES = [SOURCE / "README.md", SOURCE / "SECURITY.md", *sorted(SOURCE.glob("docs/*.md"))]
OTHER_PAGES = [SOURCE / "CHANGELOG.md", *sorted(SOURCE.glob("tests/*.md"))]
ARCHITECTURE = (SOURCE / "docs/architecture.md").read_text()


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES + OTHER_PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links_of(PAGES[0])}


def test_commands_in_the_manual_use_flags_that_exist(user):
    page = user.corral("--generate", "man", check=True).stdout.replace("\\-", "-")
    known = set(re.findall(r"--[\w-]+", page))
    others_words = r" -- | #| \| | (?:claude|codex|gemini|opencode)\b"
    unknown = [
        f"{page.name}: {flag}"
        for page in PAGES
        for words in re.findall(r"(?m)(?:^|`|\$ )corral( [^`\n]*)", page.read_text())
        for flag in re.findall(r"--[a-z][\w-]*", re.split(others_words, words)[0])
        if flag not in known
    ]
    assert not unknown


def test_the_reading_order_names_functions_that_exist():
    steps = re.findall(r"\| `(\S+\.cpp)` \| `(\w+)` \|", ARCHITECTURE)
    assert steps
    for path, name in steps:
        assert re.search(rf"\b{name}\(", (SOURCE / "src" / path).read_text()), (path, name)


def lines_in(pattern):
    """The pattern may have {a,b}. A final ** stands for all the .cpp files below."""
    pieces = [piece.split(",") for piece in re.split("[{}]", pattern.replace("**", "**/*.cpp"))]
    for glob in map("".join, product(*pieces)):
        files = list((SOURCE / "src").glob(glob))
        assert files, glob
        yield from (file.read_text().count("\n") for file in files)


def test_the_trusted_code_is_about_as_large_as_stated():
    rows = re.findall(r"(?m)^\| [^|]+ \| (`[^|]+`) \| ([\d,]+) \|", ARCHITECTURE)
    assert rows
    for files, stated in rows:
        counted = sum(sum(lines_in(pattern)) for pattern in re.findall("`(.*?)`", files))
        assert 0.75 < counted / int(stated.replace(",", "")) < 1.25, (files, counted)
