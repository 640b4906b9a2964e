"""Puts the figures into docs/performance.md, between its markers, and draws the chart from them."""

import math
import re
import sys
from pathlib import Path
from typing import TextIO

from measure import Goal

GOAL_HEADINGS = "| Part | Goal | Measured | Target | |\n|---|---|--:|--:|---|\n"


def block_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->\n)", re.DOTALL)


def goal_rows(part: str, goals: list[Goal]) -> list[str]:
    return [
        f"| `{part}` | {goal.what} | {goal.measured} | {goal.target} | "
        f"{'met' if goal.is_met else '**missed**'} |\n"
        for goal in goals
    ]


def draw_launches(times: dict[str, float]) -> str:
    """A dot for each, since bars need a zero and these times need a logarithmic scale."""
    left, decade, top, step = 130, 170, 46, 28
    bottom = top + step * len(times)
    shapes = ['<text x="12" y="24" font-weight="bold">Start, run true, exit: median ms</text>']
    for power in range(4):
        x = left + decade * power
        shapes.append(f'<path d="M{x} {top - 6}V{bottom}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{10**power}</text>')
    for row, (name, taken) in enumerate(sorted(times.items(), key=lambda each: each[1])):
        x, y = left + round(decade * math.log10(max(taken, 1))), top + step * row + 12
        colour = "#c2410c" if name == "corral" else "#64748b"
        shapes.append(f'<text x="{left - 12}" y="{y + 5}" text-anchor="end">{name}</text>')
        shapes.append(f'<circle cx="{x}" cy="{y}" r="6" fill="{colour}"/>')
        shapes.append(f'<text x="{x + 12}" y="{y + 5}">{taken:g}</text>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{bottom + 30}"'
            ' font-family="sans-serif" font-size="14" fill="#222">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def rewrite(file: TextIO, text: str) -> None:
    file.seek(0)
    file.write(text)
    file.truncate()
    file.flush()


class Page:
    """Opens its files at once, because the benchmarks give up root."""

    def __init__(self, docs: Path, parts: list[str]) -> None:
        self.file = (docs / "performance.md").open("r+", encoding="utf-8")
        self.chart = (docs / "performance.svg").open("r+", encoding="utf-8")
        self.text = self.file.read()
        self.parts = parts
        for name in ("machine", "goals", "startup"):
            self.block(name)

    def block(self, name: str) -> str:
        if found := block_pattern(name).search(self.text):
            return found[0]
        sys.exit(f"{self.file.name}: add the lines <!-- {name} --> and <!-- end -->")

    def replace(self, name: str, content: str) -> None:
        self.text = block_pattern(name).sub(lambda _: f"\n{content.strip()}\n\n", self.text, 1)

    def add(self, part: str, tables: str, goals: list[Goal]) -> None:
        self.replace(part, tables)  # a part with no marker gives the page only its goals
        old = self.block("goals").splitlines(keepends=True)
        rows = {name: [row for row in old if row.startswith(f"| `{name}`")] for name in self.parts}
        rows[part] = goal_rows(part, goals)
        self.replace("goals", GOAL_HEADINGS + "".join(sum(rows.values(), [])))

    def save(self) -> None:
        rewrite(self.file, self.text)
        first_table = self.block("startup").strip().split("\n\n")[0]
        cells = [row.strip("| ").split(" | ") for row in first_table.splitlines()[2:]]
        rewrite(self.chart, draw_launches({row[0]: float(row[1]) for row in cells}))
