"""Replays a chat's past in virtual time, with a bot in it."""

import asyncio
import math
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.talk import messages
from tuppence.config.files import Config
from tuppence.core.chat import DAY, HOUR, Place
from tuppence.models.types import Answer, Question, Request
from tuppence.owner.offline.forecast.past import Past
from tuppence.owner.offline.messenger import GROUP
from tuppence.owner.offline.rehearsal import UNLIMITED, changed, with_keys
from tuppence.owner.offline.stage import Stage
from tuppence.owner.offline.stand_in import Bill, Provider, Script
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.money import money

MONTH = 30  # days
CARDS = 200
WEEK = 7 * DAY
POINT_TOKENS = 25
POINT_FRAMING = 5  # of those
MOMENT = 0.001  # between messages of the same second
# Seconds in which all that a message sets off is over. The rest of a silence is skipped.
AFTERMATH = 4 * HOUR


@dataclass(frozen=True)
class Assumptions:
    wake_share: float  # of members' messages, which address the bot
    join_share: float  # of the decider's answers, which are yes
    answer_tokens: int
    summary_tokens: int


@dataclass
class Forecast:
    model: str
    replies: int
    dollars: float
    dollars_per_day: float
    dollars_per_month: float
    dollars_per_1000_messages: float
    dollars_per_1000_replies: float | None
    dollars_by_item: Bill
    caps_reached: list[str]
    # With the longest lifetime and no warming. None if its cache is used in that way anyway.
    dollars_per_month_with_plain_cache: float | None = None


def _draws(share: float, seed: str) -> Iterator[bool]:
    """Says yes a set share of the time. Like cards, and unlike dice, its luck soon evens out."""
    dice = random.Random(seed)
    while True:
        yeses = int(share * CARDS + dice.random())
        yield from (card < yeses for card in dice.sample(range(CARDS), CARDS))


class Filler(Script):
    """A script whose words only have the right length."""

    def __init__(self, assumed: Assumptions) -> None:
        points = -(-assumed.summary_tokens // POINT_TOKENS)
        words = " word" * (assumed.summary_tokens // points - POINT_FRAMING)
        self.summary = "\n".join(f"news [{line + 1}]{words}" for line in range(points))
        self._padding = " word" * (assumed.answer_tokens - 1)
        self._numbers = count()  # A repeat would not be posted.
        self._verdicts = _draws(assumed.join_share, "verdicts")

    async def answer(self, request: Request) -> Answer:
        self.words = f"{next(self._numbers) % 1000}{self._padding}"
        return await super().answer(request)

    async def probability(self, question: Question) -> float:
        return next(self._verdicts)


async def replay(config: Config, past: Past, assumed: Assumptions, db: Database) -> Forecast:
    """Replays it into an empty archive. The rehearsal's caps are watched, and stop nothing."""
    settings = config.settings
    earlier = past.earlier[-settings.context.keep_messages :]
    said = [*earlier, *past.messages]
    # Moved by whole weeks, it meets today's prices at the chat's own hours.
    shift = math.ceil((time.time() - said[0].date) / WEEK) * WEEK
    uncapped = [with_keys(chat, daily=None) for chat in settings.chats]
    stage = Stage(changed(config, budget=UNLIMITED, chats=uncapped), said[0].date + shift, db)
    messenger = stage.messenger
    provider = Provider(stage.clock, Filler(assumed))
    caps = Caps(db, settings, Chats(db, settings))
    mentions = _draws(assumed.wake_share, "mentions")
    ids: dict[int | None, int] = {}  # from those of the past to those of the replay
    over_member_cap = 0
    async with stage.running(provider.roster(config), upkeep=False):
        for position, message in enumerate(said):
            gap = max(message.date + shift - stage.clock(), MOMENT)
            await asyncio.sleep(min(gap, AFTERMATH))
            stage.skip(max(gap - AFTERMATH, 0))
            is_heard = position >= len(earlier)
            text = message.text
            if is_heard and next(mentions):
                text = f"@{messenger.me.username} {text}"
                over_member_cap += not caps.may_ask(message.sender.id, stage.clock())
            place = Place(GROUP.chat, message.topic)
            parent = ids.get(message.reply_to)
            incoming = messenger.say(message.sender, text, parent, place, message.media)
            ids[message.id] = incoming.message.id
            if is_heard:
                await stage.hear(replace(incoming, command=None))
            else:
                messages.store(db, incoming.message)
        await asyncio.sleep(AFTERMATH)

    dollars = sum(provider.bill.values())
    a_day = dollars / past.days
    days = sorted({caps.day(message.date) for message in messenger.transcript})
    onwards = [ledger.spent(db, GROUP.chat, day) for day in days]
    dearest_day = max(a_day, *(since - after for since, after in pairwise([*onwards, 0])))
    needed = {"daily": dearest_day, "monthly": MONTH * a_day}
    reached = [
        f"{cap.setting}, against {money(needed[cap.kind])}"
        for cap in caps.shared(GROUP.chat, stage.clock())
        if needed[cap.kind] > cap.dollars
    ]
    if over_member_cap:
        reached.append(f"a member's hourly cap, for up to {over_member_cap:,} questions")
    replies = len(messenger.transcript) - len(said)
    return Forecast(
        model=settings.models.main.model,
        replies=replies,
        dollars=dollars,
        dollars_per_day=a_day,
        dollars_per_month=needed["monthly"],
        dollars_per_1000_messages=1000 * dollars / len(past.messages),
        dollars_per_1000_replies=1000 * dollars / replies if replies else None,
        dollars_by_item=provider.bill,
        caps_reached=reached,
    )
