"""Finds the texts that a provider refuses, by halving, and keeps them from that one model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.memory import summaries
from tuppence.archive.talk import chats, messages, pins
from tuppence.archive.work import conversations, withheld
from tuppence.archive.work.conversations import Epoch
from tuppence.context.lines import MESSAGE_TOKENS, contain
from tuppence.context.screening import names_of, words_of
from tuppence.context.tokens import clip
from tuppence.core.chat import DAY, HOUR
from tuppence.core.log import log
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.services.models import Models

PROVEN_FOR = 30 * DAY  # Filters change.
GUESSED_FOR = HOUR
MOST_TEXTS = 8  # that one search proves
FLOOD = 3  # proven texts of one member, after which the rest of theirs are not tried one by one
# Whether each try holds the text. Only those may be refused. The order is uneven, so that neither
# chance nor a relay whose servers take turns can pass for a cause.
PROOF = (True, False, False, True, True, True, False, True, False)


class Suspect(NamedTuple):
    text: str
    author: int | None = None


@dataclass
class RefusalSearch:
    """One search. It raises `CapReached`, `EpochEnded`, or a `ModelError` of another class."""

    db: Database
    models: Models
    epoch: Epoch
    model: ChatModel
    refusal: Failure
    now: float
    found: list[Suspect] = field(default_factory=list)
    dollars: float = 0

    async def run(self) -> None:
        withheld.prune(self.db, self.now)
        proven = Counter[int | None]()
        while proven.total() < MOST_TEXTS and await self._is_refused(suspects := self._suspects()):
            culprit = await self._halve(suspects)
            for holds_it in PROOF:
                if await self._is_refused([culprit if holds_it else Suspect("hello")]) != holds_it:
                    return
            proven[culprit.author] += 1
            if culprit.author and proven[culprit.author] == FLOOD:
                for other in suspects:
                    if other.author == culprit.author:
                        self._withhold(other, GUESSED_FOR)
            self._withhold(culprit, PROVEN_FOR)

    def _withhold(self, suspect: Suspect, seconds: float) -> None:
        chat = self.epoch.conversation.chat
        log.warning("chat %s: a text is kept from %s, which refuses it", chat, self.model.name)
        withheld.add(self.db, chat, self.model.account, *suspect, self.now + seconds)
        self.found.append(suspect)

    async def _halve(self, suspects: Sequence[Suspect]) -> Suspect:
        while len(suspects) > 1:
            older, newer = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            # The newer half is the likelier, and a refused request is seldom billed.
            suspects = newer if await self._is_refused(newer) else older
        return suspects[0]

    async def _is_refused(self, suspects: Sequence[Suspect]) -> bool:
        if not suspects:
            return False
        conversations.check_current(self.db, self.epoch)  # Something may be hidden by now.
        text = "\n".join(contain(clip(suspect.text, MESSAGE_TOKENS)) for suspect in suspects)
        charge = Charge(CallPurpose.RECOVERY, self.epoch.conversation)
        try:
            self.dollars += await self.models.probe(self.model, charge, text)
        except ModelError as error:
            if error.kind is not self.refusal:
                raise
            return True
        return False

    def _suspects(self) -> list[Suspect]:
        """The texts that the provider has not yet accepted in this epoch."""
        epoch = self.epoch
        chat = epoch.conversation.chat
        said = messages.get(self.db, chat, epoch.line_index.shown_after(epoch.meter.lines)).values()
        suspects = [Suspect(entry.text, entry.admin) for entry in pins.lore(self.db, chat)]
        for member in {message.sender.id for message in said}:
            suspects += [Suspect(text, member) for text in pins.of(self.db, chat, member).values()]
        suspects.append(Suspect(epoch.line_index.topic_name))
        if not epoch.meter.steps:
            suspects.append(Suspect(chats.state(self.db, chat).title))
        summary = summaries.get(self.db, epoch.conversation.place)
        suspects += map(Suspect, summary.sentences(epoch.line_index.oldest))
        suspects += [Suspect(names_of(message.sender), message.sender.id) for message in said]
        suspects += [Suspect(words_of(message), message.sender.id) for message in said]
        known = withheld.filter_of(self.db, chat, self.model.account, self.now)
        return [one for one in dict.fromkeys(suspects) if one.text and not known.refuses(one.text)]
