"""`/status` in an owner's private chat: all chats, today and this month."""

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.bot.console.screens import Words, shortened
from tuppence.core.chat import ConversationId
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.money import money

CHATS_SHOWN = 20
TITLE_CHARACTERS = 40


def status(db: Database, chats: Chats, caps: Caps, bot: int, now: float, words: Words) -> str:
    month, today = caps.shared(None, now)
    replies = reports.replies(db, None, caps.midnight(now))
    lines = [
        words(
            "overview-today", spent=money(today.spent), cap=money(today.dollars), replies=replies
        ),
        words("overview-month", spent=money(month.spent), cap=money(month.dollars)),
        "",
    ]
    this_month = {chat: ledger.spent(db, chat, month.period) for chat in chats.with_owners()}
    listed = [chat for chat, spent in this_month.items() if spent or not chats.is_owners(chat)]
    listed.sort(key=this_month.__getitem__, reverse=True)
    for chat in listed[:CHATS_SHOWN]:
        own = caps.shared(chat, now)[-1]
        line = words(
            "overview-chat",
            chat=shortened(chats.title(chat), TITLE_CHARACTERS),
            spent=money(own.spent),
            cap=money(own.dollars),
            month=money(this_month[chat]),
        )
        blocked = chats.blocked_reason(ConversationId(bot, chat))
        lines.append(line + (words(f"overview-{blocked}") if blocked else ""))
    if rest := listed[CHATS_SHOWN:]:
        dollars = money(sum(this_month[chat] for chat in rest))
        lines.append(words("overview-rest", count=len(rest), month=dollars))
    return "\n".join(lines)
