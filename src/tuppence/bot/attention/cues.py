"""Free rules that tell which messages are worth a judgement, and which of those cannot wait.

None of them knows a word of any language, so that no language waits longer than another.
"""

from bisect import bisect_left
from collections.abc import Sequence
from enum import IntEnum, auto
from operator import attrgetter

from tuppence.archive.work.verdicts import AttentionReason
from tuppence.bot.attention.score import is_question
from tuppence.config.score_weights import PASS_MARK
from tuppence.context.tokens import at_most
from tuppence.core.chat import HOUR, MINUTE, Message
from tuppence.core.messenger import IncomingMessage

FOLLOW_UP_WITHIN = 3 * MINUTE  # of the bot's answer
COME_BACK_WITHIN = 3 * HOUR
AWAY = 20 * MINUTE  # of a member's silence, after which their next words begin something new
# Bytes measure how much is said in any script.
FEWEST_BYTES = 8  # Less is a grunt, such as "ok", "haha" or "好的".
SENTENCE_BYTES = 20
STORY_BYTES = 100
LAST_SIGNS = 3  # A space and an emoji may follow a question mark.
# The score of a message to another member, above which the bot is part of that conversation.
ASIDE_MARK = 0.05


class Cue(IntEnum):
    """What kind of message it is. Of several that are judged together, the highest is answered."""

    REMARK = auto()
    OPENING = auto()  # It begins something new, and may well be a question without its mark.
    QUESTION = auto()  # to the room
    FOLLOW_UP = auto()  # from someone whom the bot has answered
    HELP = auto()  # whatever is said to the room at a help desk

    @property
    def is_for_the_bot(self) -> bool:
        return self >= Cue.FOLLOW_UP


def cue_of(
    incoming: IncomingMessage,
    earlier: Sequence[Message],
    waiting: Sequence[Message],
    answer: Message | None,
    *,
    is_desk: bool,
) -> Cue:
    """`answer` is the bot's last to this speaker. The messages `waiting` are not judged yet."""
    message = incoming.message
    if _is_aside(incoming):
        return Cue.REMARK
    if is_desk:
        return Cue.HELP
    asks = not message.forwarded_from and is_question(incoming.prose)
    own = [line for line in earlier if line.sender.id == message.sender.id and line not in waiting]
    was_away = not own or message.date - own[-1].date >= AWAY
    if answer and (age := message.date - answer.date) < COME_BACK_WITHIN:
        is_next = not own or own[-1].id < answer.id
        # An answer that ends with a question, such as "Sure, when?", may get "let me see" first.
        is_asking = asks or is_question(answer.text[-LAST_SIGNS:])
        if is_next or was_away or (is_asking and age <= FOLLOW_UP_WITHIN):
            return Cue.FOLLOW_UP
    if asks:
        return Cue.QUESTION
    silence = message.date - earlier[-1].date if earlier else HOUR
    is_opening = silence >= HOUR or (was_away and at_most(message.text) >= SENTENCE_BYTES)
    return Cue.OPENING if is_opening else Cue.REMARK


def reason_to_skip(incoming: IncomingMessage, cue: Cue, score: float) -> AttentionReason | None:
    """Why a message is worth no call. The decider may still read it beside one that is."""
    size = at_most(incoming.message.text)
    if cue is Cue.FOLLOW_UP:
        return None
    if cue is Cue.REMARK and score < PASS_MARK and size < STORY_BYTES:
        return AttentionReason.LOW_SCORE
    if _is_aside(incoming) and score < ASIDE_MARK:
        return AttentionReason.ASIDE
    has_words = any(map(str.isalnum, incoming.message.text))
    if size < FEWEST_BYTES and not (has_words and cue >= Cue.QUESTION):
        return AttentionReason.TOO_SHORT
    return None


def is_answered(question: Message, talk: Sequence[Message]) -> bool:
    """Whether anyone else has replied to the asker since.

    An answer with no reply link is left for the decider to see.
    """
    asker = question.sender.id
    authors: dict[int | None, int] = {line.id: line.sender.id for line in talk}
    later = talk[position(question, talk) + 1 :]
    return any(line.sender.id != asker and authors.get(line.reply_to) == asker for line in later)


def others_have_spoken(question: Message, talk: Sequence[Message]) -> bool:
    later = talk[position(question, talk) + 1 :]
    return any(line.sender.id != question.sender.id for line in later)


def position(message: Message, talk: Sequence[Message]) -> int:
    """The message's index in `talk`, which is in order of id."""
    return bisect_left(talk, message.id, key=attrgetter("id"))


def newer_than(message: Message, talk: Sequence[Message]) -> int:
    """How many messages of `talk` came after this one."""
    return len(talk) - position(message, talk) - 1


def _is_aside(incoming: IncomingMessage) -> bool:
    """Whether it is meant for another member. A reply to a channel's post is for the room."""
    parent = incoming.parent
    speaker = incoming.message.sender
    is_reply = parent and parent.sender.id != speaker.id and parent.sender.kind != "chat"
    return bool(is_reply or incoming.mentions)
