"""One real process under load: many groups, a day's backlog, a long life, and nothing to do."""

import asyncio
import sys
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.live import cpu_seconds, live, megabytes, stalls
from benchmarks.traces import load
from tests.fakes.telegram import GROUP, person
from tuppence.archive.searching import side_file

HISTORY, ROUNDS = 300, 3


def speak(stage, talk, count, chat=GROUP):
    for message in islice(talk, count):
        stage.telegram.say(message.text, sender=person(message.sender.id, message.sender.name), chat=chat)


def forget(stage):
    """The fake would otherwise hold every message."""
    stage.telegram.calls.clear()
    for chat in stage.telegram.chats.values():
        chat.messages.clear()


async def groups(talk, count):
    """Each group has a full window. In each round all of them ask at once."""
    async with live() as stage:
        telegram = stage.telegram
        chats = [telegram.add_chat() for _ in range(count)]
        await stage.spawn(telegram={"chats": chats})
        for chat in chats:
            speak(stage, talk, HISTORY, chat)
            await telegram.acknowledged(timeout=60)
            forget(stage)
        peak = 0
        for round in range(ROUNDS + 1):
            if round == 1:  # The first round opened the epochs.
                began, cpu = time.perf_counter(), cpu_seconds(stage)
            for chat in chats:
                speak(stage, talk, 2, chat)
                telegram.say("@mochi_bot well?", chat=chat)
            while len(telegram.posts) < count * (round + 1):
                await asyncio.sleep(0.05)
                peak = max(peak, megabytes(stage))
        answers, seconds, cpu = count * ROUNDS, time.perf_counter() - began, cpu_seconds(stage) - cpu
        print(
            f"{count:5} groups: {answers / seconds:.0f} answers a second, {1000 * seconds / answers:.1f} ms each "
            f"({1000 * cpu / answers:.1f} of CPU), at most {peak:.0f} MB"
        )


async def backlog(talk):
    """A day's talk, of which every third message addresses the bot."""
    async with live(watched=True) as stage:
        for left in reversed(range(20_000)):
            message, date = next(talk), time.time() - left * 4.32
            text = message.text if left % 3 else f"@mochi_bot {message.text}"
            stage.telegram.say(text, sender=person(message.sender.id, message.sender.name), date=date)
        await stage.spawn()
        began, before = time.perf_counter(), len(stalls(stage))
        await stage.telegram.acknowledged(timeout=300)
        seconds = time.perf_counter() - began
        await stage.settled()
        longest = max(stalls(stage)[before:], default="under 10")
        print(f"A backlog of 20,000 updates is stored in {seconds:.1f} s; the longest stall is {longest} ms")


async def long_life(talk):
    async with live() as stage:
        await stage.spawn()
        sizes = []
        for number in range(1, 2001):
            speak(stage, talk, 49)
            stage.telegram.say("@mochi_bot well?")
            await stage.telegram.wait_for_posts(number)
            forget(stage)
            sizes += [f"{megabytes(stage):.0f}"] if number % 400 == 0 else []
        print(f"MB after each 20,000 of 100,000 messages, one in 50 answered: {', '.join(sizes)}")
        await asyncio.sleep(side_file.PAUSE + 10)  # until it has indexed that flood
        cpu, calls = cpu_seconds(stage), stage.provider.calls
        await asyncio.sleep(60)
        print(f"Idle for a minute: {cpu_seconds(stage) - cpu:.2f} s of CPU, {stage.provider.calls - calls} model calls")


def main(traces: Path) -> None:
    talk = cycle(load(traces / "en-busy.jsonl"))
    for measurement in (groups(talk, 100), groups(talk, 1000), backlog(talk), long_life(talk)):
        asyncio.run(measurement)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
