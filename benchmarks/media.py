"""What media adds to the bill: a trace as it is, and with 10% stickers (of 50) and 3% photos mixed in.

The real pipeline runs between the fake Telegram and the fake provider, which counts four bytes as a token and caches
every prefix. The same 38.7% of the trace's messages mention the bot in every run; the media are further messages.
The models are scripted, and descriptions are as long as the prompt allows. The last run adds a full sticker catalog.
"""

import asyncio
import itertools
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.traces import load
from tests.fakes.provider import FakeProvider, say, send
from tests.fakes.telegram import FakeTelegram
from tests.media.samples import picture, webp
from tests.stage import Stage, eventually
from tuppence.bot.media.stickers import CATALOG_SIZE

MESSAGES, ASLEEP = 2000, 300  # The second lot follows the first, and mentions nobody.
WAKE_SHARE, STICKER_SHARE, PHOTO_SHARE, STICKERS = 0.387, 0.10, 0.03, 50
STICKER = "Cartoon cat laughing, tears streaming down"
PHOTO = (
    "A cluttered wooden desk with an open laptop showing a terminal error, a half-empty coffee mug, "
    'tangled cables and a yellow note reading "call Dad"'
)
SUMMARY = "The members compared routers, complained about the weather and planned a meeting for Saturday. " * 12


class Outcome(NamedTuple):
    replies: int
    epochs: int
    breaks: int  # requests that did not extend the one before, within an epoch
    files: int
    vision_calls: int
    repeats: int  # vision calls for a picture that had had one
    asleep: int  # vision calls made with no mention waiting
    dollars: float  # of the main model, summaries included


def answers():
    numbers = itertools.count()

    def respond(request):
        if request.model == "eyes":
            return say(STICKER if "sticker" in request.last else PHOTO)
        return send(f"That sounds right to me, try it and see ({next(numbers)}).") if request.tools else say(SUMMARY)

    return respond


def shade(number):
    """Far enough apart to differ as JPEGs."""
    return number % 16 * 16, number // 16 % 16 * 16, number // 256 * 16


async def play(group, trace, *, media, catalog):
    telegram, provider = group.telegram, group.provider
    provider.respond = answers()
    stickers = [webp(shade(number)) for number in range(STICKERS + CATALOG_SIZE)]
    telegram.add_sticker_set("own", [("😂", sticker) for sticker in stickers[STICKERS:]])
    await group.start(
        models={"vision": group.model("eyes")},
        budget={"daily": 100, "per_member_hourly": 100, "replies_per_member_hourly": MESSAGES},
        bots=[{"name": "Mochi", "chattiness": 0, "sticker_sets": ["own"] if catalog else []}],
    )
    wakes, dice, photos = random.Random(1), random.Random(2), itertools.count(256)
    shift, said, files, asleep = time.time() - trace[0].date, {}, set(), 0

    def vision_calls():
        return [request for request in provider.requests if request.model == "eyes"]

    async def calls_while_asleep(since):
        await group.settled()
        return len(vision_calls()) - since

    awake = 0
    for number, message in enumerate(trace):
        how = {"sender": {"id": message.sender.id, "first_name": message.sender.name}, "date": message.date + shift}
        while media and (roll := dice.random()) < STICKER_SHARE + PHOTO_SHARE:
            is_sticker = roll < STICKER_SHARE
            content = dice.choice(stickers[:STICKERS]) if is_sticker else picture(shade(next(photos)))
            (telegram.send_sticker if is_sticker else telegram.send_photo)(content, **how)
            files.add(content)
        how["reply_to"] = said.get(message.reply_to)
        if number < MESSAGES and wakes.random() < WAKE_SHARE:
            asleep += await calls_while_asleep(awake)
            await group.ask(message.text, **how)
            if catalog and len(group.turns) == 1:  # The one kind of describing that needs no mention.
                await eventually(lambda: len(group.rows("SELECT 1 FROM descriptions")) >= CATALOG_SIZE, 120)
                files.update(stickers[STICKERS:])
            said[message.id], awake = group.asked, len(vision_calls())
        else:
            said[message.id] = telegram.say(message.text, **how)
    asleep += await calls_while_asleep(awake)

    epochs = [epoch for (epoch,) in group.rows("SELECT epoch FROM calls WHERE purpose = 'reply' ORDER BY id")]
    pairs = itertools.pairwise(zip(group.turns, epochs, strict=True))
    breaks = sum(
        epoch == earlier_epoch and not turn.extends(earlier) for (earlier, earlier_epoch), (turn, epoch) in pairs
    )
    pictures = [request.images[0] for request in vision_calls()]
    [(dollars,)] = group.rows("SELECT total(dollars) FROM calls WHERE purpose != 'vision'")
    repeats = len(pictures) - len(set(pictures))
    return Outcome(len(telegram.posts), len(set(epochs)), breaks, len(files), len(pictures), repeats, asleep, dollars)


async def measure(trace, **variant):
    with tempfile.TemporaryDirectory() as folder:
        async with FakeTelegram() as telegram, FakeProvider() as provider:
            group = Stage(Path(folder), telegram, provider)
            try:
                return await play(group, trace, **variant)
            finally:
                await group.stop()


def main(traces: Path) -> None:
    print(f"{'':24}" + "".join(f"{field:>13}" for field in (*Outcome._fields, "over plain")))
    for name in ("en", "zh"):
        trace, plain = load(traces / f"{name}.jsonl")[: MESSAGES + ASLEEP], None
        for label, media, catalog in (("plain", False, False), ("media", True, False), ("media, catalog", True, True)):
            outcome = asyncio.run(measure(trace, media=media, catalog=catalog))
            plain = plain or outcome.dollars
            counts = "".join(f"{count:13}" for count in outcome[:-1])
            print(f"{name} {label:21}{counts}{outcome.dollars:13.5f}{outcome.dollars / plain - 1:+13.1%}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
