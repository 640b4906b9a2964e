"""What a name, an agent and its set-up add to a launch."""

import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from measure import at_most, compare, print_table, warm_medians
from timing import launch
from workplace import Workplace

SKILLS, PLUGIN_FILES, PROJECTS = 30, 1000, 200
OFFLINE = ["/usr/bin/unshare", "--map-current-user", "--net"]  # for the real agent


def set_up_claude(folder: Path) -> None:
    login = {"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 4 * 10**12}
    projects = {f"/projects/{number}": {"notes": "x" * 1000} for number in range(PROJECTS)}
    files = {
        ".credentials.json": json.dumps({"claudeAiOauth": login}),
        ".claude.json": json.dumps({"projects": projects}),
        "settings.json": json.dumps({"model": "opus"}),
        "CLAUDE.md": "Be brief.\n",
        **{f"skills/{number}/SKILL.md": "A skill.\n" for number in range(SKILLS)},
        **{f"plugins/cache/{number // 10}/{number}.md": "" for number in range(PLUGIN_FILES)},
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def launch_in(project: Path, command: list[str], **variables: str) -> float:
    os.chdir(project)
    return launch(command, os.environ | variables)


def new_project(place: Workplace, name: str) -> Path:
    """Each set-up has its own, or every launch would rewrite the private home."""
    project = place.project.parent / name
    subprocess.run(["git", "init", "--quiet", project], check=True)
    return project


def compare_kinds(place: Workplace, rounds: int) -> None:
    folder = place.project.parent / "claude"
    set_up_claude(folder)
    agent = [*place.corral("--agent", "claude"), "/bin/true"]
    rivals = {
        "plain": partial(launch_in, place.project, [*place.corral(), "/bin/true"]),
        "named": partial(launch_in, place.project, [*place.corral("--name", "a"), "/bin/true"]),
        "as an agent": partial(launch_in, new_project(place, "agent"), agent),
        "with a large set-up": partial(
            launch_in, new_project(place, "set-up"), agent, CLAUDE_CONFIG_DIR=str(folder)
        ),
    }
    _, named, bare, large = compare("Running `true`", rivals, rounds)
    at_most("A named launch, beside a plain one", named, 1.5)
    at_most("A launch as an agent, beside a plain one", bare, 1.5)
    at_most("The same with a large set-up", large, 2)
    shutil.rmtree(folder)


def compare_versions(place: Workplace, rounds: int) -> None:
    project, path = new_project(place, "version"), f"{place.claude.parent}:{os.environ['PATH']}"
    commands = {"no sandbox": [str(place.claude)], "corral": [place.corral()[0], "claude"]}
    rivals = {
        name: partial(launch_in, project, [*OFFLINE, *words, "--version"], PATH=path)
        for name, words in commands.items()
    }
    times = warm_medians(rivals, rounds)
    rows = ([name, f"{taken:.1f}"] for name, taken in times.items())
    print_table(["`claude --version`", "median ms"], rows)
    at_most(
        "Added to the real `claude --version`", times["corral"] - times["no sandbox"], 20, " ms"
    )


def run(place: Workplace, quick: bool) -> None:
    compare_kinds(place, 3 if quick else 60)
    compare_versions(place, 3 if quick else 40)
    os.chdir(place.project)
