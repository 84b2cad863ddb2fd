"""Finds the text that a provider refuses, by halving, and hides only that."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tuppence.archive import chats, messages, pins, summaries
from tuppence.archive.conversations import Ending, Epoch, EpochEnded
from tuppence.archive.database import Database
from tuppence.bot.agent.confirming import Probe, is_always_refused, is_refused
from tuppence.context.lines import body, contain
from tuppence.context.names import plain_name
from tuppence.models.types import ChatModel, Failure
from tuppence.services.inbox import Inbox
from tuppence.services.models import GREETING, Models
from tuppence.services.privacy import forgetting

log = logging.getLogger(__name__)

REASON = "the provider refused it"
MOST_PROBES = 24  # after which no further search begins


class Suspect(NamedTuple):
    text: str
    author: int | None
    remove: Callable[[], object]
    messages: Sequence[int] = ()  # those that go with it


class FilterSearch:
    def __init__(
        self,
        db: Database,
        inbox: Inbox,
        models: Models,
        epoch: Epoch,
        model: ChatModel,
        refusal: Failure,
    ) -> None:
        self._db = db
        self._inbox = inbox
        self._models = models
        self._epoch = epoch
        self._model = model
        self._refusal = refusal
        self._refused: dict[str, bool] = {}  # by text
        self.hidden: set[int] = set()  # ids of messages

    async def run(self) -> bool:
        """Returns whether it hid anything.

        Raises `CapReached`, and `ModelError` if a harmless request fails too.
        """
        conversation = self._epoch.conversation
        suspects = _suspects(self._db, self._inbox, self._epoch)
        offences = Counter[int | None]()
        while suspects and await self._is_refused(suspects):
            if not offences:
                await self._models.probe(self._model, conversation)
            if len(self._refused) >= MOST_PROBES:  # There are too many to find one by one.
                culprits = [suspect for suspect in suspects if offences[suspect.author] > 1]
            else:
                text = await self._culprit_among(suspects)
                culprits = [suspect for suspect in suspects if suspect.text == text]
            if not culprits:
                break
            for culprit in culprits:
                culprit.remove()
                self.hidden.update(culprit.messages)
            log.warning("chat %s: hid %s texts that are refused", conversation.chat, len(culprits))
            offences[culprits[0].author] += 1
            suspects = [
                suspect
                for suspect in suspects
                if suspect not in culprits
                and not (suspect.messages and self.hidden.issuperset(suspect.messages))
            ]
        return bool(offences)

    async def _culprit_among(self, group: Sequence[Suspect]) -> str | None:
        """The text that is refused. Only a filter's refusal is surely about the words."""
        culprit = group[await self._halve(group, in_context=False)]
        if self._refusal is not Failure.FILTER:
            is_sure = await self._is_refused([culprit]) and await self._is_sure([culprit], [])
            return culprit.text if is_sure else None
        if await self._is_refused([culprit]):
            return culprit.text
        # A filter may object to two texts together. Any other refusal may be of their mere length.
        last = await self._halve(group, in_context=True)
        return group[last].text if await self._is_sure(group[: last + 1], group[:last]) else None

    async def _is_sure(self, refused: Sequence[Suspect], harmless: Sequence[Suspect]) -> bool:
        return await is_always_refused(self._probe(refused), self._probe(harmless), self._refusal)

    async def _halve(self, group: Sequence[Suspect], *, in_context: bool) -> int:
        """The position of the first suspect that is refused, alone or after those before it."""
        low = 0
        high = len(group)
        while high - low > 1:
            middle = (low + high) // 2
            if await self._is_refused(group[0 if in_context else low : middle]):
                high = middle
            else:
                low = middle
        return low

    async def _is_refused(self, group: Sequence[Suspect]) -> bool:
        text = _joined(group)
        if text not in self._refused:
            self._refused[text] = await is_refused(self._probe(group), self._refusal)
        return self._refused[text]

    def _probe(self, group: Sequence[Suspect]) -> Probe:
        async def send() -> None:
            self._check_still_visible(group)
            text = _joined(group) or GREETING
            await self._models.probe(self._model, self._epoch.conversation, text)

        return send

    def _check_still_visible(self, group: Sequence[Suspect]) -> None:
        ids = {id for suspect in group for id in suspect.messages} - self.hidden
        if not messages.all_visible(self._db, self._epoch.conversation.chat, ids):
            raise EpochEnded


def _joined(group: Sequence[Suspect]) -> str:
    return "\n".join(suspect.text for suspect in group)


def _suspects(db: Database, inbox: Inbox, epoch: Epoch) -> list[Suspect]:
    """The texts that the provider has not yet accepted in this epoch."""
    conversation = epoch.conversation
    chat = conversation.chat
    unaccepted = messages.get(db, chat, epoch.line_index.shown_after(epoch.meter.lines)).values()

    def hiding(ids: list[int]) -> Callable[[], object]:
        return partial(forgetting.hide_messages, db, chat, ids)

    def unpin(pin: int, member: int, words: str, *, is_lore: bool) -> None:
        with db.transaction():
            if pin in pins.saying(db, chat, member, words, is_lore=is_lore):
                forgetting.remove_pin(db, chat, pin)
                inbox.tell_unpinned(conversation, pin, member, words, is_lore=is_lore)

    suspects = []
    for sender in dict.fromkeys(message.sender for message in unaccepted):
        name = f"Name: {plain_name(sender.name)} {sender.username or ''}"
        theirs = [message.id for message in unaccepted if message.sender == sender]
        suspects.append(Suspect(name, sender.id, hiding(theirs), theirs))
        for pin, words in pins.of(db, chat, sender.id).items():
            remove = partial(unpin, pin, sender.id, words, is_lore=False)
            suspects.append(Suspect(contain(words), sender.id, remove))
    for entry in pins.lore(db, chat):
        suspects.append(Suspect(contain(entry.text), None, partial(unpin, *entry, is_lore=True)))
    if not epoch.meter.steps and (summary := summaries.get(db, conversation.place).text):
        drop = partial(forgetting.drop_summary, db, conversation.place, Ending.REFUSED)
        suspects.append(Suspect(contain(summary), None, drop))
    if not epoch.meter.steps and (title := chats.state(db, chat).title):
        clear = partial(chats.seen, db, chat, "", conversation.bot)  # until the next message
        suspects.append(Suspect(contain(title), None, clear))
    for message in unaccepted:
        ids = [message.id]
        suspects.append(Suspect(body(message), message.sender.id, hiding(ids), ids))
    return suspects
