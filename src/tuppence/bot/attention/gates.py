"""Judges talk that addresses nobody: by free rules and a score, by manners, then by the decider."""

from collections.abc import Sequence
from typing import NamedTuple

from tuppence.archive import messages, verdicts
from tuppence.archive.chats import standings
from tuppence.archive.database import Database
from tuppence.archive.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.attention.bursts import MOVED_ON, Burst, Candidate, newer_than
from tuppence.bot.attention.cues import (
    Cue,
    cue_of,
    follows_up,
    is_answered,
    others_have_spoken,
    position,
    reason_to_skip,
)
from tuppence.bot.attention.decider import Case, Judge
from tuppence.bot.attention.manners import Manners, Permission
from tuppence.bot.attention.score import LOOKBACK, score
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import Clock, ConversationId, Message, Place
from tuppence.core.messenger import IncomingMessage
from tuppence.models.types import ModelError
from tuppence.services.bots import Bot, Bots
from tuppence.services.caps import CapReached
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox

BACKLOG_AGE = 120  # seconds, like the next four
DECIDER_PATIENCE = 60
OPEN_QUESTION_WAIT = 180
LONGEST_FOR_A_COOLDOWN = 240
MOMENT = 0.001


class GateResult(NamedTuple):
    reason: AttentionReason
    threshold: float | None = None
    probability: float | None = None
    dollars: float = 0


class Gates:
    def __init__(
        self,
        config: Config,
        db: Database,
        chats: Chats,
        bots: Bots,
        inbox: Inbox,
        manners: Manners,
        judge: Judge,
        background: Background,
        clock: Clock,
    ) -> None:
        self._config = config
        self._db = db
        self._chats = chats
        self._bots = bots
        self._inbox = inbox
        self._manners = manners
        self._judge = judge
        self._background = background
        self._clock = clock
        self._bursts: dict[Place, Burst] = {}

    def hear(self, incoming: IncomingMessage) -> None:
        """Takes in a message that addresses no bot."""
        message = incoming.message
        age = self._clock() - incoming.clock_lead - message.date
        if age > BACKLOG_AGE or message.sender.kind == "bot":
            return
        if message.place not in self._bursts:
            self._bursts[message.place] = Burst()
            self._background.spawn(self._watch(message.place))
        self._bursts[message.place].add(incoming, self._clock())

    async def _watch(self, place: Place) -> None:
        """Runs for as long as anything in the place waits to be judged."""
        burst = self._bursts[place]
        talk: list[Message] = []
        try:
            while (burst.unread or burst.candidates) and (bots := self._willing(place.chat)):
                burst.woken.clear()
                is_fresh = not burst.only_adds_to(talk)
                talk = self._read(place, known=[] if is_fresh else talk)
                with self._db.transaction():
                    self._sift(burst, talk, bots)
                    self._drop_lapsed(burst, talk, bots)
                if not burst.candidates:
                    return
                wait = burst.due(talk, self._config.settings.attention.lull) - self._clock()
                if wait >= MOMENT:
                    await burst.sleep(wait)
                elif is_fresh:  # Else it is read once more: some of it may be hidden by now.
                    await self._weigh(burst, talk)
        finally:
            del self._bursts[place]

    def _read(self, place: Place, known: Sequence[Message]) -> list[Message]:
        """The recent talk. Only what came after the `known` part is fetched."""
        most = LOOKBACK + MOVED_ON
        if not known:
            return messages.newest(self._db, place, most)
        return [*known, *messages.newest(self._db, place, most, after=known[-1].id)][-most:]

    # The free gate

    def _sift(self, burst: Burst, talk: Sequence[Message], bots: Sequence[Bot]) -> None:
        """Makes candidates of the unread messages that are worth a judgement."""
        unread = {incoming.message.id: incoming for incoming in burst.unread}
        burst.unread.clear()
        for message in talk[-MOVED_ON:]:
            if message.id not in unread or not self._is_open(message):
                continue
            others = [one for one in burst.candidates if one.message.id != message.id]  # an edit
            waiting = [one.message for one in others]
            followed = [bot for bot in bots if follows_up(message, talk, waiting, bot.id)]
            drawn = bots[int(self._judge.dice(message, "bot") * len(bots))]
            bot = followed[0] if followed else drawn
            earlier = talk[: position(message, talk)]
            points = score(message, earlier, bot.id)
            cue = Cue.FOLLOW_UP if followed else cue_of(unread[message.id], earlier)
            candidate = Candidate(message, bot, points, cue, self._clock())
            if reason := reason_to_skip(unread[message.id], cue, points):
                self._record([candidate], GateResult(reason))
            else:
                burst.candidates = [*others, candidate]

    def _drop_lapsed(self, burst: Burst, talk: Sequence[Message], bots: Sequence[Bot]) -> None:
        """Gives up the candidates that the chat has overtaken while they waited."""
        visible = {message.id: message for message in talk}
        last_post = max((one.id for one in talk if one.sender.id in self._bots), default=0)
        waiting = burst.candidates
        burst.candidates = []
        for candidate in waiting:
            message = visible.get(candidate.message.id)
            if message is None or candidate.bot not in bots:
                continue
            has_moved_on = newer_than(message, talk) >= MOVED_ON
            if candidate.is_overdue:
                # After a no, only the silence of everyone else makes a second look worth a call.
                is_settled = others_have_spoken if candidate.was_refused else is_answered
                if not has_moved_on and not is_settled(message, talk):
                    burst.candidates.append(candidate._replace(message=message))
            elif has_moved_on:
                self._give_up(burst, candidate, AttentionReason.OLD)
            elif last_post > message.id:
                self._give_up(burst, candidate, AttentionReason.BUSY)
            else:
                burst.candidates.append(candidate._replace(message=message))

    def _give_up(self, burst: Burst, candidate: Candidate, reason: AttentionReason) -> None:
        if self._is_open(candidate.message):
            self._record([candidate], GateResult(reason))
            self._look_again(burst, candidate, reason)

    # Manners and the decider

    async def _weigh(self, burst: Burst, talk: Sequence[Message]) -> None:
        """Judges all that is ready in one call, which leads to one reply at most."""
        ready = [one for one in burst.take(self._clock() + MOMENT) if self._is_open(one.message)]
        if not ready:
            return
        target = max(ready, key=lambda candidate: (candidate.cue, candidate.score))
        is_overdue = all(candidate.is_overdue for candidate in ready)
        case = Case(talk, ready[0].message, target.message, is_overdue)
        result = await self._decide(target.bot, case)
        if not self._is_open(target.message):  # It was hidden, or edited into a mention, meanwhile.
            return
        ready = [candidate for candidate in ready if self._is_open(candidate.message)]
        self._record(ready, result, target)
        if result.reason is AttentionReason.JOINED:
            conversation = ConversationId(target.bot.id, *target.message.place)
            self._inbox.invite(conversation, target.message.id)
        for candidate in ready:
            self._look_again(burst, candidate, result.reason)

    def _look_again(self, burst: Burst, candidate: Candidate, reason: AttentionReason) -> None:
        """Puts back what only had to wait for a cooldown, and once, a question to the room."""
        is_over = reason in (*verdicts.ASSENTED, AttentionReason.OLD) or candidate.is_overdue
        if reason is AttentionReason.COOLDOWN:
            ends = self._manners.cooldown_ends(candidate.message.chat)
            if ends <= candidate.heard_at + LONGEST_FOR_A_COOLDOWN:
                burst.candidates.append(candidate._replace(not_before=ends + MOMENT))
        elif candidate.cue is Cue.QUESTION and not is_over:
            again = candidate._replace(
                not_before=self._clock() + OPEN_QUESTION_WAIT,
                is_overdue=True,
                was_refused=reason is AttentionReason.BELOW_THRESHOLD,
            )
            burst.candidates.append(again)

    async def _decide(self, bot: Bot, case: Case) -> GateResult:
        """Asks the decider. Manners are free, so they come before it, and again after its yes."""
        began = self._clock()
        threshold, objection = self._permission(bot, case, began)
        if objection:
            return GateResult(objection, threshold)
        try:
            probability, dollars = await self._judge.weigh(bot, case)
        except CapReached:
            return GateResult(AttentionReason.SAVING, threshold)
        except ModelError:
            return GateResult(AttentionReason.DECIDER_FAILED, threshold)
        if probability > threshold:
            threshold, objection = self._permission(bot, case, began)
        if probability <= threshold:
            reason = AttentionReason.BELOW_THRESHOLD
        elif self._chats[case.target.chat].shadow:
            reason = objection or AttentionReason.SHADOW
        else:
            reason = objection or AttentionReason.JOINED
        return GateResult(reason, threshold, probability, dollars)

    def _permission(self, bot: Bot, case: Case, began: float) -> Permission:
        """What manners allow, unless a bot is speaking or the talk has moved on meanwhile."""
        place = case.target.place
        usual = self._manners.permission(place, bot)
        since = messages.newest(self._db, place, MOVED_ON, after=case.target.id)
        has_spoken = any(one.sender.id in self._bots and one.id > case.talk[-1].id for one in since)
        if has_spoken or ConversationId(bot.id, *place) in self._inbox.awake:
            return usual._replace(objection=AttentionReason.BUSY)
        if len(since) >= MOVED_ON or self._clock() - began > DECIDER_PATIENCE:
            return usual._replace(objection=AttentionReason.OLD)
        return usual

    def _record(
        self, judged: Sequence[Candidate], result: GateResult, target: Candidate | None = None
    ) -> None:
        """Stores their verdicts. They share the decider's cost; a yes is the target's alone."""
        with self._db.transaction():
            for candidate in judged:
                reason = result.reason
                if reason in verdicts.ASSENTED and candidate is not target:
                    reason = AttentionReason.SAME_BURST
                verdict = AttentionVerdict(
                    chat=candidate.message.chat,
                    message=candidate.message.id,
                    bot=candidate.bot.id,
                    at=self._clock(),
                    reason=reason,
                    score=candidate.score,
                    probability=result.probability,
                    threshold=result.threshold,
                    dollars=result.dollars / len(judged),
                )
                verdicts.put(self._db, verdict)

    def _is_open(self, message: Message) -> bool:
        found = verdicts.on(self._db, message.chat, message.id)
        is_taken = any(verdict.reason in verdicts.TAKEN for verdict in found)
        return not is_taken and messages.all_visible(self._db, message.chat, [message.id])

    def _willing(self, chat: int) -> list[Bot]:
        """The bots that are in the chat, may speak there, and ever join in."""
        if chat not in self._chats or self._chats.is_paused(chat):
            return []
        unmuted = {bot for bot, muted in standings(self._db, chat).items() if muted is None}
        present = [bot for bot in self._bots.in_chat(chat) if bot.id in unmuted]
        return [bot for bot in present if self._chats.chattiness(chat, bot.settings) > 0]
