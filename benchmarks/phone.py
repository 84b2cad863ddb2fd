"""An owner's commands and edits in a real process, with 1 chat and with 1,000 that have settings of their own.

Each chat has 300 calls in the ledger of the last month. Times run from the message, or the saving of the file, to the
bot's answer.
"""

import asyncio
import time
from contextlib import closing

from benchmarks.live import cpu_seconds, live, stalls
from tests.fakes.telegram import ANA
from tests.stage import eventually
from tuppence.archive.database import Database

CALLS = 300
COMMANDS = ("/status", "/settings", "/set model", "/set daily 2.5", "/set persona A cat.")


def fill_ledger(stage, chats):
    insert = (
        "INSERT INTO calls (at, day, purpose, model, chat, outcome, fresh, cached, output, dollars) "
        "VALUES (?1, date(?1, 'unixepoch'), 'reply', 'main', ?2, 'ok', 200, 9000, 40, 1e-6)"
    )
    calls = ((time.time() - number * 8000, chat) for number in range(CALLS) for chat in chats)
    with closing(Database(stage.folder / "data")) as db, db.transaction():
        db.run_many(insert, calls)


async def timed(stage, name, act, is_done):
    began, cpu, stalled = time.perf_counter(), cpu_seconds(stage), len(stalls(stage))
    act()
    await eventually(is_done, 120)
    seconds, cpu = time.perf_counter() - began, cpu_seconds(stage) - cpu
    longest = max(stalls(stage)[stalled:], default=0)
    print(f"  {name:22} {1000 * seconds:6.0f} ms, {1000 * cpu:5.0f} of CPU, longest stall {longest} ms")


async def measure(count):
    async with live(watched=True) as stage:
        telegram = stage.telegram
        chats = [telegram.add_chat() for _ in range(count)]
        own = [{"id": chat, "timezone": "Asia/Shanghai"} for chat in chats]
        await stage.spawn(telegram={"chats": chats, "owners": [ANA["id"]]}, chats=own)
        fill_ledger(stage, chats)
        print(f"{count} chats")
        for number, text in enumerate(COMMANDS):
            await asyncio.sleep(5)  # The bot reads its own last change once more.
            await timed(
                stage,
                text,
                lambda text=text: telegram.say(text, chat=ANA["id"]),
                lambda number=number: len(telegram.posts) > number,
            )
        await asyncio.sleep(5)
        file = stage.folder / "tuppence.toml"
        await timed(
            stage,
            "an edit of the file",
            lambda: file.write_text(file.read_text().replace("daily = 2.5", "daily = 3")),
            lambda: stage.log.count("settings are in force") == 3,
        )


if __name__ == "__main__":
    for count in (1, 1000):
        asyncio.run(measure(count))
