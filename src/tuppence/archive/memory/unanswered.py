"""What members said that got no reply, or only a bot's reply that cited no document."""

from typing import NamedTuple

from tuppence.archive.database import Database, sql_list
from tuppence.archive.keys import key_range
from tuppence.archive.work.verdicts import ADDRESSED, LAPSED, AttentionReason
from tuppence.context.passages import CITATION_MARK

ASKED = sql_list((AttentionReason.HELP, AttentionReason.MENTION, *LAPSED))
DEALT_WITH = sql_list((AttentionReason.SAME_BURST, AttentionReason.ANSWERED, AttentionReason.ASIDE))
REPLIES = """
    SELECT 1 FROM visible post
    WHERE post.chat = :chat AND post.reply_to = said.id AND post.sender != said.sender
"""
QUERY = f"""
    SELECT said.id, said.topic, said.text, reason IN {ASKED}, EXISTS ({REPLIES} AND kind = 'bot')
        AS has_bots_reply
    FROM visible said
    LEFT JOIN verdicts ON verdicts.chat = :chat AND message = said.id
    LEFT JOIN turns ON turns.id = turn
    WHERE key BETWEEN :first AND :last AND date >= :since AND kind != 'bot'
    AND coalesce(reason, '') NOT IN {DEALT_WITH}
    AND (reply_to IS NULL OR reason IN {sql_list(ADDRESSED + LAPSED)})
    AND (has_bots_reply OR NOT (coalesce(posts, 0) OR EXISTS ({REPLIES})))
    AND NOT EXISTS ({REPLIES} AND (
        instr(text, '{CITATION_MARK}') OR id IN (SELECT answer FROM documents WHERE chat = :chat)
    ))
    GROUP BY key ORDER BY key DESC
"""


class Unanswered(NamedTuple):
    id: int
    topic: int
    text: str
    was_asked: bool  # of a bot, so it is a question even without the mark
    has_bots_reply: bool


def since(db: Database, chat: int, date: int, earliest: int) -> list[Unanswered]:
    """The newest first. What shared a post with another question counts as answered."""
    values = {"chat": chat, "since": date, **key_range(db, chat, date, earliest=earliest)._asdict()}
    return db.records(Unanswered, QUERY, values)
