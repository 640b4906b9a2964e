"""Tries patches side by side, and applies the first one whose tests pass.

    python3 try_patches.py --setup "npm ci" --allow preset:npm --test "npm test" fixes/*.patch
"""

import argparse
import asyncio
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import corral


async def passes(fork: corral.AsyncSandbox, patch: Path, test: str) -> bool:
    result = await fork.exec(["git", "apply"], stdin=patch.read_bytes())
    if result.ok:
        result = await fork.exec(test, timeout=600)
    print(f"{patch}: {'passes' if result.ok else 'fails'}", flush=True)
    return result.ok


async def main() -> int:
    parser = argparse.ArgumentParser(description="Applies the first patch whose tests pass.")
    parser.add_argument("--setup", default="true", help="run once, for all the patches")
    parser.add_argument("--allow", action="append", default=[], help="a host or preset")
    parser.add_argument("--test", required=True)
    parser.add_argument("patches", nargs="+", type=Path)
    options = parser.parse_args()

    async with AsyncExitStack() as stack:
        async with corral.AsyncSandbox(workspace="review", allow=options.allow) as box:
            (await box.exec(options.setup)).check()
            base = await stack.enter_async_context(await box.snapshot())
        forks = [await stack.enter_async_context(base.fork()) for _ in options.patches]
        attempts = list(zip(forks, options.patches))
        results = await asyncio.gather(*(passes(*attempt, options.test) for attempt in attempts))
        if any(results):
            winner, patch = attempts[results.index(True)]
            print(f"applying {patch}", await winner.apply(), sep="\n", end="")
    return 0 if any(results) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
