"""Makes a conversation's context smaller after a failure, and gives the memory back when it can."""

import logging

from tuppence.archive import conversations
from tuppence.archive.conversations import Ending
from tuppence.archive.database import Database
from tuppence.bot.agent.strikes import EndedTurn
from tuppence.context.window import Ceiling
from tuppence.core.chat import DAY, Clock, ConversationId
from tuppence.services.privacy import forgetting

log = logging.getLogger(__name__)

LEAST_CEILING = 3000  # tokens
CEILING_LIFETIME = DAY  # A limit that is real is then learnt again.


class Shrinker:
    """Lowers and restores ceilings. One takes effect in the next epoch, so the caller ends this."""

    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self._halved_at: dict[ConversationId, float] = {}  # when halving last seemed to help

    def shrink(self, turn: EndedTurn, factor: float) -> bool:
        """Lowers the ceiling, unless the context is as small as it can be."""
        epoch, model, _, strikes = turn
        meter = epoch.meter
        shrinking = strikes.shrinking
        if shrinking.is_smallest:
            return False
        size = min(meter.size(epoch.steps), meter.ceiling or model.window)
        tokens = max(LEAST_CEILING, int(size * factor))
        shrinking.is_smallest = tokens == LEAST_CEILING
        shrinking.before = shrinking.before or Ceiling(meter.ceiling, meter.ceiling_until)
        self._set(epoch.conversation, Ceiling(tokens, self._clock() + CEILING_LIFETIME))
        return True

    def try_half(self, turn: EndedTurn) -> bool:
        """Halves the context on a guess that its size is the cause, unless it is small already."""
        epoch = turn.epoch
        if epoch.meter.size(epoch.steps) <= LEAST_CEILING or not self.shrink(turn, 1 / 2):
            return False
        turn.strikes.shrinking.is_guess = True
        return True

    def squeeze(self, turn: EndedTurn) -> bool:
        """Halves the context for one epoch, because the request was too dear for a cap."""
        is_halved = self.try_half(turn)
        turn.strikes.shrinking.is_for_a_cap |= is_halved
        return is_halved

    def after_success(self, turn: EndedTurn) -> None:
        """Restores the ceiling, unless halving has now helped twice in a day. Once may be luck."""
        shrinking = turn.strikes.shrinking
        conversation = turn.epoch.conversation
        if shrinking.is_for_a_cap:
            self._restore(turn)
        elif shrinking.is_guess:
            now = self._clock()
            if now - self._halved_at.get(conversation, 0) > CEILING_LIFETIME:
                self.undo(turn)
            self._halved_at[conversation] = now

    def undo(self, turn: EndedTurn) -> None:
        """Gives the next turn its whole memory back."""
        if turn.strikes.shrinking.before:
            self._restore(turn)
            forgetting.end_epoch(self._db, turn.epoch.conversation, Ending.CHEAPER)

    def _restore(self, turn: EndedTurn) -> None:
        shrinking = turn.strikes.shrinking
        if before := shrinking.before:
            turn.epoch.meter.set_ceiling(before)  # This copy may serve the next turn.
            self._set(turn.epoch.conversation, before)
            shrinking.before = None

    def _set(self, conversation: ConversationId, ceiling: Ceiling) -> None:
        log.info("chat %s: the context's ceiling is %s tokens", conversation.chat, ceiling.tokens)
        epoch = conversations.load(self._db, conversation)
        epoch.meter.set_ceiling(ceiling)
        conversations.append(self._db, epoch, None, [])
