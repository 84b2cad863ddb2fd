"""Free rules that tell which messages are worth a judgement, and which of those cannot wait."""

from bisect import bisect_left
from collections.abc import Sequence
from enum import IntEnum, auto
from operator import attrgetter

from tuppence.archive.verdicts import AttentionReason
from tuppence.bot.attention.score import PASS_MARK, is_question
from tuppence.core.chat import HOUR, Message
from tuppence.core.messenger import IncomingMessage

FOLLOW_UP_SECONDS = 180
LONG_SILENCE = HOUR
FEWEST_BYTES = 8  # Less is a grunt, such as "ok", "haha" or "好的".
# The score of a message to another member, above which the bot is part of that conversation.
ASIDE_MARK = 0.05


class Cue(IntEnum):
    """What kind of message it is, from the least pressing. All but a remark are judged at once."""

    REMARK = auto()
    OPENING = auto()  # the first words after a long silence
    QUESTION = auto()  # to the room
    FOLLOW_UP = auto()


def cue_of(incoming: IncomingMessage, earlier: Sequence[Message]) -> Cue:
    """The cue of a message that is no follow-up."""
    message = incoming.message
    if not _is_aside(incoming) and not message.forwarded_from and is_question(incoming.prose):
        return Cue.QUESTION
    is_opening = not earlier or message.date - earlier[-1].date >= LONG_SILENCE
    return Cue.OPENING if is_opening else Cue.REMARK


def reason_to_skip(incoming: IncomingMessage, cue: Cue, score: float) -> AttentionReason | None:
    """Why a message is worth no call. The decider may still read it beside one that is."""
    if cue >= Cue.QUESTION:
        return None
    if score < PASS_MARK:
        return AttentionReason.LOW_SCORE
    if _is_aside(incoming) and score < ASIDE_MARK:
        return AttentionReason.ASIDE
    if len(incoming.message.text.encode(errors="replace")) < FEWEST_BYTES:
        return AttentionReason.TOO_SHORT
    return None


def _is_aside(incoming: IncomingMessage) -> bool:
    """Whether it is meant for another member. A reply to a channel's post is for the room."""
    parent = incoming.parent
    speaker = incoming.message.sender
    is_reply = (
        parent is not None and parent.sender.id != speaker.id and parent.sender.kind != "chat"
    )
    return is_reply or bool(incoming.mentions)


def follows_up(
    message: Message, talk: Sequence[Message], waiting: Sequence[Message], bot: int
) -> bool:
    """Whether it is part of the next thing said by someone whom the bot has just answered.

    Its earlier parts are among the messages `waiting` to be judged.
    """
    speaker = message.sender.id
    authors = _authors(talk)
    if message.reply_to is not None and authors.get(message.reply_to) != speaker:
        return False
    for line in reversed(talk[: position(message, talk)]):
        if message.date - line.date > FOLLOW_UP_SECONDS:
            return False
        if line.sender.id == speaker and line not in waiting:
            return False
        if line.sender.id == bot and authors.get(line.reply_to) == speaker:
            return True
    return False


def is_answered(question: Message, talk: Sequence[Message]) -> bool:
    """Whether anyone else has replied to the asker since.

    An answer with no reply link is left for the decider to see.
    """
    asker = question.sender.id
    authors = _authors(talk)
    later = talk[position(question, talk) + 1 :]
    return any(line.sender.id != asker and authors.get(line.reply_to) == asker for line in later)


def others_have_spoken(question: Message, talk: Sequence[Message]) -> bool:
    """Whether anyone but the asker has said anything since."""
    later = talk[position(question, talk) + 1 :]
    return any(line.sender.id != question.sender.id for line in later)


def position(message: Message, talk: Sequence[Message]) -> int:
    """The message's index in `talk`, which is in order of id."""
    return bisect_left(talk, message.id, key=attrgetter("id"))


def _authors(talk: Sequence[Message]) -> dict[int | None, int]:
    return {line.id: line.sender.id for line in talk}
