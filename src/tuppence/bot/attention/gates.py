"""Judges talk that addresses nobody: by the local score, then by manners, then by the decider."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from tuppence.archive import messages, verdicts
from tuppence.archive.chats import standings
from tuppence.archive.database import Database
from tuppence.archive.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.attention.bursts import MOVED_ON, Bursts
from tuppence.bot.attention.cues import asks_the_room, follows_up, is_answered, position
from tuppence.bot.attention.decider import Case, Judge
from tuppence.bot.attention.manners import Manners, Permission
from tuppence.bot.attention.score import LOOKBACK, PASS_MARK, score
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import Clock, ConversationId, Message, Place
from tuppence.core.messenger import IncomingMessage
from tuppence.models.types import ModelError
from tuppence.services.bots import Bot, Bots
from tuppence.services.caps import CapReached
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox

BACKLOG_AGE = 120  # seconds, like the next two
DECIDER_PATIENCE = 60
OPEN_QUESTION_WAIT = 180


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
        self._db = db
        self._chats = chats
        self._bots = bots
        self._inbox = inbox
        self._manners = manners
        self._judge = judge
        self._clock = clock
        self._bursts = Bursts(config, background, clock, self._consider)

    def hear(self, incoming: IncomingMessage) -> None:
        message = incoming.message
        if self._clock() - message.date <= BACKLOG_AGE and message.sender.kind != "bot":
            self._bursts.add(incoming)

    async def _consider(self, place: Place, burst: Sequence[IncomingMessage]) -> None:
        """Picks one bot to judge a burst. Its open questions come back to the same one."""
        if not (bots := self._willing(place.chat)):
            return
        talk, new = self._read(place, burst)
        followed = (bot for one in new for bot in bots if follows_up(one, talk, new, bot.id))
        bot = next(followed, bots[int(self._judge.dice(burst[0].message, "bot") * len(bots))])
        await self._weigh(bot, talk, new, overdue=False)
        if questions := list(filter(asks_the_room, burst)):
            await asyncio.sleep(OPEN_QUESTION_WAIT)
            talk, new = self._read(place, questions)
            unanswered = [question for question in new if not is_answered(question, talk)]
            if bot in self._willing(place.chat):
                await self._weigh(bot, talk, unanswered, overdue=True)

    async def _weigh(
        self, bot: Bot, talk: Sequence[Message], new: Sequence[Message], *, overdue: bool
    ) -> None:
        scores = {one: score(one, talk[: position(one, talk)], bot.id) for one in new}
        followed = {message for message in new if follows_up(message, talk, new, bot.id)}
        passed = [one for one in new if overdue or one in followed or scores[one] >= PASS_MARK]
        failed = {message: scores[message] for message in new if message not in passed}
        self._record(bot, failed, GateResult(AttentionReason.LOW_SCORE))
        if not passed:
            return
        target = max(passed, key=lambda message: (message in followed, scores[message]))
        result = await self._decide(bot, Case(talk, new[0], target, overdue))
        if not self._is_open(target):  # It was hidden, or edited into a mention, meanwhile.
            return
        self._record(
            bot, {one: scores[one] for one in passed if self._is_open(one)}, result, target
        )
        if result.reason is AttentionReason.JOINED:
            self._inbox.invite(ConversationId(bot.id, *target.place), target.id)

    async def _decide(self, bot: Bot, case: Case) -> GateResult:
        """Manners are free, so they come before the decider, and again after its yes."""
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
        place = case.target.place
        usual = self._manners.permission(place, bot)
        since = messages.newest(self._db, place, MOVED_ON, after=case.target.id)
        # A question that is overdue has outlasted whatever the bots said while it waited.
        news = [message for message in since if not (case.overdue and message in case.talk)]
        has_spoken = any(message.sender.id in self._bots for message in news)
        if has_spoken or ConversationId(bot.id, *place) in self._inbox.awake:
            return usual._replace(objection=AttentionReason.BUSY)
        if len(since) >= MOVED_ON or self._clock() - began > DECIDER_PATIENCE:
            return usual._replace(objection=AttentionReason.OLD)
        return usual

    def _record(
        self,
        bot: Bot,
        scores: dict[Message, float],
        result: GateResult,
        target: Message | None = None,
    ) -> None:
        """The messages share the decider's cost, and a yes belongs to the target alone."""
        with self._db.transaction():
            for message, points in scores.items():
                reason = result.reason
                if reason in verdicts.ASSENTED and message is not target:
                    reason = AttentionReason.SAME_BURST
                verdict = AttentionVerdict(
                    chat=message.chat,
                    message=message.id,
                    bot=bot.id,
                    at=self._clock(),
                    reason=reason,
                    score=points,
                    probability=result.probability,
                    threshold=result.threshold,
                    dollars=result.dollars / len(scores),
                )
                verdicts.put(self._db, verdict)

    def _read(
        self, place: Place, burst: Sequence[IncomingMessage]
    ) -> tuple[list[Message], list[Message]]:
        """The recent talk as it stands now, and the burst's messages that are still open."""
        talk = messages.newest(self._db, place, LOOKBACK + MOVED_ON)
        ids = {incoming.message.id for incoming in burst}
        return talk, [one for one in talk[-MOVED_ON:] if one.id in ids and self._is_open(one)]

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
