"""The third gate: a small model reads the last few lines, in a request of its own."""

import hashlib
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.attention.cues import position
from tuppence.config.files import Config
from tuppence.context.lines import YOU, body, plain_name, spaced
from tuppence.context.tokens import at_most
from tuppence.core.chat import ConversationId, Message, Sender
from tuppence.models.types import Question
from tuppence.services.bots import Bot
from tuppence.services.budget import WorstCase
from tuppence.services.models import Models

INSTRUCTIONS = resources.files(__package__).joinpath("decider.md").read_text("utf-8").strip()
NEW = "-- new --"
OVERDUE = "-- three minutes later --"
EARLIER_LINES = 6
# Sizes are in bytes: odd text takes a token for each, six times what an estimate would say.
STATE_BYTES = 540  # With the instructions, a request stays under 1,000 tokens.
TARGET_BYTES = 280
LINE_BYTES = 110
NAME_BYTES = 18
FRAMING = 200  # the most tokens that a provider or the model's wrapper adds


class Case(NamedTuple):
    talk: Sequence[Message]
    first_new: Message
    target: Message  # what the bot would answer
    overdue: bool


class Judge:
    def __init__(self, config: Config, models: Models) -> None:
        self._config = config
        self._models = models

    async def weigh(self, bot: Bot, case: Case) -> tuple[float, float]:
        """The probability that the bot should speak, and the dollars spent on finding it.

        Raises `CapReached` or `ModelError`.
        """
        if self._config.settings.attention.judge == "dice":
            return self.dice(case.target, "overdue" if case.overdue else "speak"), 0
        asked = question(bot.id, bot.settings.name, case)
        decider = self._models.decider(case.target.chat)
        charge = Charge(CallPurpose.DECIDER, ConversationId(bot.id, *case.target.place))
        prompt = at_most(asked.instructions + asked.state) + FRAMING
        paid = await self._models.pay(
            decider,
            charge,
            lambda: WorstCase(prompt, decider.max_output),
            lambda: decider.decide(asked),
        )
        return paid.value, paid.dollars

    def dice(self, message: Message, use: str) -> float:
        """A number in [0, 1), always the same for a message. Members cannot foresee it."""
        key = self._config.secrets.get(self._config.settings.bots[0].token_env) or ""
        seed = f"{use} {message.chat} {message.id}".encode()
        digest = hashlib.blake2b(seed, key=key.encode()[:64], digest_size=6)
        return int.from_bytes(digest.digest()) / 2**48


def question(me: int, name: str, case: Case) -> Question:
    """What the decider is asked. With too much to show, the oldest lines go, never the target."""
    authors = {message.id: message.sender for message in case.talk}

    def line(message: Message) -> str:
        link = ""
        if message.reply_to is not None:
            parent = authors.get(message.reply_to)
            link = f">{_called(parent, me) if parent else 'someone'}"
        size = TARGET_BYTES if message is case.target else LINE_BYTES
        words = _cut(" ".join(body(message).split()), size)
        return f"{_called(message.sender, me)}{link}:{spaced(words)}"

    def state() -> str:
        earlier = [text for message, text in lines.items() if message < case.first_new.id]
        new = [text for message, text in lines.items() if message >= case.first_new.id]
        return "\n".join([*earlier, NEW, *new, *([OVERDUE] if case.overdue else [])])

    start = max(position(case.first_new, case.talk) - EARLIER_LINES, 0)
    lines = {message.id: line(message) for message in case.talk[start:]}
    while at_most(state()) > STATE_BYTES:
        del lines[min(lines.keys() - {case.target.id})]
    return Question(INSTRUCTIONS.format(name=_cut(name, NAME_BYTES)), state())


def _called(sender: Sender, me: int) -> str:
    if sender.id == me:
        return YOU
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
