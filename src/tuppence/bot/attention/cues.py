"""Finds follow-ups and open questions, which reach the decider whatever their local score."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter

from tuppence.bot.attention.score import is_question
from tuppence.core.chat import Message
from tuppence.core.messenger import IncomingMessage

FOLLOW_UP_SECONDS = 180


def follows_up(
    message: Message, talk: Sequence[Message], burst: Sequence[Message], bot: int
) -> bool:
    """Whether it is part of the next thing said by someone whom the bot has just answered."""
    speaker = message.sender.id
    authors = _authors(talk)
    if message.reply_to is not None and authors.get(message.reply_to) != speaker:
        return False
    for line in reversed(talk[: position(message, talk)]):
        if message.date - line.date > FOLLOW_UP_SECONDS:
            return False
        if line.sender.id == speaker and line not in burst:
            return False
        if line.sender.id == bot and authors.get(line.reply_to) == speaker:
            return True
    return False


def asks_the_room(incoming: IncomingMessage) -> bool:
    """Whether it is a question that is put to nobody in particular."""
    message = incoming.message
    return (
        message.reply_to is None
        and not incoming.mentions
        and not message.forwarded_from
        and is_question(incoming.prose)
    )


def is_answered(question: Message, talk: Sequence[Message]) -> bool:
    """Whether anyone else has replied to the asker since.

    An answer with no reply link is left for the decider to see.
    """
    asker = question.sender.id
    authors = _authors(talk)
    later = talk[position(question, talk) + 1 :]
    return any(line.sender.id != asker and authors.get(line.reply_to) == asker for line in later)


def position(message: Message, talk: Sequence[Message]) -> int:
    """The message's index in `talk`, which is in order of id."""
    return bisect_left(talk, message.id, key=attrgetter("id"))


def _authors(talk: Sequence[Message]) -> dict[int | None, int]:
    return {line.id: line.sender.id for line in talk}
