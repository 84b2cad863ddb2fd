"""The ways out of a failed turn. Each changes something, gives up, or has the caller wait.

The class of a failure is only a guess from its wording, so the cause is found by trying. While a
tiny request is accepted and the real one is not, each new failure takes one more step:

1. A new epoch, which sheds pages, pictures and private text.
2. A search for a tool, a persona or a message that is refused by itself.
3. A smaller context, halved each time.
4. The askers and the owner are told, and the next question starts afresh.
"""

import logging
from collections import Counter

from tuppence.archive.conversations import Ending
from tuppence.archive.database import Database
from tuppence.archive.ledger import OUTAGES
from tuppence.archive.verdicts import AttentionReason
from tuppence.bot.agent import filter_search
from tuppence.bot.agent.filter_search import FilterSearch
from tuppence.bot.agent.prefix import Prefixes
from tuppence.bot.agent.prefix_search import PrefixSearch
from tuppence.bot.agent.shrinking import Shrinker
from tuppence.bot.agent.strikes import EndedTurn, Strikes
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.core.chat import MINUTE, ConversationId
from tuppence.models.types import Failure, ModelError
from tuppence.services.alerts import Alerts
from tuppence.services.caps import CapReached
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.services.privacy import forgetting

log = logging.getLogger(__name__)

MOST_STRIKES = 4  # of one kind, before what is owed is given up
LONGEST_SEARCH = 10 * MINUTE  # of pauses, for the cause of a failure that only one request meets
STRIKES_BEFORE_PROBING = 2
STRIKES_BEFORE_DOUBTING_A_LIMIT = 6  # A limit by the minute has ended by then.
MOST_NON_ANSWERS = 3  # in a row, before the owner is told

# How many steps have been taken when each of these comes next, while requests fail like an outage
SEARCH_WHAT_IS_NEW = 0
START_AFRESH = 1
SEARCH_EVERYTHING = 2  # In a new epoch nothing counts as accepted.

# What strikes are counted for, beside the classes of failure
OUR_FAULT = "a turn failed"
STEPS = "steps"
SEARCHED = "searched in vain"
SQUEEZED = "the request was too dear for the cap"


class Recovery:
    def __init__(
        self,
        db: Database,
        inbox: Inbox,
        models: Models,
        prefixes: Prefixes,
        catalog: ToolCatalog,
        alerts: Alerts,
        shrinker: Shrinker,
    ) -> None:
        self._db = db
        self._inbox = inbox
        self._models = models
        self._prefixes = prefixes
        self._catalog = catalog
        self._alerts = alerts
        self._shrinker = shrinker
        self._non_answers = Counter[str]()  # by account

    def from_cap(self, cap: CapReached, turn: EndedTurn) -> None:
        if self._models.fall_back(turn.model, cap):
            return
        if cap.has_room and turn.unanswered and self._shrinker.squeeze(turn):
            turn.strikes.counts[SQUEEZED] += 1
            forgetting.end_epoch(self._db, turn.epoch.conversation, Ending.CAP)
            return
        if cap.is_shared and turn.unanswered:
            self._alerts.tell_cap(cap, turn.epoch.conversation.chat)
        self._inbox.give_up_for_cap(turn.epoch.conversation, turn.unanswered, cap)
        self._shrinker.undo(turn)
        turn.strikes.clear()

    async def from_error(self, error: ModelError, turn: EndedTurn) -> None:
        """Raises `ModelError` for an outage, to be waited out."""
        turn.strikes.counts[error.kind] += 1
        try:
            if error.kind in OUTAGES:
                await self._from_outage(error, turn)
            else:
                await self._from_refusal(error, turn)
        except CapReached as cap:
            self.from_cap(cap, turn)
        except ModelError as outage:
            if outage.kind not in OUTAGES:  # It refuses even the tiny request.
                self._models.outages.report(turn.model, outage)
            if not self._models.fall_back(turn.model, outage):
                raise

    def after_whole_turn(self, turn: EndedTurn) -> None:
        """Gives up what the model left unanswered when asked again, and ends the strikes."""
        account = turn.model.account
        self._non_answers[account] = self._non_answers[account] + 1 if turn.unanswered else 0
        if turn.unanswered:
            self._inbox.give_up(turn.epoch.conversation, turn.unanswered, AttentionReason.FAILED)
        if self._non_answers[account] >= MOST_NON_ANSWERS:
            self._alerts.tell(f"no answers {account}", "alert-no-answers", model=turn.model.name)
        self._shrinker.after_success(turn)
        turn.strikes.clear()

    def from_fault(self, conversation: ConversationId, fault: Exception, strikes: Strikes) -> None:
        """Gets past a bug of ours: it tries again, then drops the epoch, then what is owed."""
        strikes.counts[OUR_FAULT] += 1
        if strikes.counts[OUR_FAULT] > 1:
            forgetting.end_epoch(self._db, conversation, Ending.REFUSED)
        if strikes.counts[OUR_FAULT] >= MOST_STRIKES:
            self._inbox.give_up_all(conversation, AttentionReason.FAILED)
            name = type(fault).__name__
            self._alerts.tell(f"fault {name}", "alert-fault", said=name)
            strikes.clear()

    async def _from_outage(self, error: ModelError, turn: EndedTurn) -> None:
        """Waits it out, unless a tiny request shows that the fault lies in this one."""
        counts = turn.strikes.counts
        is_limit = error.status == 429 or error.retry_after is not None
        patience = STRIKES_BEFORE_DOUBTING_A_LIMIT if is_limit else STRIKES_BEFORE_PROBING
        if counts[error.kind] < patience or not turn.unanswered:
            raise error
        await self._models.probe(turn.model, turn.epoch.conversation)
        step = counts[STEPS]
        is_searched = step in (SEARCH_WHAT_IS_NEW, SEARCH_EVERYTHING)
        if is_searched and await self._remove_what_is_refused(error, turn):
            return
        counts[STEPS] += 1
        if step == SEARCH_WHAT_IS_NEW:
            return  # The outage may just have ended, so the same request is worth another try.
        if step == START_AFRESH or self._shrinker.try_half(turn):
            self._end_epoch(error, turn)
            if not is_limit:
                return
        elif turn.strikes.waited >= LONGEST_SEARCH:
            self._give_up(error, turn)
            return
        raise error

    async def _from_refusal(self, error: ModelError, turn: EndedTurn) -> None:
        """Takes the next step at once, since no wait would help. Each ends the epoch."""
        counts = turn.strikes.counts
        kind = error.kind
        step = counts[STEPS]
        if kind is Failure.OVERFLOW and self._shrinker.shrink(turn, 1 / 2 if step else 3 / 4):
            counts[STEPS] += 1
            self._end_epoch(error, turn)
            return
        is_searched = kind is Failure.FILTER or (step > 0 and not counts[SEARCHED])
        if is_searched and await self._remove_what_is_refused(error, turn):
            return
        counts[SEARCHED] += is_searched
        counts[STEPS] += 1
        if kind is Failure.FILTER and step:
            self._drop_refused_question(turn)
        elif step and self._models.fall_back(turn.model, error):
            turn.strikes.clear()
        elif step and not self._shrinker.try_half(turn) and step + 1 >= MOST_STRIKES:
            self._give_up(error, turn)
        self._end_epoch(error, turn)

    def _drop_refused_question(self, turn: EndedTurn) -> None:
        """Finds and hides the question whose answer is refused, when no text is by itself."""
        asked = [reply.question for reply in turn.unanswered if reply.question is not None]
        if len(asked) > 1:
            turn.strikes.takes_one_question = True
            return
        self._give_up(None, turn)
        # Left in view, it would come up again.
        chat = turn.epoch.conversation.chat
        forgetting.hide_messages(self._db, chat, asked)

    async def _remove_what_is_refused(self, error: ModelError, turn: EndedTurn) -> bool:
        """Searches all that the provider has not yet accepted. Returns whether it found any."""
        epoch, model, unanswered, strikes = turn
        conversation = epoch.conversation
        search = FilterSearch(self._db, self._inbox, self._models, epoch, model, error.kind)
        if error.kind is not Failure.OVERFLOW and await search.run():
            # Their questions are gone, and they would otherwise never hear why.
            refused = [reply for reply in unanswered if reply.question in search.hidden]
            self._inbox.give_up(conversation, refused, AttentionReason.FAILED)
        elif epoch.meter.steps or not await self._mend_prefix(error, turn):
            return False
        forgetting.end_epoch(self._db, conversation, Ending.REFUSED)
        # New bad messages must not cost others their answer. Nor may a fickle filter get the
        # whole archive hidden.
        strikes.counts[filter_search.REASON] += epoch.cursor == strikes.searched_at
        strikes.searched_at = epoch.cursor
        if strikes.counts[filter_search.REASON] >= MOST_STRIKES:
            self._give_up(error, turn)
        return True

    async def _mend_prefix(self, error: ModelError, turn: EndedTurn) -> bool:
        epoch, model, _, _ = turn
        conversation = epoch.conversation
        assert epoch.head
        search = PrefixSearch(self._models, model, conversation, error.kind)
        refused = await search.run(epoch.head, self._prefixes.plain_system(conversation))
        if refused.is_hopeless:  # Then either all requests fail, or this model takes no tools.
            await self._models.probe(model, conversation)
        blanks = {"model": model.name, "said": error.said}
        if refused.tools:
            names = ", ".join(refused.tools)
            self._alerts.tell(f"tools {names}", "alert-tools-refused", tools=names, **blanks)
        for name in refused.tools:
            self._catalog.leave_out(name)
        if refused.persona:
            self._alerts.tell(f"persona {conversation.chat}", "alert-persona-refused", **blanks)
            self._prefixes.leave_out_persona(conversation)
        return bool(refused.tools or refused.persona)

    def _end_epoch(self, error: ModelError, turn: EndedTurn) -> None:
        reason = Ending.REFUSED
        forgetting.end_epoch(self._db, turn.epoch.conversation, reason)

    def _give_up(self, error: ModelError | None, turn: EndedTurn) -> None:
        """Tells the askers, and the owner too if there is an error that they could mend."""
        conversation = turn.epoch.conversation
        log.warning("chat %s: gave up %s answers", conversation.chat, len(turn.unanswered))
        self._inbox.give_up(conversation, turn.unanswered, AttentionReason.FAILED)
        if error:
            self._models.outages.report(turn.model, error)
        self._shrinker.undo(turn)
        turn.strikes.clear()
