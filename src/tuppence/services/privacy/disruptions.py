"""Makes a member answer for what their command or edit has discarded.

Hiding and erasing are never refused, so they cannot be limited like questions. Instead the member
pays for making again what was lost, and one who keeps doing it is hidden for a while: then nothing
of theirs is in any context, and their next command has nothing to discard.
"""

from cachetools import TTLCache

from tuppence.archive import ledger, messages, tasks
from tuppence.archive.database import Database
from tuppence.context.window import SUMMARY_TOKENS
from tuppence.core.chat import MINUTE, Clock, Message, Place
from tuppence.services.caps import Caps
from tuppence.services.models import Models
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.eraser import Eraser
from tuppence.services.privacy.forgetting import EndedEpoch, Loss

HIDDEN_FOR = 10 * MINUTE  # and for as long a first loss is remembered
SLOW_TO_HIDE = 2000  # messages; every chat waits some milliseconds for that
ANSWER_TOKENS = 200  # what the output of an interrupted call is taken to be
SUMMARISED_MESSAGES = 3000
BYTES_A_TOKEN = 3


class Disruptions:
    def __init__(
        self, db: Database, caps: Caps, models: Models, eraser: Eraser, clock: Clock
    ) -> None:
        self._db = db
        self._caps = caps
        self._models = models
        self._eraser = eraser
        self._clock = clock
        # By chat and member: the command or edit that caused their first loss.
        self._first_causes = TTLCache[tuple[int, int], int](10_000, HIDDEN_FOR, clock)

    def charge(self, cause: Message, loss: Loss) -> bool:
        """Books a loss to the sender's hourly share. Returns whether they are now hidden.

        A member is hidden for the second loss within minutes that holds up others, or that costs
        money when their share is used up.
        """
        chat = cause.chat
        member = cause.sender.id
        now = self._clock()
        had_share = self._caps.left_for(member, now) > 0
        dollars = self._book(member, loss)
        if not self._holds_up_others(chat, member, loss) and (had_share or not dollars):
            return False
        occasion = hash((cause.id, cause.edited))  # A batch that was not stored comes again.
        if self._first_causes.setdefault((chat, member), occasion) == occasion:
            return False
        self._book(member, forgetting.ignore_for_a_while(self._db, chat, member, now + HIDDEN_FOR))
        self._eraser.wake()
        return True

    def _holds_up_others(self, chat: int, member: int, loss: Loss) -> bool:
        """Whether someone else's answer or task may have to start again, or wait for a summary."""
        waiting = {asker for epoch in loss.epochs for asker in epoch.askers}
        if loss.hidden > SLOW_TO_HIDE:
            return True
        if loss.hidden:
            waiting |= {task.member for task in tasks.unfinished(self._db, chat)}
        return bool(waiting - {member}) or bool(loss.summaries and loss.epochs and chat != member)

    def _book(self, member: int, loss: Loss) -> float:
        dollars = sum(map(self._cost_of_summary, loss.summaries), 0.0)
        for epoch in loss.epochs:
            cost = self._cost_of_epoch(epoch)
            ledger.prepay(self._db, epoch.conversation, cost)
            dollars += cost
        if dollars:
            ledger.charge_member(self._db, member, self._clock(), dollars)
        return dollars

    def _cost_of_epoch(self, epoch: EndedEpoch) -> float:
        """What the next reply will pay to read again what the provider had in its cache."""
        model = self._models.talker(epoch.conversation.chat)
        now = self._clock()
        meter = epoch.meter
        if not epoch.askers and now - meter.at > model.cache_ttl:
            return 0  # The cache had expired anyway.
        price = model.price(now)
        tokens = max(meter.prompt, meter.start) - meter.fixed
        dollars = max(tokens, 0) * max(price.cache_miss - price.cache_read, 0)
        if epoch.askers:
            dollars += ANSWER_TOKENS * price.output
        return dollars / 1e6

    def _cost_of_summary(self, place: Place) -> float:
        model = self._models.summariser(place.chat)
        price = model.price(self._clock())
        size = messages.size_of_newest(self._db, place, SUMMARISED_MESSAGES)
        tokens = min(size / BYTES_A_TOKEN, model.window)
        return (tokens * price.input + min(tokens, SUMMARY_TOKENS) * price.output) / 1e6
