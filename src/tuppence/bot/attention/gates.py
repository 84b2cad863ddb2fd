"""Judges a burst of messages that address nobody: by the local score, by manners and by the decider."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tuppence.archive import chats, messages, verdicts
from tuppence.archive.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.attention import decider
from tuppence.bot.attention.bursts import MOVED_ON, Bursts
from tuppence.bot.attention.cues import asks_the_room, follows_up, is_answered, position
from tuppence.bot.attention.manners import Manners, manners
from tuppence.bot.attention.score import LOOKBACK, PASS_MARK, score
from tuppence.core.chat import ConversationId, Message, Place
from tuppence.core.messenger import IncomingMessage
from tuppence.models.types import ModelError
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Bot, Deployment

BACKLOG_AGE = 120  # seconds, like the next two
DECIDER_PATIENCE = 60
OPEN_QUESTION_WAIT = 180


class Speaker(Protocol):
    def is_busy(self, conversation: ConversationId) -> bool: ...

    def invite(self, conversation: ConversationId, message: int) -> None: ...


class GateResult(NamedTuple):
    reason: AttentionReason
    threshold: float | None = None
    probability: float | None = None
    dollars: float = 0


class Gates:
    def __init__(self, deployment: Deployment, speaker: Speaker) -> None:
        self._deployment, self._db, self._speaker = deployment, deployment.db, speaker
        self._bursts = Bursts(deployment, self._consider)

    def hear(self, incoming: IncomingMessage) -> None:
        if (
            self._deployment.clock() - incoming.message.date <= BACKLOG_AGE
            and incoming.message.sender.kind != "bot"
        ):
            self._bursts.add(incoming)

    async def _consider(self, place: Place, burst: Sequence[IncomingMessage]) -> None:
        """One bot is picked, once. The burst's open questions come back to the same one."""
        if not (bots := self._willing(place.chat)):
            return
        talk, new = self._read(place, burst)
        followed = (
            bot for message in new for bot in bots if follows_up(message, talk, new, bot.id)
        )
        bot = next(
            followed, bots[int(decider.dice(self._deployment, burst[0].message, "bot") * len(bots))]
        )
        await self._judge(bot, talk, new, overdue=False)
        if questions := list(filter(asks_the_room, burst)):
            await asyncio.sleep(OPEN_QUESTION_WAIT)
            talk, new = self._read(place, questions)
            unanswered = [question for question in new if not is_answered(question, talk)]
            if bot in self._willing(place.chat):
                await self._judge(bot, talk, unanswered, overdue=True)

    async def _judge(
        self, bot: Bot, talk: Sequence[Message], new: Sequence[Message], *, overdue: bool
    ) -> None:
        scores = {
            message: score(message, talk[: position(message, talk)], bot.id) for message in new
        }
        followed = {message for message in new if follows_up(message, talk, new, bot.id)}
        passed = [
            message
            for message in new
            if overdue or message in followed or scores[message] >= PASS_MARK
        ]
        self._record(
            bot,
            {m: scores[m] for m in new if m not in passed},
            GateResult(AttentionReason.LOW_SCORE),
        )
        if not passed:
            return
        target = max(passed, key=lambda message: (message in followed, scores[message]))
        ruling = await self._decide(bot, decider.Case(talk, new[0], target, overdue))
        if not self._is_open(
            target
        ):  # It was hidden, or edited into a mention, while the decider read it.
            return
        self._record(bot, {m: scores[m] for m in passed if self._is_open(m)}, ruling, target)
        if ruling.reason is AttentionReason.JOINED:
            self._speaker.invite(ConversationId(bot.id, *target.place), target.id)

    async def _decide(self, bot: Bot, case: decider.Case) -> GateResult:
        """Manners are free, so they come before the decider, and again after a yes, since time has passed."""
        deployment, began = self._deployment, self._deployment.clock()
        threshold, objection = self._manners(bot, case, began)
        if objection:
            return GateResult(objection, threshold)
        try:
            probability, dollars = await decider.weigh(deployment, bot, case)
        except CapReached:
            return GateResult(AttentionReason.SAVING, threshold)
        except ModelError:
            return GateResult(AttentionReason.DECIDER_FAILED, threshold)
        if probability > threshold:
            threshold, objection = self._manners(bot, case, began)
        assent = (
            AttentionReason.SHADOW
            if deployment.served[case.target.chat].shadow
            else AttentionReason.JOINED
        )
        reason = (
            (objection or assent) if probability > threshold else AttentionReason.BELOW_THRESHOLD
        )
        return GateResult(reason, threshold, probability, dollars)

    def _manners(self, bot: Bot, case: decider.Case, began: float) -> Manners:
        deployment, conversation = self._deployment, ConversationId(bot.id, *case.target.place)
        usual = manners(deployment, conversation.place, bot)
        since = messages.newest(self._db, conversation.place, MOVED_ON, after=case.target.id)
        # A question that is overdue has outlasted whatever the bots said while it waited.
        spoke = any(
            m.sender.id in deployment.bots and not (case.overdue and m in case.talk) for m in since
        )
        if spoke or self._speaker.is_busy(conversation):
            return usual._replace(objection=AttentionReason.BUSY)
        is_old = len(since) >= MOVED_ON or deployment.clock() - began > DECIDER_PATIENCE
        return usual._replace(objection=AttentionReason.OLD) if is_old else usual

    def _record(
        self,
        bot: Bot,
        scores: dict[Message, float],
        ruling: GateResult,
        target: Message | None = None,
    ) -> None:
        """The messages share the decider's cost, and a yes belongs to the target alone."""
        reason, threshold, probability, dollars = ruling
        with self._db.transaction():
            for message, points in scores.items():
                own = (
                    AttentionReason.SAME_BURST
                    if reason in verdicts.ASSENTED and message is not target
                    else reason
                )
                figures = points, probability, threshold, dollars / len(scores)
                verdicts.put(
                    self._db,
                    AttentionVerdict(
                        message.chat, message.id, bot.id, self._deployment.clock(), own, *figures
                    ),
                )

    def _read(
        self, place: Place, burst: Sequence[IncomingMessage]
    ) -> tuple[list[Message], list[Message]]:
        """The recent talk as it stands now, and those of the burst in it that can still be joined in on."""
        talk, ids = (
            messages.newest(self._db, place, LOOKBACK + MOVED_ON),
            {incoming.message.id for incoming in burst},
        )
        return talk, [
            message for message in talk[-MOVED_ON:] if message.id in ids and self._is_open(message)
        ]

    def _is_open(self, message: Message) -> bool:
        taken = any(
            verdict.reason in verdicts.TAKEN
            for verdict in verdicts.on(self._db, message.chat, message.id)
        )
        return not taken and messages.all_visible(self._db, message.chat, [message.id])

    def _willing(self, chat: int) -> list[Bot]:
        deployment, db = self._deployment, self._db
        if chat not in deployment.served or chats.state(db, chat).paused:
            return []
        unmuted = {bot for bot, muted in chats.standings(db, chat).items() if muted is None}
        present = [bot for bot in deployment.bots_in(chat) if bot.id in unmuted]
        return [bot for bot in present if deployment.served.chattiness(chat, bot.settings) > 0]
