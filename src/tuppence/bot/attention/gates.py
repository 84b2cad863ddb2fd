"""Judges talk that names no bot: by free rules and a score, by manners, then by the decider.

A yes to a remark invites the bot to join in. A yes to a follow-up, or to a question at a help desk,
makes it an addressed message like any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.talk import messages
from tuppence.archive.talk.chats import standings
from tuppence.archive.work import conversations, verdicts
from tuppence.archive.work.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.attention import cues
from tuppence.bot.attention.bursts import MOVED_ON, Burst, Candidate
from tuppence.bot.attention.cues import Cue
from tuppence.bot.attention.decider import Case, Judge
from tuppence.bot.attention.manners import Manners
from tuppence.bot.attention.score import LOOKBACK, is_question, score
from tuppence.config.files import Config
from tuppence.core.background import Background, wait_for_event
from tuppence.core.chat import HOUR, Clock, ConversationId, Message, Place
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
QUEUE_AT_A_DESK = 500  # messages, like the next
COME_BACK_REACH = 500
FINAL = (*verdicts.TAKEN, AttentionReason.OLD, AttentionReason.ANSWERED, AttentionReason.HUSHED)


class Judgement(NamedTuple):
    reason: AttentionReason
    probability: float | None = None
    threshold: float | None = None
    dollars: float = 0


@dataclass(frozen=True)
class Gates:
    config: Config
    db: Database
    chats: Chats
    bots: Bots
    inbox: Inbox
    manners: Manners
    judge: Judge
    background: Background
    clock: Clock
    bursts: dict[Place, Burst] = field(default_factory=dict)

    def hear(self, incoming: IncomingMessage) -> None:
        """Takes in a message that addresses no bot."""
        message = incoming.message
        age = self.clock() - incoming.clock_lead - message.date
        oldest = HOUR if self.chats.is_desk(message.place) else BACKLOG_AGE
        if age > oldest or message.sender.kind == "bot":
            return
        if message.place not in self.bursts:
            self.bursts[message.place] = Burst()
            self.background.spawn(self._watch(message.place))
        self.bursts[message.place].add(incoming, self.clock())

    async def _watch(self, place: Place) -> None:
        """Runs for as long as anything in the place waits to be judged."""
        burst = self.bursts[place]
        try:
            while (burst.unread or burst.candidates) and (bots := self._willing(place)):
                burst.woken.clear()
                reach = QUEUE_AT_A_DESK if self.chats.is_desk(place) else MOVED_ON
                talk = messages.newest(self.db, place, LOOKBACK + reach)
                with self.db.transaction():
                    for message in talk[-reach:]:
                        if (incoming := burst.unread.get(message.id)) and self._is_open(message):
                            self._sift(burst, incoming, message, talk, bots)
                    burst.unread.clear()
                    self._drop_lapsed(burst, talk, bots)
                if not burst.candidates:
                    return
                wait = burst.due(talk, self.config.settings.attention.lull) - self.clock()
                if wait >= MOMENT:
                    await wait_for_event(burst.woken, wait)
                else:
                    await self._weigh(burst, talk)
        finally:
            del self.bursts[place]

    # The free gate

    def _sift(
        self,
        burst: Burst,
        incoming: IncomingMessage,
        message: Message,
        talk: Sequence[Message],
        bots: Sequence[Bot],
    ) -> None:
        """Makes a candidate of a message, if it is worth a judgement."""
        earlier = talk[: cues.position(message, talk)]
        waiting = [candidate.message for candidate in burst.candidates]
        answer = messages.last_answer(self.db, message, [bot.id for bot in bots], COME_BACK_REACH)
        cue = cues.cue_of(
            incoming, earlier, waiting, answer, is_desk=self.chats.is_desk(message.place)
        )
        bot = bots[int(self.judge.dice(message, "bot") * len(bots))]
        if answer and cue.is_for_the_bot:
            bot = self.bots[answer.sender.id]
        points = score(message, earlier, bot.id)
        candidate = Candidate(message, bot, points, cue, answer, self.clock())
        if reason := cues.reason_to_skip(incoming, cue, points):
            self._record([candidate], Judgement(reason))
        else:
            burst.candidates.append(candidate)

    def _drop_lapsed(self, burst: Burst, talk: Sequence[Message], bots: Sequence[Bot]) -> None:
        """Gives up the candidates that the chat has overtaken while they waited."""
        visible = {message.id: message for message in talk}
        last_post = max((one.id for one in talk if one.sender.id in self.bots), default=0)
        waiting = burst.candidates
        burst.candidates = []
        for candidate in waiting:
            message = visible.get(candidate.message.id)
            if message is None or candidate.bot not in bots:
                continue
            reason = None
            if candidate.asker:
                reason = AttentionReason.ANSWERED if self._is_answered(candidate, talk) else None
            elif cues.newer_than(message, talk) >= MOVED_ON:
                reason = AttentionReason.OLD
            elif candidate.first_look:
                # After a no, only the silence of everyone else makes a second look worth a call.
                was_refused = candidate.first_look is AttentionReason.BELOW_THRESHOLD
                is_settled = cues.others_have_spoken if was_refused else cues.is_answered
                reason = AttentionReason.ANSWERED if is_settled(message, talk) else None
            elif last_post > message.id:
                reason = AttentionReason.BUSY
            if not reason:
                burst.candidates.append(candidate._replace(message=message))
            elif not candidate.first_look and self._is_open(message):
                self._record([candidate], Judgement(reason))
                self._look_again(burst, candidate, reason)

    # Manners and the decider

    async def _weigh(self, burst: Burst, talk: Sequence[Message]) -> None:
        """Judges all that is ready in one call, which leads to one reply at most."""
        ready = [one for one in burst.take(self.clock() + MOMENT) if self._is_open(one.message)]
        place = talk[0].place
        if ready and (objection := self.manners.objection(place)):
            held = [one for one in ready if _is_held(one, objection)]
            self._settle(burst, held, Judgement(objection))
            ready = [one for one in ready if one not in held]
        if not ready:
            return
        target = max(ready, key=lambda one: one.rank)
        conversation = ConversationId(target.bot.id, *place)
        own = [one for one in ready if one.asker == target.asker]
        judged = own if target.cue is Cue.HELP else ready
        if target.asker and self.inbox.owes(conversation, target.asker):
            # The answer that is on its way may cover this too.
            burst.candidates += [one._replace(not_before=self.clock() + 1) for one in ready]
            return
        judgement = await self._decide(target, judged, talk)
        if judgement.reason in verdicts.ADDRESSED + verdicts.ASSENTED:
            judged = own  # The yes may have been meant for the others. They get their own look.
        burst.candidates += [one for one in ready if one not in judged]
        if not self._is_open(target.message):  # It was hidden, or edited into a mention, meanwhile.
            return
        judged = [one for one in judged if self._is_open(one.message)]
        with self.db.transaction():
            if judgement.reason in verdicts.ADDRESSED:
                self.inbox.add_question(conversation, target.message, judgement.reason)
                self.inbox.wake(conversation)
            self._settle(burst, judged, judgement, target)
        if judgement.reason is AttentionReason.JOINED:
            self.inbox.invite(conversation, target.message.id, [one.message.id for one in judged])

    async def _decide(
        self, target: Candidate, judged: Sequence[Candidate], talk: Sequence[Message]
    ) -> Judgement:
        """Asks the decider. What is free comes before it, and again after its yes."""
        began = self.clock()
        place = target.message.place
        threshold = self.manners.threshold(place, target.bot, is_asked=bool(target.asker))
        if objection := self._objection(target, talk, began):
            return Judgement(objection, None, threshold)
        case = Case(
            talk=talk[: cues.position(judged[-1].message, talk) + MOVED_ON],
            first_new=judged[0].message,
            target=target.message,
            answers=[one.answer for one in judged if one.asker and one.answer],
            is_overdue=all(one.first_look for one in judged),
            is_desk=target.cue is Cue.HELP,
        )
        try:
            probability, dollars = await self.judge.weigh(target.bot, case, target.asker)
        except (CapReached, ModelError) as problem:
            if not (case.is_desk and any(is_question(one.message.text) for one in judged)):
                is_cap = isinstance(problem, CapReached)
                reason = AttentionReason.SAVING if is_cap else AttentionReason.DECIDER_FAILED
                return Judgement(reason, None, threshold)
            probability, dollars = 1, 0  # A plain question gets its answer, or hears why not.
        if probability <= threshold:
            reason = AttentionReason.BELOW_THRESHOLD
        elif objection := self._objection(target, talk, began):
            reason = objection
        elif self.chats[place.chat].shadow:
            reason = AttentionReason.SHADOW
        elif target.asker:
            reason = AttentionReason.HELP if case.is_desk else AttentionReason.FOLLOW_UP
        else:
            reason = AttentionReason.JOINED
        return Judgement(reason, probability, threshold, dollars)

    def _objection(
        self, target: Candidate, talk: Sequence[Message], began: float
    ) -> AttentionReason | None:
        """Why not to speak now, going by manners and by what has happened since `talk` was read."""
        message = target.message
        since = messages.newest(self.db, message.place, MOVED_ON, after=talk[-1].id)
        if target.asker:
            return AttentionReason.ANSWERED if self._is_answered(target, [*talk, *since]) else None
        is_speaking = ConversationId(target.bot.id, *message.place) in self.inbox.awake
        if is_speaking or any(one.sender.id in self.bots for one in since):
            return AttentionReason.BUSY
        has_moved_on = cues.newer_than(message, talk) + len(since) >= MOVED_ON
        if has_moved_on or self.clock() - began > DECIDER_PATIENCE:
            return AttentionReason.OLD
        return self.manners.objection(message.place)

    def _settle(
        self,
        burst: Burst,
        judged: Sequence[Candidate],
        judgement: Judgement,
        target: Candidate | None = None,
    ) -> None:
        self._record(judged, judgement, target)
        for candidate in judged:
            self._look_again(burst, candidate, judgement.reason)

    def _look_again(self, burst: Burst, candidate: Candidate, reason: AttentionReason) -> None:
        """Puts back what only had to wait for a cooldown, and once, a question left open."""
        is_unheard = candidate.asker and reason is AttentionReason.DECIDER_FAILED
        if reason is AttentionReason.COOLDOWN:
            ends = self.manners.cooldown_ends(candidate.message.chat)
            if ends <= candidate.heard_at + LONGEST_FOR_A_COOLDOWN:
                burst.candidates.append(candidate._replace(not_before=ends + MOMENT))
        elif not candidate.first_look and (
            is_unheard or (candidate.cue is Cue.QUESTION and reason not in FINAL)
        ):
            later = self.clock() + OPEN_QUESTION_WAIT
            burst.candidates.append(candidate._replace(not_before=later, first_look=reason))

    def _record(
        self, judged: Sequence[Candidate], judgement: Judgement, target: Candidate | None = None
    ) -> None:
        """Stores their verdicts. They share the decider's cost; a yes is the target's alone."""
        for candidate in judged:
            reason, probability, threshold, dollars = judgement
            if reason in verdicts.TAKEN and candidate is not target:
                reason = AttentionReason.SAME_BURST
            message = candidate.message
            verdict = AttentionVerdict(
                message.chat,
                message.id,
                candidate.bot.id,
                self.clock(),
                reason,
                candidate.score,
                probability,
                threshold,
                dollars / len(judged),
            )
            verdicts.put(self.db, verdict)

    def _is_open(self, message: Message) -> bool:
        found = verdicts.on(self.db, message.chat, message.id)
        is_taken = any(verdict.reason in verdicts.TAKEN for verdict in found)
        return not is_taken and messages.all_visible(self.db, message.chat, [message.id])

    def _is_answered(self, asked: Candidate, talk: Sequence[Message]) -> bool:
        """Whether words for the bot need no answer any more. Its own counts if it had read them."""
        message = asked.message
        if not cues.is_answered(message, talk):
            return False
        members = [line for line in talk if line.sender.id not in self.bots]
        if asked.cue is Cue.HELP and cues.is_answered(message, members):
            return True
        cursor = conversations.load(self.db, ConversationId(asked.bot.id, *message.place)).cursor
        return message not in messages.arrived(self.db, message.place, cursor, COME_BACK_REACH)[0]

    def _willing(self, place: Place) -> list[Bot]:
        """The bots that are in the chat, may speak there, and ever do so without being named."""
        chat = place.chat
        if chat not in self.chats or self.chats.is_paused(chat):
            return []
        unmuted = {bot for bot, muted in standings(self.db, chat).items() if muted is None}
        listeners = self.chats.listeners(place)
        return [
            bot
            for bot in self.bots.in_chat(chat)
            if bot.id in unmuted and bot.settings in listeners
        ]


def _is_held(candidate: Candidate, objection: AttentionReason) -> bool:
    """Manners bind only what is unasked. A help desk goes on until the cap, like a mention."""
    if objection is AttentionReason.SAVING:
        return candidate.cue is not Cue.HELP
    return objection is AttentionReason.HUSHED or not candidate.asker
