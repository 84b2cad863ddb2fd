"""The ladder out of a failed turn.

An error's wording is only a hint, so every failure climbs the same rungs, the least costly first.
Nothing is climbed while the provider refuses even a tiny request: that is waited out. What is done
on a guess ends with the epoch, and such an epoch lasts an hour at most.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.ledger import OUTAGES, CallPurpose, Charge
from tuppence.archive.work import endings, withheld
from tuppence.archive.work.conversations import Ending, Epoch
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.bot.agent.refusals import GUESSED_FOR, RefusalSearch
from tuppence.context.screening import words_of
from tuppence.context.window import Cut
from tuppence.core.chat import MINUTE, Clock, ConversationId, Message
from tuppence.models.types import ChatModel, Failure, ModelError
from tuppence.services.alerts import Alerts
from tuppence.services.caps import CapReached
from tuppence.services.inbox import Inbox, PendingReply
from tuppence.services.models import Models
from tuppence.services.privacy.disruptions import Disruptions

FIRST_PAUSE = 2  # seconds
LONGEST_PAUSE = MINUTE
OUTAGE_PATIENCE = MINUTE  # before the request itself is doubted. Rate limits end by then.
REFUSAL_PATIENCE = 5  # seconds of refusing everything, before the owner is told
LEAST_CEILING = 3000  # tokens
MOST_SEARCHES = 3  # that find something, before the ladder goes on
MOST_FAULTS = 3
MOST_NON_ANSWERS = 3  # in a row, before the owner is told


@dataclass
class Ladder:
    """How far a conversation has climbed since its last whole turn."""

    error: ModelError | None = None  # the last
    rung: int = 0
    waited: float = 0
    searches: int = 0
    faults: int = 0
    cut: Cut = Cut()  # noqa: RUF009
    takes_one_question: bool = False

    def clear(self) -> None:
        vars(self).update(vars(Ladder()))

    def next_pause(self, asked_for: float | None = None) -> float:
        """Each is as long as all before it, unless the provider has asked for more."""
        pause = max(min(self.waited + FIRST_PAUSE, LONGEST_PAUSE), min(asked_for or 0, 5 * MINUTE))
        self.waited += pause
        return pause


class EndedTurn(NamedTuple):
    """A turn that is over, well or badly."""

    epoch: Epoch
    model: ChatModel
    unanswered: Sequence[PendingReply]
    questions: dict[int, Message]
    ladder: Ladder


@dataclass(frozen=True)
class Recovery:
    db: Database
    inbox: Inbox
    models: Models
    alerts: Alerts
    disruptions: Disruptions
    clock: Clock
    _non_answers: Counter[str] = field(default_factory=Counter)  # by account

    async def check_provider(self, conversation: ConversationId, ladder: Ladder) -> None:
        """After a failure, risks a tiny request before the real one. Raises if that fails too."""
        if not ladder.error:
            return
        model = self.models.talker(conversation.chat, conversation.bot)
        began = self.clock()
        try:
            await self.models.probe(model, Charge(CallPurpose.RECOVERY, conversation))
        except CapReached:
            pass  # The real request meets the same cap, and the askers are told there.
        except ModelError as error:
            ladder.rung = 0  # So the fault did not lie in the request.
            if ladder.cut != Cut():
                ladder.cut = Cut()
                endings.end_epoch(self.db, conversation, Ending.REFUSED)
            self.models.note_failure(model, Charge(CallPurpose.REPLY, conversation), error, began)
            if error.kind not in OUTAGES and ladder.waited > REFUSAL_PATIENCE:
                self.models.tell_owners(model, error)
            if not self.models.fall_back(model, error):
                raise
            ladder.clear()

    async def from_error(self, error: ModelError, turn: EndedTurn) -> None:
        """Takes the next step. Raises a `ModelError` if a wait should follow."""
        ladder = turn.ladder
        ladder.error = error
        is_outage = error.kind in OUTAGES
        if is_outage and await self._use_fallback(error, turn):
            return
        if is_outage and (error.retry_after or ladder.waited < OUTAGE_PATIENCE):
            raise error
        remedies = (
            self._try_again,
            self._withhold_refused,  # among the new lines
            self._use_fallback,
            self._start_afresh,
            self._withhold_refused,  # among all lines, since a new epoch has none accepted
            self._take_one_question,
            *[self._halve] * 3,
        )
        for remedy in remedies[ladder.rung :]:
            ladder.rung += 1
            if await remedy(error, turn):
                break
        else:
            self._give_up(error, turn)
        if is_outage:
            raise error

    def from_cap(self, cap: CapReached, turn: EndedTurn) -> None:
        conversation = turn.epoch.conversation
        if self.models.fall_back(turn.model, cap):
            return
        if cap.has_room and turn.unanswered and self._lower_ceiling(turn, Ending.CAP):
            return
        if cap.is_shared and turn.unanswered:
            self.alerts.tell_cap(cap, conversation.chat)
        self.inbox.give_up_for_cap(conversation, turn.unanswered, cap)
        if turn.ladder.cut.ceiling:  # It was made smaller in vain.
            endings.end_epoch(self.db, conversation, Ending.CAP)
        turn.ladder.clear()

    def from_fault(self, conversation: ConversationId, fault: Exception, ladder: Ladder) -> None:
        """Gets past a bug of ours: it tries again, then drops the epoch, then what is owed."""
        ladder.faults += 1
        if ladder.faults >= MOST_FAULTS:
            name = type(fault).__name__
            self.alerts.tell(f"fault {name}", "alert-fault", said=name)
            self.inbox.give_up_all(conversation)
            ladder.clear()
        elif ladder.faults > 1:
            endings.end_epoch(self.db, conversation, Ending.REFUSED)

    def after_whole_turn(self, turn: EndedTurn) -> None:
        """Gives up what the model left unanswered when asked again, and leaves the ladder."""
        epoch, model, unanswered, _, ladder = turn
        account = model.account
        self.inbox.give_up(epoch.conversation, unanswered, AttentionReason.FAILED)
        self._non_answers[account] = self._non_answers[account] + 1 if unanswered else 0
        if self._non_answers[account] >= MOST_NON_ANSWERS:
            self.alerts.tell(f"no answers {account}", "alert-no-answers", model=model.name)
        if ladder.error and epoch.meter.cut_until:
            self.models.tell_owners(model, ladder.error, "smaller")
        ladder.clear()

    # The rungs. Each returns whether it has made another try worth while.

    async def _try_again(self, error: ModelError, turn: EndedTurn) -> bool:
        return True

    async def _use_fallback(self, error: ModelError, turn: EndedTurn) -> bool:
        if has_moved := self.models.fall_back(turn.model, error):
            turn.ladder.clear()
        return has_moved

    async def _withhold_refused(self, error: ModelError, turn: EndedTurn) -> bool:
        if error.kind is Failure.OVERFLOW:
            return False
        epoch, model, *_ = turn
        search = RefusalSearch(self.db, self.models, epoch, model, error.kind, self.clock())
        try:
            await search.run()
        finally:  # What it found counts, even if a cap or an outage then stopped it.
            if search.found:
                self._settle_refused(search, turn)
        return bool(search.found)

    def _settle_refused(self, search: RefusalSearch, turn: EndedTurn) -> None:
        """Gives up the questions that are refused themselves, and charges the texts' authors."""
        epoch, _, unanswered, questions, ladder = turn
        texts = {suspect.text for suspect in search.found}
        lost = {id for id, question in questions.items() if words_of(question) in texts}
        refused = [reply for reply in unanswered if reply.question in lost]
        self.inbox.give_up(epoch.conversation, refused, AttentionReason.FAILED)
        authors = {suspect.author for suspect in search.found if suspect.author}
        for author in authors:
            share = search.dollars / len(authors)
            self.disruptions.charge_for_refusal(author, epoch.conversation, share)
        if not authors:
            endings.end_epoch(self.db, epoch.conversation, Ending.REFUSED)
        ladder.searches += 1
        if ladder.searches < MOST_SEARCHES:
            ladder.rung -= 1  # More may have come meanwhile, so this rung is tried again.

    async def _start_afresh(self, error: ModelError, turn: EndedTurn) -> bool:
        """A new epoch has no pages, pictures or private text, and this one no outside tools."""
        turn.ladder.cut = turn.ladder.cut._replace(lacks_outside_tools=True)
        endings.end_epoch(self.db, turn.epoch.conversation, Ending.REFUSED)
        return True

    async def _take_one_question(self, error: ModelError, turn: EndedTurn) -> bool:
        """A filter may stop one member's answer. That must not cost the others theirs."""
        turn.ladder.takes_one_question = error.kind is Failure.FILTER and len(turn.unanswered) > 1
        return turn.ladder.takes_one_question and await self._start_afresh(error, turn)

    async def _halve(self, error: ModelError, turn: EndedTurn) -> bool:
        return self._lower_ceiling(turn, Ending.REFUSED)

    def _lower_ceiling(self, turn: EndedTurn, ending: Ending) -> bool:
        epoch, model, _, _, ladder = turn
        size = min(epoch.meter.size(epoch.steps), ladder.cut.ceiling or model.window)
        if ladder.cut.ceiling == LEAST_CEILING:
            return False
        ladder.cut = ladder.cut._replace(ceiling=max(size // 2, LEAST_CEILING))
        endings.end_epoch(self.db, epoch.conversation, ending)
        return True

    def _give_up(self, error: ModelError, turn: EndedTurn) -> None:
        """Tells the askers and the owners. The next question starts afresh, with all its memory."""
        epoch, model, unanswered, questions, ladder = turn
        if error.kind is Failure.FILTER:  # Left in view, its answer would be refused again.
            until = self.clock() + GUESSED_FOR
            for reply in unanswered:
                if asked := questions.get(reply.question or 0):
                    withheld.add(
                        self.db, asked.chat, model.account, words_of(asked), reply.member, until
                    )
        self.inbox.give_up(epoch.conversation, unanswered, AttentionReason.FAILED)
        self.models.tell_owners(model, error)
        endings.end_epoch(self.db, epoch.conversation, Ending.REFUSED)
        ladder.clear()
