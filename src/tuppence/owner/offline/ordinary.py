"""A made-up ordinary group, for a forecast with no export to go by.

Only its shape matters, so its words are nonsense. The figures below were set to match a real
social chat: the public logs of #ubuntu-uk, with about 530 messages a day.
"""

import math
import random
from collections.abc import Iterator
from itertools import count, islice

from tuppence.core.chat import DAY, HOUR, Message, Sender
from tuppence.owner.offline.messenger import GROUP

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


def ordinary_talk(messages_a_day: int, length: int) -> list[Message]:
    """That many messages, always the same ones."""
    dice = random.Random(1)
    members = [Sender(id, name) for id, name in enumerate(NAMES.split(), 1)]
    said = islice(_days(dice, members, messages_a_day), length)
    talk = []
    for id, (date, sender) in enumerate(said, 1):
        reply_to = max(id - dice.randint(1, 4), 1) if dice.random() < REPLIES and id > 1 else None
        talk.append(Message(*GROUP, id, int(date), sender, _text(dice), reply_to))
    return talk


def _days(dice: random.Random, members: list[Sender], size: int) -> Iterator[tuple[float, Sender]]:
    """When each message is said and by whom, with `size` of them on each day."""
    for midnight in count(MONDAY, DAY):
        day: list[tuple[float, Sender]] = []
        while len(day) < size:
            day += _conversation(dice, members, midnight + dice.uniform(*AWAKE))
        yield from sorted(day[:size], key=lambda said: said[0])


def _conversation(
    dice: random.Random, members: list[Sender], date: float
) -> Iterator[tuple[float, Sender]]:
    speakers = dice.sample(members, SPEAKERS)
    speaker = speakers[0]
    while True:
        yield date, speaker
        if dice.random() < 1 / MESSAGES_A_CONVERSATION:
            return
        date += dice.lognormvariate(math.log(MEDIAN_GAP), GAP_SPREAD)
        speaker = speaker if dice.random() < SAME_SPEAKER else dice.choice(speakers)


def _text(dice: random.Random) -> str:
    length = math.ceil(dice.lognormvariate(math.log(MEDIAN_WORDS), WORDS_SPREAD))
    mark = "?" if dice.random() < QUESTIONS else ""
    return " ".join(dice.choices(WORDS.split(), k=length)) + mark
