"""The third gate: a model reads the last few lines, in a request of its own."""

import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import NamedTuple

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.attention.cues import position
from tuppence.config.files import Config
from tuppence.context.lines import body, spaced
from tuppence.context.names import YOU, plain_name
from tuppence.context.tokens import at_most, estimate
from tuppence.core.chat import Clock, ConversationId, Message, Sender
from tuppence.models.types import Decider, Question
from tuppence.services.bots import Bot
from tuppence.services.budget import WorstCase
from tuppence.services.models import Models, Paid

RULES = resources.files(__package__).joinpath("decider.md").read_text("utf-8").strip()
EXAMPLES = resources.files(__package__).joinpath("decider_examples.md").read_text("utf-8").strip()
NEW = "-- new --"
OVERDUE = "-- three minutes later --"
FEWEST_EARLIER_LINES = 2
MOST_EARLIER_LINES = 12
# Earlier lines fill the state up to this. A shorter one would save nothing where the cache works
# in blocks: a request's last block is always read afresh.
STATE_TOKENS = 120
# Sizes are in bytes: odd text takes a token for each, six times what an estimate would say.
# With the instructions, a request stays under 1,000 tokens.
STATE_BYTES = 800
STATE_BYTES_WITH_EXAMPLES = 540
TARGET_BYTES = 280
LINE_BYTES = (110, 70, 40)  # the first with which all lines fit
NAME_BYTES = 18
FRAMING = 200  # the most tokens that a provider or the model's wrapper adds


class Case(NamedTuple):
    talk: Sequence[Message]
    first_new: Message
    target: Message  # what the bot would answer
    overdue: bool


class Judge:
    def __init__(self, config: Config, models: Models, clock: Clock) -> None:
        self._config = config
        self._models = models
        self._clock = clock

    async def weigh(self, bot: Bot, case: Case) -> tuple[float, float]:
        """The probability that the bot should speak, and the dollars spent on finding it.

        Raises `CapReached` or `ModelError`.
        """
        if self._config.settings.attention.judge == "dice":
            return self.dice(case.target, "overdue" if case.overdue else "speak"), 0
        decider = self._models.decider(case.target.chat)
        # Examples help a small model. To a paid main model they would be most of the request.
        is_free = not decider.price(self._clock()).input
        with_examples = is_free or self._config.settings.models.decider is not None
        asked = question(bot.id, bot.settings.name, case, with_examples=with_examples)
        charge = Charge(CallPurpose.DECIDER, ConversationId(bot.id, *case.target.place))
        paid = await ask_decider(self._models, decider, asked, charge)
        return paid.value, paid.dollars

    def dice(self, message: Message, use: str) -> float:
        """A number in [0, 1), always the same for a message. Members cannot foresee it."""
        key = self._config.secrets.get(self._config.settings.bots[0].token_env) or ""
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


def question(me: int, name: str, case: Case, *, with_examples: bool = False) -> Question:
    """What the decider is asked.

    With too much to show, lines are shortened. Then the oldest go, but never the target.
    """
    room = STATE_BYTES_WITH_EXAMPLES if with_examples else STATE_BYTES
    first = position(case.first_new, case.talk)
    for line_bytes in LINE_BYTES:
        lines = {message.id: _line(message, case, me, line_bytes) for message in case.talk[first:]}
        if at_most(_state(lines, case)) <= room:
            break
    for shown, message in enumerate(reversed(case.talk[:first][-MOST_EARLIER_LINES:])):
        if shown >= FEWEST_EARLIER_LINES and estimate(_state(lines, case)) >= STATE_TOKENS:
            break
        lines[message.id] = _line(message, case, me, line_bytes)
    while at_most(_state(lines, case)) > room:
        del lines[min(lines.keys() - {case.target.id})]
    instructions = f"{RULES}\n\n{EXAMPLES}" if with_examples else RULES
    return Question(instructions.format(name=_cut(name, NAME_BYTES)), _state(lines, case))


def _state(lines: Mapping[int, str], case: Case) -> str:
    earlier = [lines[id] for id in sorted(lines) if id < case.first_new.id]
    new = [lines[id] for id in sorted(lines) if id >= case.first_new.id]
    return "\n".join([*earlier, NEW, *new, *([OVERDUE] if case.overdue else [])])


def _line(message: Message, case: Case, me: int, size: int) -> str:
    link = ""
    if message.reply_to is not None:
        parent = next((one for one in case.talk if one.id == message.reply_to), None)
        link = f">{_called(parent.sender, me) if parent else 'someone'}"
    size = TARGET_BYTES if message.id == case.target.id else size
    words = _cut(" ".join(body(message).split()), size)
    return f"{_called(message.sender, me)}{link}:{spaced(words)}"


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
