"""Why the bots spoke or kept quiet on a message."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.archive.figures.reports import Envelope
from tuppence.archive.talk import chats, messages, reactions
from tuppence.archive.work import hushes, outside, posts, verdicts, withheld
from tuppence.archive.work.turns import TurnEnding
from tuppence.archive.work.verdicts import AttentionVerdict
from tuppence.config.phrases import phrase
from tuppence.config.score_weights import PASS_MARK
from tuppence.config.settings import Language
from tuppence.core.chat import ConversationId, Place
from tuppence.services.reports.money import money

JUDGED_WITHIN = 200  # seconds: the longest that a remark waits, and the decider's answer


def explain(
    db: Database,
    chat: int,
    message_id: int,
    language: Language,
    *,
    chatty: bool = True,
    now: float | None = None,
    with_figures: bool = True,
) -> str:
    """Explains a message in a few lines, which quote nobody.

    `chatty` and `now` help to tell why a message has no verdict.
    """
    now = now or time.time()
    refused = withheld.filter_of(db, chat, None, now)
    if any(refused.message(one) != one for one in messages.get(db, chat, [message_id]).values()):
        return phrase(language, "why-withheld")
    explainer = _Explainer(db, chat, partial(phrase, language), with_figures)
    envelope = reports.envelope(db, chat, message_id)
    if found := verdicts.on(db, chat, message_id):
        tell = partial(
            explainer.verdict, topic=envelope.topic if envelope else 0, is_named=len(found) > 1
        )
        return "\n".join(line for verdict in found for line in tell(verdict))
    if not envelope:
        return phrase(language, "why-unknown")
    if envelope.sender in chats.standings(db, chat):
        return "\n".join(explainer.own_post(message_id, envelope))
    is_recent = now - envelope.date < JUDGED_WITHIN
    causes = (
        ("why-unseen", not envelope.visible),
        ("why-imported", not envelope.live),
        ("why-other bot", envelope.kind == "bot"),
        ("why-not chatty", not chatty),
        ("why-waiting", is_recent and not chats.state(db, chat).paused),
    )
    return phrase(language, next((key for key, holds in causes if holds), "why-not judged"))


def tally(counts: dict[str, int]) -> str:
    """Reactions as text, such as "👍 2, 👎 1"."""
    return ", ".join(f"{emoji} {count}" for emoji, count in counts.items())


def turns_of(db: Database, chat: int, message_id: int) -> list[int]:
    """The turn that posted a message, or else the turns that it started."""
    if envelope := reports.envelope(db, chat, message_id):
        conversation = ConversationId(envelope.sender, chat, envelope.topic)
        if turn := posts.origin_of(db, conversation, message_id).turn:
            return [turn]
    return [verdict.turn for verdict in verdicts.on(db, chat, message_id) if verdict.turn]


@dataclass(frozen=True)
class _Explainer:
    db: Database
    chat: int
    words: Callable[..., str]
    with_figures: bool

    def own_post(self, post: int, envelope: Envelope) -> Iterator[str]:
        db = self.db
        conversation = ConversationId(envelope.sender, self.chat, envelope.topic)
        if turn := posts.origin_of(db, conversation, post).turn:
            yield self.words(f"why-own {reports.turn_record(db, turn).cause}")
            cause = reports.woken_by(db, turn, post)
            for verdict in verdicts.on(db, self.chat, cause):
                if verdict.turn == turn:
                    yield from self._figures(verdict)
            yield from self._turn(turn)
        else:
            yield self.words("why-own untraced" if envelope.visible else "why-own notice")
        if counts := reactions.on_post(db, self.chat, post):
            yield self.words("why-reactions", counts=tally(counts))

    def verdict(self, verdict: AttentionVerdict, topic: int, *, is_named: bool) -> Iterator[str]:
        name_of = partial(reports.name_of, self.db, self.chat)
        asker = hushes.asked_by(self.db, Place(self.chat, topic), verdict.at)
        reason = self.words(f"why-{verdict.reason}", name=name_of(asker) if asker else "")
        yield f"{name_of(verdict.bot)}: {reason}" if is_named else reason
        yield from self._figures(verdict)
        if verdict.turn:
            yield from self._turn(verdict.turn, is_passed_over=verdict.reason in verdicts.LAPSED)

    def _figures(self, verdict: AttentionVerdict) -> Iterator[str]:
        if self.with_figures and verdict.score is not None:
            yield self.words("why-score", score=verdict.score, mark=PASS_MARK)
        if self.with_figures and verdict.probability is not None:
            odds = {"probability": verdict.probability, "threshold": verdict.threshold}
            yield self.words("why-probability", cost=money(verdict.dollars), **odds)

    def _turn(self, turn: int, *, is_passed_over: bool = False) -> Iterator[str]:
        record = reports.turn_record(self.db, turn)
        is_for_others = is_passed_over and record.ending == TurnEnding.ANSWERED
        ending = self.words(
            f"ending-{'answered others' if is_for_others else record.ending or 'open'}"
        )
        bill = {"calls": record.calls, "cost": money(record.dollars)}
        yield self.words("why-turn", ending=ending, **bill) if self.with_figures else ending
        if hosts := outside.hosts_reached(self.db, turn):
            yield self.words("why-hosts", hosts=", ".join(hosts))
