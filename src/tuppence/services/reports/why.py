"""Why the bots spoke or kept quiet on a message."""

import time

from tuppence.archive import chats, hushes, messages, outside, posts, reactions, verdicts, withheld
from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.archive.figures.reports import Envelope
from tuppence.archive.turns import TurnEnding
from tuppence.archive.verdicts import AttentionVerdict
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
) -> str:
    """Explains a message in a few lines, which quote nobody.

    `chatty` and `now` help to tell why a message has no verdict.
    """
    now = now or time.time()
    refused = withheld.filter_of(db, chat, None, now)
    if any(refused.message(one) != one for one in messages.get(db, chat, [message_id]).values()):
        return phrase(language, "why-withheld")
    if found := verdicts.on(db, chat, message_id):
        return _verdicts(db, found, language)
    if not (envelope := reports.envelope(db, chat, message_id)):
        return phrase(language, "why-unknown")
    if envelope.sender in chats.standings(db, chat):
        conversation = ConversationId(envelope.sender, chat, envelope.topic)
        lines = [_own_post(db, conversation, message_id, envelope, language)]
        if counts := reactions.on_post(db, chat, message_id):
            lines.append(phrase(language, "why-reactions", counts=tally(counts)))
        return "\n".join(lines)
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


def _own_post(
    db: Database, conversation: ConversationId, post: int, envelope: Envelope, language: Language
) -> str:
    if not (turn := posts.origin_of(db, conversation, post).turn):
        return phrase(language, "why-own untraced" if envelope.visible else "why-own notice")
    lines = [phrase(language, f"why-own {reports.turn_record(db, turn).cause}")]
    cause = reports.woken_by(db, conversation.chat, turn, post) or 0
    for verdict in verdicts.on(db, conversation.chat, cause):
        if verdict.turn == turn:
            lines += _figures(verdict, language)
    lines.append(_turn(db, turn, language))
    return "\n".join(lines)


def _verdicts(db: Database, found: list[AttentionVerdict], language: Language) -> str:
    """Each bot's verdict, after its name if there are several."""
    if len(found) == 1:
        return _verdict(db, found[0], language)
    return "\n".join(
        f"{reports.name_of(db, verdict.chat, verdict.bot)}: {_verdict(db, verdict, language)}"
        for verdict in found
    )


def _verdict(db: Database, verdict: AttentionVerdict, language: Language) -> str:
    envelope = reports.envelope(db, verdict.chat, verdict.message)
    asker = hushes.asked_by(db, Place(verdict.chat, envelope.topic if envelope else 0), verdict.at)
    name = reports.name_of(db, verdict.chat, asker) if asker else ""
    lines = [phrase(language, f"why-{verdict.reason}", name=name), *_figures(verdict, language)]
    if verdict.turn:
        is_passed_over = verdict.reason in verdicts.LAPSED
        lines.append(_turn(db, verdict.turn, language, is_passed_over=is_passed_over))
    return "\n".join(lines)


def _figures(verdict: AttentionVerdict, language: Language) -> list[str]:
    lines = []
    if verdict.score is not None:
        lines.append(phrase(language, "why-score", score=verdict.score, mark=PASS_MARK))
    if verdict.probability is not None:
        odds = {"probability": verdict.probability, "threshold": verdict.threshold}
        lines.append(phrase(language, "why-probability", cost=money(verdict.dollars), **odds))
    return lines


def _turn(db: Database, turn: int, language: Language, *, is_passed_over: bool = False) -> str:
    record = reports.turn_record(db, turn)
    key = f"ending-{record.ending or 'open'}"
    if is_passed_over and record.ending == TurnEnding.ANSWERED:
        key = "ending-answered others"
    ending = phrase(language, key)
    cost = money(record.dollars)
    lines = [phrase(language, "why-turn", ending=ending, calls=record.calls, cost=cost)]
    if hosts := outside.hosts_reached(db, turn):
        lines.append(phrase(language, "why-hosts", hosts=", ".join(hosts)))
    return "\n".join(lines)
