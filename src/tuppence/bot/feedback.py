"""Takes in votes and reactions. Neither wakes a bot."""

from tuppence.archive.database import Database
from tuppence.archive.erasing import hiding
from tuppence.archive.figures import reports
from tuppence.archive.talk import polls, reactions
from tuppence.archive.work import posts
from tuppence.core.chat import ConversationId
from tuppence.core.messenger import PollCounted, Reacted
from tuppence.services.bots import Bots

# Telegram tells a bot of each vote only in its own polls. A model must know what it cannot see.
NOT_TOLD = "votes show when someone replies to it"
AS_OF = "at the last reply to it"


def count_votes(db: Database, bots: Bots, counted: PollCounted, now: float) -> None:
    """Writes a poll's votes into each message that holds it."""
    is_new = False
    if counted.chat is not None and counted.message is not None:
        is_new = polls.link(db, counted.chat, counted.message, counted.poll)
    is_copy = counted.message is not None and not counted.is_closed
    if is_copy and not is_new and not counted.votes:
        return  # A copy may lack the counts.
    holders = polls.holding(db, counted.poll)
    is_ours = any(each.sender in bots and not each.is_forwarded for each in holders)
    if is_copy and is_ours and not is_new:
        return  # We hear of each vote, and a copy may be older.
    if counted.is_closed:
        votes = f"closed: {counted.votes or 'no votes'}"
    elif is_ours:
        votes = f"so far: {counted.votes or 'no votes'}"
    else:
        votes = f"{AS_OF}: {counted.votes}" if counted.votes else NOT_TOLD
    for holder in holders:
        polls.set_counts(db, holder.key, f"[{votes}]", now)


def note_reaction(db: Database, bots: Bots, reacted: Reacted, now: float) -> None:
    """Keeps a reaction if it is to one of our bots' posts."""
    post = reports.envelope(db, reacted.chat, reacted.message)
    if not post or post.sender not in bots or reacted.member in bots:
        return
    if reacted.emoji and hiding.is_ignored(db, reacted.chat, reacted.member):
        return
    conversation = ConversationId(post.sender, reacted.chat, post.topic)
    turn = posts.origin_of(db, conversation, reacted.message).turn
    reactions.put(db, reacted, min(reacted.date, now), turn)
