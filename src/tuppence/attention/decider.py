"""The second gate: a small model reads the last few lines. It never touches the conversation or its cache."""

import hashlib
from collections.abc import Sequence
from importlib import resources

from tuppence.archive.ledger import Charge, Purpose
from tuppence.budget.door import Paid, WorstCase
from tuppence.chat import Message, Seat, Sender
from tuppence.context.lines import YOU, body, plain_name, spaced
from tuppence.context.tokens import at_most, estimate
from tuppence.deployment import Deployment
from tuppence.models.types import Question

INSTRUCTIONS = resources.files(__package__).joinpath("decider.md").read_text("utf-8").strip()
EARLIER_LINES = 6
LINE_TOKENS = 60
STATE_TOKENS = 420  # With the instructions, a request stays under 1,000.
FRAMING = 200  # the most that a provider or the model's wrapper adds


def question(me: Sender, name: str, talk: Sequence[Message], first_new: int) -> Question:
    """`talk[first_new:]` is to be judged. When there is too much, the oldest lines go."""
    authors: dict[int | None, Sender] = {message.id: message.sender for message in talk}

    def called(sender: Sender) -> str:
        name = plain_name(sender.name)
        return YOU if sender.id == me.id else f"{name}#2" if name.casefold() == YOU else name

    def line(message: Message) -> str:
        link = f">{called(authors[message.reply_to])}" if message.reply_to in authors else ""
        return f"{called(message.sender)}{link}:{spaced(body(message, LINE_TOKENS))}"

    earlier, new = [line(m) for m in talk[:first_new][-EARLIER_LINES:]], [line(m) for m in talk[first_new:]]
    while estimate("\n".join(earlier + new)) > STATE_TOKENS:
        (earlier or new).pop(0)
    return Question(INSTRUCTIONS.format(name=name), "\n".join([*earlier, "-- new --", *new]))


async def ask(deployment: Deployment, seat: Seat, asked: Question) -> Paid[float]:
    roster = deployment.roster
    decider = roster.decider_by_chat.get(deployment.served[seat.chat].id, roster.decider)
    worst = WorstCase(at_most(asked.instructions + asked.state) + FRAMING, decider.max_output)
    return await deployment.door.pay(decider, Charge(Purpose.DECIDER, seat), worst, lambda: decider.decide(asked))


def dice(deployment: Deployment, message: Message, use: str) -> float:
    """In [0, 1), and the same for the same message. The key keeps members from foreseeing it."""
    key = deployment.secrets.get(deployment.settings.bots[0].token_env) or ""
    digest = hashlib.blake2b(f"{use} {message.chat} {message.id}".encode(), key=key.encode()[:64], digest_size=6)
    return int.from_bytes(digest.digest()) / 2**48
