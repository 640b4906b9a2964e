"""Taking samples side by side, and printing them."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

Rivals = Mapping[str, Callable[[], float]]


@dataclass(frozen=True)
class Goal:
    what: str
    measured: str
    target: str
    is_met: bool


goals: list[Goal] = []  # of the benchmark that is running


def at_most(what: str, value: float, target: float, unit: str = "×") -> None:
    goals.append(Goal(what, f"{figure(value)}{unit}", f"≤ {target:g}{unit}", value <= target))


def at_least(what: str, value: float, target: float, unit: str = "×") -> None:
    goals.append(Goal(what, f"{figure(value)}{unit}", f"≥ {target:g}{unit}", value >= target))


def figure(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def interleave(rivals: Rivals, rounds: int) -> dict[str, list[float]]:
    """Samples each rival once a round, in a new order, so that noise falls on all alike."""
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    order, dice = list(rivals), random.Random(1)
    for _ in range(rounds):
        dice.shuffle(order)
        for name in order:
            samples[name].append(rivals[name]())
    return samples


def warm_medians(rivals: Rivals, rounds: int) -> dict[str, float]:
    """After one round that is not counted."""
    interleave(rivals, 1)
    return {name: median(samples) for name, samples in interleave(rivals, rounds).items()}


def compare(title: str, rivals: Rivals, rounds: int) -> list[float]:
    """Prints milliseconds, and gives each rival's ratio to the first."""
    times = warm_medians(rivals, rounds)
    first = next(iter(times))
    print_table(
        [title, "median ms", f"× {first}"],
        ([name, f"{taken:.1f}", f"{taken / times[first]:.2f}"] for name, taken in times.items()),
    )
    return [taken / times[first] for taken in times.values()]


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(headings)} |")
    print("|---" + "|--:" * (len(headings) - 1) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()
