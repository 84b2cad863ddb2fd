"""The free first gate: how likely a member in the bot's place would be to answer a message.

A logistic regression, fitted by `benchmarks/fit_score.py`. It only has to spare the decider the
hopeless cases.
"""

import re
from collections.abc import Sequence
from math import exp, log1p
from typing import NamedTuple

from tuppence.config.score_weights import BIAS, WEIGHTS
from tuppence.core.chat import Message

LOOKBACK = 40
_LONG_AGO = 3600  # seconds
_ENDS = 160  # characters. A long text has its question at either end.

# A final "?" belongs to the sentence, not to the link.
_URL = re.compile(r"(?:https?://|www\.|\.[a-z]{2,6}/)[!-~]*[!->@-~]")


class Features(NamedTuple):
    """What the score is made from. Counts and times are logarithms.

    An exchange is a reply between the bot and this speaker, either way.
    """

    messages_since_bot: float
    seconds_since_bot: float
    exchanges: float
    last_exchange: float  # 1 if it is the previous message, fading with each one since
    speaker_messages: float
    question: float
    reply_to_another: float


def score(message: Message, earlier: Sequence[Message], me: int) -> float:
    """The probability that the bot, `me`, would answer the message.

    `earlier` holds the visible messages before it, oldest first, with the bot's own.
    """
    values = features(message, earlier, me)
    log_odds = BIAS + sum(WEIGHTS[name] * value for name, value in values._asdict().items())
    return 1 / (1 + exp(-log_odds))


def features(message: Message, earlier: Sequence[Message], me: int) -> Features:
    recent = earlier[-LOOKBACK:][::-1]  # Newest first, so that an index is an age.
    speaker = message.sender.id
    authors: dict[int | None, int] = {line.id: line.sender.id for line in recent}
    mine = [age for age, line in enumerate(recent) if line.sender.id == me]
    pair = ((me, speaker), (speaker, me))
    exchanges = [
        age
        for age, line in enumerate(recent)
        if (line.sender.id, authors.get(line.reply_to)) in pair
    ]
    silence = message.date - recent[mine[0]].date if mine else _LONG_AGO
    is_reply = message.reply_to is not None
    return Features(
        messages_since_bot=log1p(mine[0] if mine else LOOKBACK),
        seconds_since_bot=log1p(min(max(silence, 0), _LONG_AGO)),  # Clocks may disagree.
        exchanges=log1p(len(exchanges)),
        last_exchange=0.9 ** exchanges[0] if exchanges else 0,
        speaker_messages=log1p(sum(line.sender.id == speaker for line in recent)),
        question=is_question(message.text),
        reply_to_another=is_reply and authors.get(message.reply_to) not in (me, speaker),
    )


def is_question(text: str) -> bool:
    """By its mark, which does not count in a link or in the middle of a long paste."""
    prose = _URL.sub(" ", text.lower()).strip()
    return any(mark in prose[:_ENDS] + prose[-_ENDS:] for mark in "?？؟")
