"""From the start of `tuppence run` to its first poll, and to its answer to a question that was waiting.

`python -m benchmarks.startup [PYTHON...]` takes turns between the installations of those interpreters. CPU is the
bot's own, all threads, at the moment when the fake Telegram gets the request. Each figure is a median.
"""

import asyncio
import statistics
import sys
import time

from benchmarks.live import WATCHED, cpu_seconds, live, megabytes, stalls
from tests.stage import eventually

ROUNDS = 5
COLUMNS = ("poll, s", "poll, CPU s", "answer, s", "answer, CPU s", "stall after the poll, ms", "idle, MB")


async def one_start(python):
    async with live() as stage:
        stage.command = [python, WATCHED[1]]
        stage.telegram.say("@mochi_bot are you there?")
        began = time.monotonic()
        await stage.spawn()
        poll = (time.monotonic() - began, cpu_seconds(stage))
        before = len(stalls(stage))
        await eventually(lambda: stage.telegram.posts, 90)
        answer = (time.monotonic() - began, cpu_seconds(stage))
        await asyncio.sleep(0.5)
        return *poll, *answer, max(stalls(stage)[before:], default=0), megabytes(stage)


async def main(pythons):
    figures = {python: [] for python in pythons}
    for _ in range(ROUNDS):
        for python in pythons:
            figures[python].append(await one_start(python))
    for python, rows in figures.items():
        print(python)
        for name, column in zip(COLUMNS, zip(*rows, strict=True), strict=True):
            print(f"  {name:26}{statistics.median(column):8.2f}  ({min(column):.2f} to {max(column):.2f})")


if __name__ == "__main__":
    asyncio.run(main([word for word in sys.argv[1:] if word.endswith("python")] or [sys.executable]))
