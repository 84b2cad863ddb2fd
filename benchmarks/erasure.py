"""Erasing a member in a large archive: how long it takes, and what it does to another chat's answers."""

import asyncio
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks import traces as trace_files
from tests.fakes.provider import FakeProvider, send
from tests.fakes.telegram import GROUP, FakeTelegram, person
from tests.stage import Stage, bytes_in
from tuppence.archive.database import Database
from tuppence.archive.searching import search_index
from tuppence.archive.talk.importing import import_messages
from tuppence.core.chat import Message, Sender

SIZES = (20_000, 200_000, 1_000_000)
MARK = "zqxj"
ZOE = Sender(707, "Zoe")  # She wrote one message in twenty.
START = 1_600_000_000
QUIET_ANSWERS = 30
ANSWERS = count()


def fill(folder: Path, talk: list[Message], size: int) -> None:
    def messages() -> Iterator[Message]:
        for id, said in enumerate(islice(cycle(talk), size), 1):
            sender, text = (said.sender, said.text) if id % 20 else (ZOE, f"{said.text} {MARK}")
            yield Message(GROUP, 0, id, START + 60 * id, sender, text, id - 1 if said.reply_to else None)

    with closing(Database(folder / "data")) as db:
        import_messages(db, GROUP, GROUP, messages())
        search_index.catch_up(db)


async def answer_time(stage: Stage, chat: int) -> float:
    """Milliseconds from a question to its answer."""
    stage.provider.script(send(text := f"answer {next(ANSWERS)}"))
    start = time.perf_counter()
    stage.telegram.say("@mochi_bot well?", chat=chat)
    await stage.telegram.until(lambda: any(post.text == text for post in stage.telegram.posts[-5:]), 60)
    took = time.perf_counter() - start
    await asyncio.sleep(0.05)
    return took * 1000


def processor_seconds(stage: Stage) -> float:
    return sum(psutil.Process(stage.process.pid).cpu_times()[:4])


async def measure(folder: Path, size: int) -> None:
    async with FakeTelegram() as telegram, FakeProvider() as provider:
        stage = Stage(folder, telegram, provider)
        other = telegram.add_chat()
        telegram.chats[GROUP].last_id = size
        try:
            await stage.spawn(
                telegram={"chats": [GROUP, other]},
                budget={"replies_per_member_hourly": 100_000},
                context={"span": 100_000},
            )
            quiet = [await answer_time(stage, other) for _ in range(2 * QUIET_ANSWERS)][QUIET_ANSWERS:]
            start, used, meanwhile = time.perf_counter(), processor_seconds(stage), []
            telegram.say("/forgetme yes", sender=person(ZOE.id, ZOE.name))
            while not any(post.text.startswith("Erased.") for post in telegram.posts):
                meanwhile.append(await answer_time(stage, other))
            took, used = time.perf_counter() - start, processor_seconds(stage) - used
            traces = bytes_in(folder / "data").count(MARK.encode())
        finally:
            await stage.stop()
    print(f"{size:,} messages: erased in {took:.1f} s ({used:.1f} s of processor time, answers included)")
    for name, times in ("before", quiet), ("meanwhile", meanwhile):
        print(f"  {len(times)} answers {name}: median {median(times):.0f} ms, worst {max(times):.0f} ms")
    print(f"  traces in the data folder: {traces}; the archive is {stage.rows('PRAGMA integrity_check')[0][0]}")


def main(traces: Path, sizes: tuple[int, ...]) -> None:
    talk = [message for name in trace_files.NAMES for message in trace_files.load(traces / f"{name}.jsonl")]
    for size in sizes:
        with TemporaryDirectory() as folder:
            fill(Path(folder), talk, size)
            asyncio.run(measure(Path(folder), size))


if __name__ == "__main__":
    main(Path(sys.argv[1]), tuple(map(int, sys.argv[2:])) or SIZES)
