"""`remember`: pins a member's own sentence, as `/remember` does. The model only points at it."""

import re
from functools import partial

from tuppence.archive.database import Database
from tuppence.bot.commands.pins import keep, texts_beside
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.tool import tool
from tuppence.core.chat import Message
from tuppence.core.errors import ToolFailure
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox

DESCRIPTION = (
    "Keep the asker's fact or standing wish for good. words: copied from their message. "
    "lore: an admin's, for all."
)
# A full stop may only abbreviate, as in "vs." or "Prof.", and a line break may lie within a list.
# A quotation is passed over whole. Only the group is an end.
SENTENCE_END = re.compile(
    r'["“「«].*?["”」»]'
    r"|((?<=[^\WA-Z]{4}\.|\s[a-z]{3}\.)\s+|(?<=[!?])\s+|(?<=[。！？])(?![”’」』）]))"
)
# After "etc." or "Yahoo!" these go on with the same sentence, whose start may hold a "never".
GOES_ON = re.compile(r"[a-zа-я\d]")
NOT_MID_WORD = "(?!(?<=[a-z])[a-z])"  # "egg" is not in "eggplant"
QUOTED_LINE = re.compile(r"^>.*", re.MULTILINE)


def remember_tool(db: Database, chats: Chats, outbox: Outbox) -> Tool:
    @tool(DESCRIPTION, acts=True, in_scripts=False)
    async def remember(context: ToolContext, words: str, lore: bool = False) -> Output:
        asker, words = context.asker_of(words)
        message, sentence = _sentence_with(context, asker.member, words)
        if lore and not context.reader.rank_of(message.sender):
            raise ToolFailure("not kept: only an admin adds to the lore")
        if message.sender.kind != "person" and not lore:
            raise ToolFailure("not kept: they are anonymous")
        phrase = partial(chats.phrase, message.chat)
        with db.transaction():
            if refusal := keep(db, message, sentence, phrase, is_lore=lore):
                raise ToolFailure(refusal)
            number = texts_beside(db, message, is_lore=lore).index(sentence) + 1
            receipt = phrase(
                "lore-shown" if lore else "remember-shown",
                name=message.sender.name,
                words=sentence,
                number=number,
            )
            outbox.notify(
                f"pinned {asker.id} {lore} {number}",  # The model may ask again after a failure.
                context.conversation,
                receipt,
                message.id,
                member=asker.member,
                is_silent=True,
            )
        context.speaker.note_answered(asker.member)
        return Output(
            "kept, and a receipt is posted. Add a human word if one is due, else write: pass",
            effect=Effect.DONE,
        )

    return remember


def _sentence_with(context: ToolContext, member: int, words: str) -> tuple[Message, str]:
    """The whole sentence that holds the words, from the newest of the member's own that does."""
    pieces = words.replace("@you", "").replace("’", "'").strip(' "“”.。').split()
    wanted = r"\s+".join(map(re.escape, pieces)).replace("'", "['’]")
    handle = re.compile(rf"@{context.reader.me.username}\b[\s,，]*", re.IGNORECASE | re.ASCII)
    for message in reversed(context.archive.get(context.line_index.recent_talk()).values()):
        text = handle.sub("", QUOTED_LINE.sub("", message.text))
        match = re.search(f"(?i){NOT_MID_WORD}{wanted}{NOT_MID_WORD}", text)
        if pieces and match and message.sender.id == member and not message.forwarded_from:
            ends = [*(end.end() for end in SENTENCE_END.finditer(text) if end.lastindex), len(text)]
            starts = (end for end in ends if end <= match.start() and not GOES_ON.match(text, end))
            start = max(starts, default=0)
            return message, text[start : min(end for end in ends if end >= match.end())].strip()
    raise ToolFailure("not kept: copy words from a message that the asker wrote themselves")
