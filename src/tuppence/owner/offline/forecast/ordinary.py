"""A made-up ordinary group, for a forecast with no export to go by.

Only its shape matters, so its words are nonsense. The figures below were set to match a real
social chat: the public logs of #ubuntu-uk, with about 530 messages a day. Its members come and go
more than those did, which costs more, so the forecast errs on the dear side.
"""

import math
import random
from collections.abc import Iterator

from tuppence.config.settings import ContextSettings
from tuppence.core.chat import DAY, HOUR, Message
from tuppence.owner.offline.forecast.past import COMPARED_MESSAGES, Past
from tuppence.owner.offline.messenger import GROUP
from tuppence.owner.offline.stage import member

MONDAY = 4 * DAY
AWAKE = (7 * HOUR, 24 * HOUR)  # when a conversation may start, in UTC
MESSAGES_A_CONVERSATION = 14  # on average
MEDIAN_GAP = 17  # seconds, within a conversation
GAP_SPREAD = 1.3  # of its logarithm
MEDIAN_WORDS = 9
WORDS_SPREAD = 0.8
QUESTIONS = 0.12  # of messages, like the next two
REPLIES = 0.13
SAME_SPEAKER = 0.2
SPEAKERS = 5  # in a conversation
NAMES = "Ana Ben Cleo Dan Eva Finn Gus Hana Ivo Jo Kim Lena Max Nina Omar Pia Raj Sara Tom Uma"
WORDS = (
    "the a to and it is that you for on in with was but not have just so we they think know like "
    "good time really about would people work going today still maybe never again little better "
    "train coffee garden phone dinner music weekend photo ticket window friend kitchen winter"
)


def ordinary_past(messages_a_day: int, least: int = COMPARED_MESSAGES) -> Past:
    """Whole days, with at `least` so many messages, of a group that is not new. Always the same."""
    dice = random.Random(1)
    days = math.ceil(least / messages_a_day)
    earlier_days = math.ceil(ContextSettings().keep_messages / messages_a_day)
    talk: list[Message] = []
    for day in range(earlier_days + days):
        said: list[tuple[float, str]] = []
        while len(said) < messages_a_day:
            said += _conversation(dice, MONDAY + day * DAY + dice.uniform(*AWAKE))
        for date, name in sorted(said[:messages_a_day]):
            id = len(talk) + 1
            reply_to = id - dice.randint(1, 4) if dice.random() < REPLIES else None
            talk.append(Message(*GROUP, id, int(date), member(name), _text(dice), reply_to))
    size = days * messages_a_day
    return Past(None, talk[-size:], size, days, talk[:-size])


def _conversation(dice: random.Random, date: float) -> Iterator[tuple[float, str]]:
    """When each of its messages is said, and by whom."""
    speakers = dice.sample(NAMES.split(), SPEAKERS)
    speaker = speakers[0]
    yield date, speaker
    while dice.random() > 1 / MESSAGES_A_CONVERSATION:
        date += dice.lognormvariate(math.log(MEDIAN_GAP), GAP_SPREAD)
        speaker = speaker if dice.random() < SAME_SPEAKER else dice.choice(speakers)
        yield date, speaker


def _text(dice: random.Random) -> str:
    length = math.ceil(dice.lognormvariate(math.log(MEDIAN_WORDS), WORDS_SPREAD))
    mark = "?" if dice.random() < QUESTIONS else ""
    return " ".join(dice.choices(WORDS.split(), k=length)) + mark
