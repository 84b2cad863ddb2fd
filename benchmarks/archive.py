"""The archive at 100,000 and 1,000,000 messages: importing, searching, starting, and a turn."""

import asyncio
import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import psutil

from benchmarks import traces as trace_files
from tests.fakes.provider import FakeProvider, send
from tests.fakes.telegram import GROUP, FakeTelegram
from tests.stage import TUPPENCE, Stage
from tuppence.archive.database import Database
from tuppence.archive.searching import search
from tuppence.archive.searching.words import searchable
from tuppence.archive.talk import messages
from tuppence.core.chat import Message, Sender

SIZES = (100_000, 1_000_000)
BIG, SMALL, LIVE = GROUP, -1000000000002, -1000000000003
SMALL_SIZE = 2_000
START, GAP = 1_600_000_000, 60  # 1,440 messages a day
SAMPLES = 100
CONFIG = f"""
[telegram]
chats = [{BIG}, {SMALL}]
[models.main]
model = "deepseek:deepseek-flash"
[[bots]]
name = "Mochi"
"""


def write_export(path: Path, chat: int, talk: list[Message], size: int) -> None:
    """The traces over and over, laid out as Telegram Desktop does it."""
    senders = {name: id for id, name in enumerate(dict.fromkeys(m.sender.name for m in talk), 1)}
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"name": "Traces", "type": "private_supergroup", "id": {-chat - 10**12}, "messages": [')
        for id, message in enumerate(islice(cycle(talk), size), 1):
            date = START + id * GAP
            entry = {
                "id": id,
                "type": "message",
                "date": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(date)),
                "date_unixtime": str(date),
                "from": message.sender.name,
                "from_id": f"user{senders[message.sender.name]}",
                **({"reply_to_message_id": id - message.id + message.reply_to} if message.reply_to else {}),
                "text": message.text,
                "text_entities": [{"type": "plain", "text": message.text}],
            }
            file.write(("," if id > 1 else "") + json.dumps(entry, ensure_ascii=False))
        file.write("]}")


def command(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    process, peak = psutil.Popen([TUPPENCE, *arguments], cwd=folder, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"tuppence {arguments[0]} failed")
    return time.perf_counter() - start, peak / 1e6


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def spread(times: list[float]) -> str:
    times = sorted(times)
    return f"p95 {times[int(len(times) * 0.95)]:.1f} ms, worst {times[-1]:.1f} ms"


def beside_a_writer(folder: Path, job: Callable[[], None]) -> None:
    """Stores 20 live messages a second on another connection meanwhile."""
    done = Event()

    def write() -> list[float]:
        with closing(Database(folder / "data")) as db:
            times = []
            while not done.wait(0.05):
                id = int(time.monotonic() * 100) % 2**31
                times.append(
                    milliseconds(partial(messages.store, db, Message(LIVE, 0, id, START, Sender(9, "A"), "a")))
                )
            return times

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            job()
        finally:
            done.set()
        print(f"    live writes meanwhile: {spread(writer.result())}")


def queries(db: Database, chat: int, size: int, talk: list[Message]) -> Iterator[tuple[str, Callable[[], object]]]:
    pick = random.Random(0).choice
    words = [word for word, _ in Counter(w for m in talk for w in searchable(m.text).split()).most_common()]
    common, rare = words[:20], words[-5000:]
    han = [word for word in words if "一" <= word <= "鿿"][:20]
    names = [name for name, _ in Counter(m.sender.name for m in talk[:size]).most_common(20)]

    def find(text: str = "", name: str | None = None, days: int = 0) -> object:
        since = START + pick(range(size)) * GAP
        period = (since, since + days * 86400) if days else ()
        senders = search.members(db, chat, name) if name else None
        return search.search(db, search.Query(chat, text, senders, *period), 20)

    yield "a rare word", lambda: find(pick(rare))
    yield "a very common word", lambda: find(pick(common))
    yield "two very common words", lambda: find(f"{pick(common)} {pick(common)}")
    yield "a common and a rare word", lambda: find(f"{pick(common)} {pick(rare)}")
    yield "two very common characters", lambda: find(pick(han) + pick(han))
    yield "a sender", lambda: find(name=pick(names))
    yield "a sender and a common word", lambda: find(pick(common), pick(names))
    yield "a week", lambda: find(days=7)
    yield "a week and a common word", lambda: find(pick(common), days=7)
    yield "around a message", lambda: search.around(db, search.Query(chat), pick(range(size)) + 1, 20)
    yield "a thread", lambda: search.thread(db, search.Query(chat), pick(range(size)) + 1, 20)


async def serve(folder: Path, size: int) -> None:
    """The real command, between fakes that answer at once."""
    async with FakeTelegram() as telegram, FakeProvider() as provider:
        stage, times = Stage(folder, telegram, provider), []
        telegram.chats[BIG].last_id = size
        start = time.perf_counter()
        try:
            await stage.spawn()
            print(f"  start-up, to the first poll: {time.perf_counter() - start:.2f} s")
            for turn in range(21):
                provider.script(send(f"answer {turn}"))
                start = time.perf_counter()
                await stage.ask()
                times.append((time.perf_counter() - start) * 1000)
        finally:
            await stage.stop()
    print(f"  a turn: the first {times[0]:.0f} ms, then a median of {median(times[1:]):.0f} ms")


def measure(folder: Path, talk: list[Message], size: int) -> None:
    print(f"{size:,} messages")
    (folder / "tuppence.toml").write_text(CONFIG)
    write_export(folder / "big.json", BIG, talk, size)
    write_export(folder / "small.json", SMALL, talk[::16], SMALL_SIZE)
    Database(folder / "data").close()

    def import_big() -> None:
        seconds, megabytes = command(folder, "import", "big.json")
        print(f"  import: {size / seconds:,.0f} messages a second, start-up included, in {megabytes:.0f} MB")

    beside_a_writer(folder, import_big)
    command(folder, "import", "small.json")
    print(f"  on disk: {sum(file.stat().st_size for file in (folder / 'data').iterdir()) / 1e6:.0f} MB")
    with closing(Database(folder / "data")) as db:
        print(f"  {'search':28} {'in that chat':32} in one of {SMALL_SIZE:,} beside it")
        for (kind, big), (_, small) in zip(
            queries(db, BIG, size, talk), queries(db, SMALL, SMALL_SIZE, talk), strict=True
        ):
            results = [spread([milliseconds(query) for _ in range(SAMPLES)]) for query in (big, small)]
            print(f"  {kind:28} {results[0]:32} {results[1]}")
        asyncio.run(serve(folder, size))


def main(traces: Path, sizes: tuple[int, ...] = SIZES) -> None:
    talk = [message for name in trace_files.NAMES for message in trace_files.load(traces / f"{name}.jsonl")]
    for size in sizes:
        with TemporaryDirectory() as folder:
            measure(Path(folder), talk, size)


if __name__ == "__main__":
    main(Path(sys.argv[1]), tuple(map(int, sys.argv[2:])) or SIZES)
