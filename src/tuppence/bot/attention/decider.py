"""The third gate: a model reads the last few lines, in a request of its own."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.attention.cues import position
from tuppence.config.files import Config
from tuppence.context.lines import GAP, body, spaced
from tuppence.context.names import YOU, plain_name
from tuppence.context.prompts import WELCOME
from tuppence.context.screening import Filter
from tuppence.context.tokens import at_most, estimate
from tuppence.core.chat import DAY, HOUR, MINUTE, Clock, ConversationId, Message, Sender
from tuppence.core.texts import packaged_text
from tuppence.models.types import Decider, Question
from tuppence.services.bots import Bot, Bots
from tuppence.services.budget import WorstCase
from tuppence.services.models import Models, Paid

RULES, DESK_RULES, EXAMPLES = (
    packaged_text(__package__, f"{name}.md")
    for name in ("decider", "decider_at_a_desk", "decider_examples")
)
NEW = "-- new --"
FEWEST_EARLIER_LINES = 2
MOST_EARLIER_LINES = 12
STATE_TOKENS = 90  # Earlier lines fill the state up to this.
# Where short requests are cached, the last block is always read afresh. So one more line is free.
CACHED_STATE_TOKENS = 120
# Sizes are in bytes: odd text takes a token for each, six times what an estimate would say.
STATE_BYTES = 1400
ANSWER_BYTES = 600
TARGET_BYTES = 280
LINE_BYTES = 110
NAME_BYTES = 18
FRAMING = 200  # the most tokens that a provider or the model's wrapper adds


class Case(NamedTuple):
    talk: Sequence[Message]
    first_new: Message
    target: Message  # what the bot would answer
    answers: Sequence[Message] = ()  # the bot's last words to those who may be speaking to it
    is_overdue: bool = False
    is_desk: bool = False


@dataclass(frozen=True)
class Judge:
    config: Config
    bots: Bots
    models: Models
    clock: Clock

    async def weigh(self, bot: Bot, case: Case, payer: int | None) -> tuple[float, float]:
        """The probability that the bot should speak, and the dollars spent on finding it.

        Raises `CapReached` or `ModelError`.
        """
        if self.config.settings.attention.judge == "dice":
            return self.dice(case.target, "overdue" if case.is_overdue else "speak"), 0
        conversation = ConversationId(bot.id, *case.target.place)
        decider = self.models.decider(conversation.chat)
        # Examples help a small model. To a paid main model they would be most of the request.
        is_free = not decider.price(self.clock()).input
        with_examples = is_free or self.config.settings.models.decider is not None
        refused = self.bots.reader(conversation, decider).filter
        room = STATE_TOKENS if decider.min_cached else CACHED_STATE_TOKENS
        asked = question(
            bot.id, bot.settings.name, case, refused, room, with_examples=with_examples
        )
        charge = Charge(CallPurpose.DECIDER, conversation, {payer: 1} if payer else {})
        paid = await ask_decider(self.models, decider, asked, charge)
        return paid.value, paid.dollars

    def dice(self, message: Message, use: str) -> float:
        """A number in [0, 1), always the same for a message. Members cannot foresee it."""
        key = self.config.secrets.get(self.config.settings.bots[0].token_env) or ""
        seed = f"{use} {message.chat} {message.id}".encode()
        digest = hashlib.blake2b(seed, key=key.encode()[:64], digest_size=6)
        return int.from_bytes(digest.digest()) / 2**48


async def ask_decider(
    models: Models, decider: Decider, asked: Question, charge: Charge
) -> Paid[float]:
    """Makes the paid call. Raises `CapReached` or `ModelError`."""
    prompt = at_most(asked.instructions + asked.state) + FRAMING
    return await models.pay(
        decider,
        charge,
        lambda: WorstCase(prompt, decider.max_output),
        lambda: decider.decide(asked),
    )


def question(
    me: int,
    name: str,
    case: Case,
    refused: Filter,
    room: int = STATE_TOKENS,
    *,
    with_examples: bool = False,
) -> Question:
    """What the decider is asked. With too much to show the oldest go, but never the target."""
    first = position(case.first_new, case.talk)
    senders = {message.id: message.sender for message in case.talk}
    speakers = {message.sender for message in case.talk[first:]}

    def line(message: Message) -> str:
        size = TARGET_BYTES if message == case.target else LINE_BYTES
        parent = senders.get(message.reply_to or 0)
        if message.sender.id == me and (parent in speakers or message in case.answers):
            size, parent = ANSWER_BYTES, parent or case.target.sender
        message = refused.message(message)
        link = "" if message.reply_to is None else f">{_called(parent, me, refused)}"
        words = _cut(" ".join(body(message).split()), size)
        return f"{_called(message.sender, me, refused)}{link}:{spaced(words)}"

    lines = {message: line(message) for message in (*case.answers, *case.talk[first:])}
    for shown, message in enumerate(reversed(case.talk[:first][-MOST_EARLIER_LINES:])):
        if shown >= FEWEST_EARLIER_LINES and estimate("\n".join(lines.values())) >= room:
            break
        lines[message] = line(message)
    while at_most(state := "\n".join(_state(lines, case))) > STATE_BYTES:
        spare = lines.keys() - {case.target}
        del lines[min(spare, key=lambda message: (message in case.answers, message.id))]
    rules = DESK_RULES if case.is_desk else f"{RULES}\n\n{EXAMPLES}" if with_examples else RULES
    return Question(rules.format(name=_cut(name, NAME_BYTES), welcome=WELCOME), state)


def _state(lines: Mapping[Message, str], case: Case) -> Iterator[str]:
    above = None
    for message in sorted(lines, key=lambda message: message.id):
        if above and message.date - above.date >= GAP:
            yield _later(message.date - above.date)
        if message.id >= case.first_new.id and not (above and above.id >= case.first_new.id):
            yield NEW
        yield lines[message]
        above = message
    if case.is_overdue:
        yield _later(3 * MINUTE)


def _later(seconds: int) -> str:
    unit, name = (
        (DAY, "days")
        if seconds >= 2 * DAY
        else (HOUR, "hours")
        if seconds >= 2 * HOUR
        else (MINUTE, "minutes")
    )
    return f"-- {seconds // unit} {name} later --"


def _called(sender: Sender | None, me: int, refused: Filter) -> str:
    if sender and sender.id == me:
        return YOU
    sender = refused.sender(sender) if sender else Sender(0, "someone")
    name = _cut(plain_name(sender.name), NAME_BYTES)
    if sender.kind == "bot":
        return f"{name} (a bot)"
    return f"{name}#2" if name.casefold() == YOU else name


def _cut(text: str, size: int) -> str:
    """Shortens a text to `size` bytes by dropping its middle.

    A long text shows its subject at the start, and often its question at the end.
    """
    raw = text.encode(errors="replace")
    if len(raw) <= size:
        return text
    half = (size - len("…".encode())) // 2
    return "…".join(end.decode(errors="ignore") for end in (raw[:half], raw[-half:]))
