"""Taking samples side by side, and printing them."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence


def interleave(rivals: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Samples each rival once a round, in a new order, so that noise falls on all alike."""
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    order, dice = list(rivals), random.Random(1)
    for _ in range(rounds):
        dice.shuffle(order)
        for name in order:
            samples[name].append(rivals[name]())
    return samples


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(headings)} |")
    print("|---" + "|--:" * (len(headings) - 1) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()
