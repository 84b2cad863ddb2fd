"""Why the bots spoke or kept quiet on a message."""

import time

from tuppence.archive import chats, reports, verdicts
from tuppence.archive.database import Database
from tuppence.archive.reports import Envelope
from tuppence.archive.turns import TurnEnding
from tuppence.archive.verdicts import AttentionVerdict
from tuppence.config.phrases import phrase
from tuppence.config.score_weights import PASS_MARK
from tuppence.config.settings import Language
from tuppence.core.chat import ConversationId
from tuppence.services.reports.money import money

JUDGED_WITHIN = 60  # seconds: the longest burst, and the decider's answer


def explain(
    db: Database,
    chat: int,
    message_id: int,
    language: Language,
    *,
    chatty: bool = True,
    now: float | None = None,
) -> str:
    """A few lines that quote nobody. `chatty` and `now` tell apart the messages that have no verdict."""
    if found := verdicts.on(db, chat, message_id):
        names = [
            f"{reports.name_of(db, chat, verdict.bot)}: " if len(found) > 1 else ""
            for verdict in found
        ]
        return "\n".join(
            name + _verdict(db, verdict, language)
            for name, verdict in zip(names, found, strict=True)
        )
    if not (envelope := reports.envelope(db, chat, message_id)):
        return phrase(language, "why-unknown")
    if envelope.sender in chats.standings(db, chat):
        return _own_post(
            db,
            ConversationId(envelope.sender, chat, envelope.topic),
            message_id,
            envelope,
            language,
        )
    causes = (
        ("why-unseen", not envelope.visible),
        ("why-imported", not envelope.live),
        ("why-other bot", envelope.kind == "bot"),
        ("why-not chatty", not chatty),
        (
            "why-waiting",
            (now or time.time()) - envelope.date < JUDGED_WITHIN
            and not chats.state(db, chat).paused,
        ),
    )
    return phrase(language, next((key for key, holds in causes if holds), "why-not judged"))


def turns_of(db: Database, chat: int, message_id: int) -> list[int]:
    """Those that it woke, or the one that posted it."""
    envelope = reports.envelope(db, chat, message_id)
    posted = envelope and reports.turn_behind(
        db, ConversationId(envelope.sender, chat, envelope.topic), message_id
    )
    return (
        [posted]
        if posted
        else [verdict.turn for verdict in verdicts.on(db, chat, message_id) if verdict.turn]
    )


def _own_post(
    db: Database, conversation: ConversationId, post: int, envelope: Envelope, language: Language
) -> str:
    if not (turn := reports.turn_behind(db, conversation, post)):
        return phrase(language, "why-own untraced" if envelope.visible else "why-own notice")
    opening = phrase(language, f"why-own {reports.turn_record(db, turn).cause}")
    woke = verdicts.on(
        db, conversation.chat, reports.woken_by(db, conversation.chat, turn, post) or 0
    )
    figures = [
        line for verdict in woke if verdict.turn == turn for line in _figures(verdict, language)
    ]
    return "\n".join([opening, *figures, _turn(db, turn, language)])


def _verdict(db: Database, verdict: AttentionVerdict, language: Language) -> str:
    lines = [phrase(language, f"why-{verdict.reason}"), *_figures(verdict, language)]
    if verdict.turn:
        is_passed_over = verdict.reason in verdicts.LAPSED
        lines.append(_turn(db, verdict.turn, language, is_passed_over=is_passed_over))
    return "\n".join(lines)


def _figures(verdict: AttentionVerdict, language: Language) -> list[str]:
    lines = []
    if verdict.score is not None:
        lines.append(phrase(language, "why-score", score=verdict.score, mark=PASS_MARK))
    if verdict.probability is not None:
        chance, threshold, cost = verdict.probability, verdict.threshold, money(verdict.dollars)
        lines.append(
            phrase(language, "why-probability", probability=chance, threshold=threshold, cost=cost)
        )
    return lines


def _turn(db: Database, turn: int, language: Language, *, is_passed_over: bool = False) -> str:
    record = reports.turn_record(db, turn)
    key = f"ending-{record.ending or 'open'}"
    if is_passed_over and record.ending == TurnEnding.ANSWERED:
        key = "ending-answered others"
    ending = phrase(language, key)
    return phrase(
        language, "why-turn", ending=ending, calls=record.calls, cost=money(record.dollars)
    )
