"""Nobody pays for what another caused.

Hiding, erasing and editing are never refused, and they discard summaries, digests and caches. Each
loss is noted with the member who caused it. When that work is done again, `Budget` books what it
really costs to that member's hourly share, and not to whoever happens to ask.

Past their share, a member who causes a loss is hidden until it recovers. Nothing of theirs is then
in any context, so their next command has nothing to discard.
"""

from dataclasses import dataclass

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.erasing import hiding, redos
from tuppence.archive.erasing.hiding import Cause
from tuppence.archive.erasing.redos import Redo
from tuppence.archive.work import endings, pending
from tuppence.archive.work.conversations import Ending
from tuppence.archive.work.tasks import Task
from tuppence.core.chat import HOUR, Clock, ConversationId, IdRange
from tuppence.services.budget import Budget
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.inbox import ASKERS_A_TURN
from tuppence.services.outbox import Outbox
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.forgetting import Loss

# The part of their share that a member pays for making another's answer start again. On a cheap
# model the dollars alone would let them do that thousands of times an hour.
RESTART = 1 / 2


@dataclass(frozen=True)
class Disruptions:
    db: Database
    chats: Chats
    outbox: Outbox
    caps: Caps
    budget: Budget
    clock: Clock

    def charge(self, where: ConversationId, member: int, loss: Loss) -> None:
        """Makes a member answer for what their command or edit has discarded."""
        self._blame(member, loss)
        at_once = [redo for redo in loss if not redo.at]  # The rest come once an hour at most.
        for chat, topic, bot, _, _, epoch, *_ in at_once:
            waiting = pending.oldest(self.db, ConversationId(bot, chat, topic), ASKERS_A_TURN)
            for turn in {
                one.turn for one in waiting if one.epoch == epoch and one.member != member
            }:
                self._restart(member, turn or 0)
        if at_once:
            self._hold_if_spent(where, member)

    def charge_for_refusal(self, author: int, conversation: ConversationId, probes: float) -> None:
        """Ends the epoch that holds a refused message. Its author pays for that and the probes."""
        with self.db.transaction():
            ledger.charge_member(self.db, author, self.clock(), probes)
            number = endings.end_epoch(self.db, conversation, Ending.REFUSED)
            self._blame(author, [Redo.of_cache(conversation, 0, number)])
            self._hold_if_spent(conversation, author)

    def charge_for_restart(self, task: Task, message: int) -> None:
        """Books a task's work so far to whoever changed a message that it had read."""
        work = Redo.of(task.chat, 0, "tasks", IdRange(message, message))
        for member, _ in redos.causes(self.db, work, self.clock()):
            if member != task.member:
                self._restart(member, task.turn)

    def stop_ignoring(self, chat: int, member: int, cause: Cause) -> None:
        """Shows a member again, if they have the share to pay for that."""
        if not self._has_share(member) and hiding.is_ignored(self.db, chat, member, cause):
            self._hold(chat, member)
        self._blame(member, forgetting.stop_ignoring(self.db, chat, member, cause))

    def release(self, chat: int) -> None:
        """Shows the members again whose share has recovered."""
        for member in hiding.members_ignored(self.db, chat, Cause.DISRUPTING):
            if self._has_share(member):
                self.stop_ignoring(chat, member, Cause.DISRUPTING)

    def _has_share(self, member: int) -> bool:
        return self.caps.left_for(member, self.clock()) > 0

    def _hold_if_spent(self, where: ConversationId, member: int) -> None:
        """Hides a member who is past their share, and tells them so."""
        if not self._has_share(member):
            self._hold(where.chat, member)
            key = f"hidden {where.chat} {member} {self.clock() // HOUR}"
            text = self.chats.phrase(where.chat, "disrupting")
            self.outbox.notify(key, where, text, only_for=member if member > 0 else None)

    def _hold(self, chat: int, member: int) -> None:
        self._blame(member, forgetting.ignore_member(self.db, chat, member, Cause.DISRUPTING))

    def _blame(self, member: int, loss: Loss) -> None:
        for redo in loss:
            redos.add(self.db, redo._replace(member=member))

    def _restart(self, member: int, turn: int) -> None:
        self.budget.move_turn(turn, member)
        ledger.charge_member(self.db, member, self.clock(), RESTART * self.caps.per_member)
