"""Holds the panel's posts a day against real replays: `python -m benchmarks.chattiness TRACES_DIR`.

Each trace's first 3,000 messages pass through the real pipeline in virtual time, once at each chattiness. One in
twenty mentions the bot. The decider's scores are dice, seeded by the last line that it reads, and the model always
posts. The predictions are made from the archive of the run at the default chattiness alone.
"""

import asyncio
import random
import sys
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

from benchmarks.traces import CHAT, NAMES, load
from tuppence.archive.database import Database
from tuppence.archive.figures import judgements
from tuppence.archive.figures.charts import Scope
from tuppence.bot.app import running
from tuppence.bot.attention.outlook import Outlook
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.messenger import MemoryMessenger
from tuppence.owner.offline.rehearsal import bot_account, changed, rehearsal, unconfigured
from tuppence.owner.offline.replay import AFTERMATH, UNLIMITED, workers
from tuppence.owner.offline.stand_in import stand_ins

MESSAGES, WAKE_SHARE = 3000, 0.05
LEVELS, RECORDED = (0.2, 0.4, 0.55, 0.8), 0.55


class Script:
    def __init__(self):
        self._numbers = count()

    def answer(self):
        return f"Remark number {next(self._numbers)}."

    def summary(self):
        return "They talked."

    def probability(self, question):
        return random.Random(question.state.partition("\n-- three")[0].splitlines()[-1]).random()


async def replay(talk, chattiness, folder):
    """The posts that nobody asked for, and how many the panel would predict for each level."""
    config = rehearsal(unconfigured(folder / "tuppence.toml"))
    bot = config.settings.bots[0].model_copy(update={"chattiness": chattiness})
    config = changed(config, budget=UNLIMITED, bots=[bot])
    lived, skipped, dice, ids = virtual_time.clock_from(talk[0].date), 0, random.Random(7), {}

    def clock():
        return lived() + skipped

    messenger, roster = MemoryMessenger(bot_account(config), clock), stand_ins(config.settings.models, clock, Script())
    with closing(Database(None)) as db:
        async with running(config, db, roster[0], [messenger], clock) as app:
            for message in talk:
                gap = max(message.date - clock(), 0.01)
                await asyncio.sleep(min(gap, 2 * AFTERMATH))
                skipped += max(gap - 2 * AFTERMATH, 0)
                text = f"@{messenger.me.username} {message.text}" if dice.random() < WAKE_SHARE else message.text
                heard = messenger.say(message.sender, text, ids.get(message.reply_to))
                ids[message.id] = heard.message.id
                await app.intake.receive(app.bots[messenger.me.id], [replace(heard, command=None)])
            await asyncio.sleep(AFTERMATH)
        outlook = Outlook(db, Scope(CHAT, 0), config.settings.attention, clock())
        predicted = {level: round(outlook.posts_a_day(level) * outlook.days) for level in LEVELS}
        return judgements.remarks(db, Scope(CHAT, 0)).posted, predicted


def measure(trace, chattiness):
    return virtual_time.run(replay(load(trace)[:MESSAGES], chattiness, trace.parent))


def main(traces: Path) -> None:
    print(f"{'predicted / replayed':20}" + "".join(f"{level:>18}" for level in LEVELS))
    with workers() as pool:
        for name in NAMES:
            runs = dict(zip(LEVELS, pool.map(measure, [traces / f"{name}.jsonl"] * len(LEVELS), LEVELS), strict=True))
            pairs = [(runs[RECORDED][1][level], runs[level][0]) for level in LEVELS]
            cells = [f"{said} / {real} {said / real - 1:+.0%}" for said, real in pairs]
            print(f"{name:20}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
