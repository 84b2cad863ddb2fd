"""The way out when a provider's filter refuses a conversation: find the text that it refuses, and hide only that."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tuppence.archive import conversations, hiding, messages, pins, summaries
from tuppence.archive.conversations import Epoch
from tuppence.archive.ledger import Charge, Purpose
from tuppence.context.lines import body, contain, plain_name
from tuppence.deployment import Deployment
from tuppence.models.types import ChatModel, Failure, ModelError, Prompt, Request

log = logging.getLogger(__name__)

REASON = "the provider's filter refused it"
MOST_PROBES = 20
PROBE = "These are lines from a chat. Reply with the one word: ok"
PROBE_OUTPUT = 16


class Suspect(NamedTuple):
    text: str
    remove: Callable[[], None]


async def escape_filter(deployment: Deployment, epoch: Epoch, model: ChatModel) -> bool:
    """Whether it found a culprit. Either way a new epoch starts, which sheds pages, pictures and private text."""
    probes_left = MOST_PROBES

    async def is_refused(group: Sequence[Suspect]) -> bool:
        nonlocal probes_left
        probes_left -= 1
        request = Request(PROBE, (Prompt("\n".join(suspect.text for suspect in group)),), PROBE_OUTPUT)
        try:
            await deployment.door.ask(model, request, Charge(Purpose.RECOVERY, epoch.seat))
        except ModelError as error:
            if error.kind not in (Failure.FILTER, Failure.EMPTY):
                raise
            return error.kind is Failure.FILTER
        return False

    async def first_culprit(group: Sequence[Suspect]) -> int:
        """By halving a group that is known to be refused."""
        low, high = 0, len(group)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if await is_refused(group[low:middle]) else (middle, high)
        return low

    suspects, found = _suspects(deployment, epoch), False
    while suspects and probes_left > 0 and await is_refused(suspects):
        position, found = await first_culprit(suspects), True
        culprit, suspects = suspects[position], suspects[position + 1 :]
        culprit.remove()
        log.warning("chat %s: hid one text that the provider's filter refuses", epoch.seat.chat)
        for copy in [suspect for suspect in suspects if _words(suspect) == _words(culprit)]:
            copy.remove()
            suspects.remove(copy)
    conversations.end_epoch(deployment.db, epoch.seat, REASON)
    return found


def _suspects(deployment: Deployment, epoch: Epoch) -> list[Suspect]:
    """What the provider has not yet accepted in this epoch."""
    db, seat = deployment.db, epoch.seat
    unaccepted = messages.get(db, seat.chat, epoch.page.lines[epoch.meter.lines :]).values()
    suspects = [
        Suspect(f"{plain_name(m.sender.name)}: {body(m)}", partial(hiding.hide, db, seat.chat, [m.id], REASON))
        for m in unaccepted
    ]
    for member in dict.fromkeys(message.sender.id for message in unaccepted):
        for pin, words in pins.of(db, seat.chat, member).items():
            suspects.append(Suspect(f"Pinned: {contain(words)}", partial(pins.remove, db, seat.chat, pin)))
    if not epoch.meter.steps and (summary := summaries.get(db, seat.place)).text:
        forget = partial(summaries.put, db, seat.place, summary._replace(text=""))
        suspects.append(Suspect(f"Earlier: {contain(summary.text)}", forget))
    return suspects


def _words(suspect: Suspect) -> str:
    return suspect.text.partition(": ")[2]
