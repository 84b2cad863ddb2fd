"""Messages that address nobody: gathered into bursts, each of which is scored and judged once."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tuppence.archive import chats, messages, verdicts
from tuppence.archive.verdicts import Reason, Verdict
from tuppence.attention import decider
from tuppence.attention.manners import chattiness, manners
from tuppence.attention.score import LOOKBACK, PASS_MARK, is_question, score
from tuppence.budget.caps import CapReached
from tuppence.chat import Message, Place, Seat
from tuppence.deployment import Bot, Deployment
from tuppence.messenger import Heard
from tuppence.models.types import ModelError

log = logging.getLogger(__name__)

LONGEST_BURST = 40  # seconds, for chats that never pause
BURST_MESSAGES = 15
TOO_OLD = 120
OPEN_QUESTION_WAIT = 180
MOVED_ON = 10  # messages, after which an open question is forgotten
FOLLOW_UP_SECONDS = 180


class Speaker(Protocol):
    def is_busy(self, seat: Seat) -> bool: ...

    def invite(self, seat: Seat, message: int) -> None: ...


@dataclass
class Burst:
    last_heard: float
    heard: deque[Heard] = field(default_factory=lambda: deque(maxlen=BURST_MESSAGES))


class Gates:
    def __init__(self, deployment: Deployment, speaker: Speaker) -> None:
        self._deployment, self._db, self._speaker = deployment, deployment.db, speaker
        self._bursts: dict[Place, Burst] = {}

    def hear(self, heard: Heard) -> None:
        message, now = heard.message, self._deployment.clock()
        if now - message.date > TOO_OLD or message.sender.kind == "bot":
            return
        if message.place not in self._bursts:
            if not self._willing(message.chat):
                return
            self._bursts[message.place] = Burst(now)
            self._deployment.background.spawn(self._await_lull(message.place))
        self._bursts[message.place].heard.append(heard)
        self._bursts[message.place].last_heard = now

    async def _await_lull(self, place: Place) -> None:
        burst, clock, lull = self._bursts[place], self._deployment.clock, self._deployment.settings.attention.lull
        latest = clock() + max(LONGEST_BURST, lull)
        while (wait := min(burst.last_heard + lull, latest) - clock()) > 0.001:
            await asyncio.sleep(wait)
        del self._bursts[place]
        for heard in burst.heard:
            if heard.message.reply_to is None and not heard.mentions and is_question(heard.prose):
                self._deployment.background.spawn(self._await_answer(heard.message))
        await self._judge(place, [heard.message.id for heard in burst.heard])

    async def _await_answer(self, question: Message) -> None:
        await asyncio.sleep(OPEN_QUESTION_WAIT)
        since = messages.newest(self._db, question.place, MOVED_ON, after=question.id)
        answered = any(m.reply_to == question.id or m.sender.id in self._deployment.bots for m in since)
        taken_up = any(
            v.reason in (Reason.JOINED, Reason.SHADOW) for v in verdicts.on(self._db, question.chat, question.id)
        )
        if not answered and not taken_up and len(since) < MOVED_ON:
            await self._judge(question.place, [question.id], overdue=True)

    async def _judge(self, place: Place, ids: Sequence[int], *, overdue: bool = False) -> None:
        talk = messages.newest(self._db, place, LOOKBACK + BURST_MESSAGES)
        new = [position for position, message in enumerate(talk) if message.id in ids]
        if not new or not (bots := self._willing(place.chat)):
            return
        followed = {position: bot for position in new for bot in bots if _follows_up(talk, position, bot.id)}
        drawn = bots[int(decider.dice(self._deployment, talk[new[0]], "bot") * len(bots))]
        bot = next(iter(followed.values()), drawn)
        scores = {position: score(talk[position], talk[:position], bot.id) for position in new}
        passed = [position for position in new if overdue or position in followed or scores[position] >= PASS_MARK]
        verdict = Verdict(place.chat, 0, bot.id, self._deployment.clock(), Reason.LOW_SCORE)
        with self._db.transaction():
            for position in set(new) - set(passed):
                verdicts.put(self._db, verdict._replace(message=talk[position].id, score=scores[position]))
        if not passed:
            return
        seat, target = Seat(bot.id, *place), max(passed, key=lambda p: (p in followed, scores[p]))
        verdict = await self._decide(seat, talk, new[0], target, verdict, overdue)
        verdict = verdict._replace(at=self._deployment.clock(), dollars=verdict.dollars / len(passed))
        with self._db.transaction():
            for position in passed:
                stands_aside = position != target and verdict.reason in (Reason.JOINED, Reason.SHADOW)
                reason = Reason.SAME_BURST if stands_aside else verdict.reason
                verdicts.put(
                    self._db, verdict._replace(message=talk[position].id, score=scores[position], reason=reason)
                )
        if verdict.reason is Reason.JOINED:
            self._speaker.invite(seat, talk[target].id)

    async def _decide(
        self, seat: Seat, talk: Sequence[Message], first_new: int, target: int, verdict: Verdict, overdue: bool
    ) -> Verdict:
        deployment, bot = self._deployment, self._deployment.bots[seat.bot]

        def checked(verdict: Verdict) -> tuple[Verdict, Reason | None]:
            threshold, objection = manners(deployment, seat.chat, bot, talk[-LOOKBACK:][0].id)
            spoke = any(
                m.sender.id in deployment.bots
                for m in messages.newest(self._db, seat.place, MOVED_ON, after=talk[target].id)
            )
            return verdict._replace(threshold=threshold), Reason.BUSY if spoke or self._speaker.is_busy(
                seat
            ) else objection

        verdict, objection = checked(verdict)
        if objection:
            return verdict._replace(reason=objection)
        if deployment.settings.attention.judge == "dice":
            probability, dollars = decider.dice(deployment, talk[target], f"speak {overdue}"), 0.0
        else:
            try:
                paid = await decider.ask(
                    deployment, seat, decider.question(bot.messenger.me, bot.settings.name, talk, first_new)
                )
            except CapReached:
                return verdict._replace(reason=Reason.SAVING)
            except ModelError:
                return verdict._replace(reason=Reason.DECIDER_FAILED)
            probability, dollars = paid.value, paid.dollars
        verdict, objection = checked(verdict._replace(probability=probability, dollars=dollars))  # Time has passed.
        if probability <= (verdict.threshold or 0):
            return verdict._replace(reason=Reason.BELOW_THRESHOLD)
        return verdict._replace(
            reason=objection or (Reason.SHADOW if deployment.served[seat.chat].shadow else Reason.JOINED)
        )

    def _willing(self, chat: int) -> list[Bot]:
        if chat not in self._deployment.served or chats.state(self._db, chat).paused:
            return []
        present = {bot for bot, muted in chats.standings(self._db, chat).items() if muted is None}
        bots = self._deployment.bots_in(chat)
        return [bot for bot in bots if bot.id in present and chattiness(self._deployment, chat, bot) > 0]


def _follows_up(talk: Sequence[Message], position: int, bot: int) -> bool:
    """Whether it is the next thing said by someone whom the bot has just answered."""
    message = talk[position]
    authors: dict[int | None, int] = {line.id: line.sender.id for line in talk}
    if authors.get(message.reply_to, message.sender.id) != message.sender.id:
        return False
    for line in reversed(talk[:position]):
        if line.sender.id == message.sender.id or message.date - line.date > FOLLOW_UP_SECONDS:
            return False
        if line.sender.id == bot and authors.get(line.reply_to) == message.sender.id:
            return True
    return False
