"""What an agent's login and set-up add to a launch."""

import json
import shutil
from pathlib import Path

from startup import compare_launches
from workplace import Workplace

SKILLS, PLUGIN_FILES, PROJECTS = 30, 1000, 200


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


def run(place: Workplace, quick: bool) -> None:
    folder = place.project.parent / "claude"
    set_up_claude(folder)
    agent = place.corral("--quiet", "--agent", "claude")
    sandboxes = {
        "corral": place.corral(),
        "corral as claude, with no login or set-up": agent,
        f"the same with a login, {SKILLS} skills and {PLUGIN_FILES} files of plug-ins": [
            "/usr/bin/env",
            f"CLAUDE_CONFIG_DIR={folder}",
            *agent,
        ],
        "bubblewrap": place.bubblewrap(),
    }
    compare_launches(sandboxes, 3 if quick else 50)
    shutil.rmtree(folder)
