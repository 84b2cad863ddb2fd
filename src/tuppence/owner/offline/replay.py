"""Replays a chat's past in virtual time, with a bot in it."""

import asyncio
import gc
import logging
import math
import os
import random
import signal
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple

from tuppence.archive import ledger, messages
from tuppence.archive.database import Database
from tuppence.bot.app import running
from tuppence.config.files import Config
from tuppence.config.settings import BudgetSettings, WebSettings
from tuppence.core.chat import DAY, HOUR, Message, Place
from tuppence.models.types import Question
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.cache import TokenCounter, count
from tuppence.owner.offline.messenger import GROUP, MemoryMessenger
from tuppence.owner.offline.past import Past
from tuppence.owner.offline.rehearsal import bot_account, changed
from tuppence.owner.offline.stand_in import Bill, Script, stand_ins
from tuppence.services.caps import Cap, Caps
from tuppence.services.chats import Chats

LONGEST_STRETCH = 3000  # messages
CARDS = 200
MOST_PROCESSES = 4
WEEK = 7 * DAY
MOMENT = 0.001  # between messages of the same second
# Seconds in which all that a message sets off is over. The rest of a silence is skipped.
AFTERMATH = 4 * HOUR
UNLIMITED = BudgetSettings(daily=1e12, per_member_hourly=1e12, replies_per_member_hourly=10**9)


@dataclass(frozen=True)
class Assumptions:
    wake_share: float  # of members' messages, which address the bot
    join_share: float  # of the decider's answers, which are yes
    answer_tokens: int
    summary_tokens: int


@dataclass(frozen=True)
class Replayed:
    replies: int
    bill: Bill
    by_day: dict[str, float]  # dollars
    over_member_cap: int  # addressed messages
    caps: list[Cap]


class Deck:
    """Says yes a set share of the time. Like cards, and unlike dice, its luck soon evens out."""

    def __init__(self, share: float, seed: int) -> None:
        self._share = share
        self._dice = random.Random(seed)
        self._cards: list[bool] = []

    def draw(self) -> bool:
        if not self._cards:
            yeses = int(self._share * CARDS + self._dice.random())
            self._cards = [card < yeses for card in range(CARDS)]
            self._dice.shuffle(self._cards)
        return self._cards.pop()


class Filler:
    """A script whose words only have the right length."""

    def __init__(self, assumed: Assumptions, seed: int) -> None:
        self._assumed = assumed
        self._verdicts = Deck(assumed.join_share, seed)
        self._answers = 0

    def answer(self) -> str:
        self._answers += 1  # A repeat would not be posted.
        return f"{self._answers % 1000}{_words(self._assumed.answer_tokens - 1)}"

    def summary(self) -> str:
        return _words(self._assumed.summary_tokens)

    def probability(self, question: Question) -> float:
        return float(self._verdicts.draw())


class Stretch(NamedTuple):
    """A part of the past that one process replays."""

    config: Config  # a rehearsal's
    earlier: Sequence[Message]  # in the archive when it begins
    talk: Sequence[Message]
    wake_share: float
    script: Script
    counter: TokenCounter = count


def replay(
    configs: Sequence[Config], past: Past, assumed: Assumptions, counter: TokenCounter = count
) -> list[Replayed]:
    """Replays the past once for each configuration.

    It is cut into stretches, which share the cores. Each begins with a new epoch.
    """
    keep = configs[0].settings.context.keep_messages
    said = [*past.earlier[-keep:], *past.messages]
    # Moved by whole weeks, it meets today's prices at the chat's own hours.
    shift = math.ceil((time.time() - said[0].date) / WEEK) * WEEK
    said = [replace(message, date=message.date + shift) for message in said]
    size = len(past.messages)
    length = math.ceil(size / math.ceil(size / LONGEST_STRETCH))
    starts = range(len(said) - size, len(said), length)
    stretches = (
        Stretch(
            config,
            earlier=said[:start][-keep:],
            talk=said[start : start + length],
            wake_share=assumed.wake_share,
            script=Filler(assumed, seed=start),
            counter=counter,
        )
        for config in configs
        for start in starts
    )
    with workers() as pool:
        results = pool.map(_replay_stretch, stretches)
        return [_joined(list(islice(results, len(starts)))) for _ in configs]


def workers() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        min(MOST_PROCESSES, os.cpu_count() or 1), initializer=_prepare_worker
    )


def _prepare_worker() -> None:
    logging.disable(logging.WARNING)  # Warnings about an imagined bot would alarm for nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    gc.set_threshold(50_000)  # A replay makes millions of short-lived objects, and few cycles.


def _replay_stretch(stretch: Stretch) -> Replayed:
    """Replays one stretch. The configured caps are watched, and stop nothing."""
    with closing(Database(None)) as db:
        return virtual_time.run(replay_into(stretch, db))


async def replay_into(stretch: Stretch, db: Database) -> Replayed:
    """Replays one stretch into an empty archive."""
    config = stretch.config
    settings = config.settings
    said = [*stretch.earlier, *stretch.talk]
    lived = virtual_time.clock_from(said[0].date)
    skipped = 0.0

    def clock() -> float:
        return lived() + skipped

    messenger = MemoryMessenger(bot_account(config), clock)
    roster, bill = stand_ins(settings.models, clock, stretch.script, stretch.counter)
    uncapped = [chat.model_copy(update={"daily": None}) for chat in settings.chats]
    keyless_web = WebSettings()
    unhindered = changed(config, budget=UNLIMITED, chats=uncapped, web=keyless_web)
    caps = Caps(db, settings, Chats(db, settings))
    mentions = Deck(stretch.wake_share, seed=said[0].id)
    ids: dict[int | None, int] = {}  # from those of the past to those of the replay
    over_member_cap = 0
    async with running(unhindered, db, roster, [messenger], clock, upkeep=False) as app:
        for position, message in enumerate(said):
            gap = max(message.date - clock(), MOMENT)
            await asyncio.sleep(min(gap, AFTERMATH))
            skipped += max(gap - AFTERMATH, 0)
            is_earlier = position < len(stretch.earlier)
            text = message.text
            if not is_earlier and mentions.draw():
                text = f"@{messenger.me.username} {text}"
                over_member_cap += not caps.may_ask(message.sender.id, clock())
            place = Place(GROUP.chat, message.topic)
            incoming = messenger.say(
                message.sender, text, ids.get(message.reply_to), place, message.media
            )
            ids[message.id] = incoming.message.id
            if is_earlier:
                messages.store(db, incoming.message)
            else:
                await app.intake.receive(
                    app.bots[messenger.me.id], [replace(incoming, command=None)]
                )
        await asyncio.sleep(AFTERMATH)
    days = sorted({caps.day(message.date) for message in messenger.transcript})
    onwards = [ledger.spent(db, GROUP.chat, day) for day in days]
    by_day = {
        day: since - after
        for day, (since, after) in zip(days, pairwise([*onwards, 0]), strict=True)
    }
    replies = len(messenger.transcript) - len(said)
    return Replayed(replies, bill, by_day, over_member_cap, caps.shared(GROUP.chat, clock()))


def _joined(parts: Sequence[Replayed]) -> Replayed:
    bill = {item: sum(part.bill[item] for part in parts) for item in parts[0].bill}
    by_day = {
        day: sum(part.by_day.get(day, 0) for part in parts) for each in parts for day in each.by_day
    }
    replies = sum(part.replies for part in parts)
    over_member_cap = sum(part.over_member_cap for part in parts)
    return Replayed(replies, bill, by_day, over_member_cap, parts[0].caps)


def _words(tokens: int) -> str:
    return " word" * tokens
