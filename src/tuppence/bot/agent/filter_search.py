"""When a provider refuses a conversation: find the text that it refuses, by halving, and hide only that."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tuppence.archive import chats, conversations, hiding, messages, pins, summaries
from tuppence.archive.conversations import Epoch
from tuppence.archive.database import Database
from tuppence.context.lines import body, contain, plain_name
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

REASON = "the provider refused it"
MOST_PROBES = 24  # after which no further search begins


class Suspect(NamedTuple):
    text: str
    author: int | None
    remove: Callable[[], None]


class Search:
    def __init__(
        self, deployment: Deployment, epoch: Epoch, model: ChatModel, refusal: Failure
    ) -> None:
        self._deployment, self._db, self._model, self._refusal = (
            deployment,
            deployment.db,
            model,
            refusal,
        )
        self._epoch, self._seat = epoch, epoch.conversation
        self._refused: dict[str, bool] = {}

    async def remove_culprits(self) -> bool:
        """Whether there were culprits. Raises `CapReached`, and `ModelError` if a harmless request fails too."""
        suspects, offences = _suspects(self._db, self._epoch), Counter[int | None]()
        while suspects and await self._is_refused(suspects):
            if not offences:
                await self._deployment.door.probe(self._model, self._seat)
            if (
                len(self._refused) >= MOST_PROBES
            ):  # Someone has sent more of them than can be found one by one.
                culprits = [suspect for suspect in suspects if offences[suspect.author] > 1]
            else:
                text = await self._culprit_among(suspects)
                culprits = [suspect for suspect in suspects if suspect.text == text]
            if not culprits:
                break
            self._check_epoch()
            for culprit in culprits:
                culprit.remove()
            self._epoch = conversations.load(self._db, self._seat)
            log.warning(
                "chat %s: hid %s texts that the provider refuses", self._seat.chat, len(culprits)
            )
            offences[culprits[0].author] += 1
            suspects = [suspect for suspect in suspects if suspect not in culprits]
        return bool(offences)

    async def _culprit_among(self, group: Sequence[Suspect]) -> str | None:
        culprit = await self._halve(group, in_context=False)
        if await self._is_refused([culprit]):
            return culprit.text
        # A filter may object to two texts together. Any other refusal may be of their mere length.
        return (
            (await self._halve(group, in_context=True)).text
            if self._refusal is Failure.FILTER
            else None
        )

    async def _halve(self, group: Sequence[Suspect], *, in_context: bool) -> Suspect:
        low, high = 0, len(group)
        while high - low > 1:
            middle = (low + high) // 2
            refused = await self._is_refused(group[0 if in_context else low : middle])
            low, high = (low, middle) if refused else (middle, high)
        return group[low]

    async def _is_refused(self, group: Sequence[Suspect]) -> bool:
        text = "\n".join(suspect.text for suspect in group)
        if text not in self._refused:
            self._check_epoch()
            self._refused[text] = False
            try:
                await self._deployment.door.probe(self._model, self._seat, text)
            except ModelError as error:
                if error.kind is not self._refusal:
                    raise
                self._refused[text] = True
        return self._refused[text]

    def _check_epoch(self) -> None:
        conversations.check_current(self._db, self._seat, self._epoch.number)


def _suspects(db: Database, epoch: Epoch) -> list[Suspect]:
    """What the provider has not yet accepted in this epoch."""
    conversation = epoch.conversation
    unaccepted = messages.get(
        db, conversation.chat, epoch.line_index.shown_after(epoch.meter.lines)
    ).values()
    suspects = []
    for sender in dict.fromkeys(message.sender for message in unaccepted):
        hide_all = partial(
            hiding.hide,
            db,
            conversation.chat,
            [m.id for m in unaccepted if m.sender == sender],
            REASON,
        )
        suspects.append(
            Suspect(f"Name: {plain_name(sender.name)} {sender.username or ''}", sender.id, hide_all)
        )
        for pin, words in pins.of(db, conversation.chat, sender.id).items():
            suspects.append(
                Suspect(contain(words), sender.id, partial(pins.remove, db, conversation.chat, pin))
            )
    if not epoch.meter.steps and (summary := summaries.get(db, conversation.place)).text:
        forget = partial(summaries.put, db, conversation.place, summary._replace(text=""))
        suspects.append(Suspect(contain(summary.text), None, forget))
    if not epoch.meter.steps and (
        title := chats.state(db, conversation.chat).title
    ):  # The next message brings it back.
        suspects.append(
            Suspect(
                contain(title),
                None,
                partial(chats.seen, db, conversation.chat, "", conversation.bot),
            )
        )
    return suspects + [
        Suspect(body(m), m.sender.id, partial(hiding.hide, db, conversation.chat, [m.id], REASON))
        for m in unaccepted
    ]
