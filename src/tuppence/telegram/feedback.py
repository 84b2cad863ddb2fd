"""Reads what members say without words: votes and reactions."""

from tuppence.core.messenger import PollCounted, Reacted
from tuppence.telegram.utf16 import narrow
from tuppence.telegram.words import Json

STAND_INS = {"custom_emoji": "🙂", "paid": "⭐"}  # for reactions that are no plain emoji


def read_poll(poll: Json, chat: int | None = None, message: int | None = None) -> PollCounted:
    counts = [(option["text"], int(option["voter_count"])) for option in poll["options"]]
    voters = int(poll["total_voter_count"])
    votes = ""
    if any(count for _, count in counts):
        votes = f"{' / '.join(f'{text}: {count}' for text, count in counts)}; {voters} voted"
    elif voters:  # Telegram gives 0 for a count that it hides.
        votes = f"{voters} voted; the counts are hidden"
    return PollCounted(narrow(poll["id"]), narrow(votes), bool(poll["is_closed"]), chat, message)


def polls_in(update: Json) -> list[PollCounted]:
    """The polls that an update's message holds, or replies to."""
    message = update.get("message") or update.get("edited_message") or {}
    return [
        read_poll(each["poll"], int(each["chat"]["id"]), int(each["message_id"]))
        for each in (message, message.get("reply_to_message", {}))
        if "poll" in each
    ]


def read_reaction(change: Json) -> Reacted:
    member = change.get("user") or change["actor_chat"]
    emoji = frozenset(
        narrow(each.get("emoji") or STAND_INS[each["type"]]) for each in change["new_reaction"]
    )
    chat = int(change["chat"]["id"])
    return Reacted(chat, int(change["message_id"]), int(member["id"]), int(change["date"]), emoji)
