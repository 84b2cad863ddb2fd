"""Turns what a model wrote for `send` into the Markdown that members should read."""

from collections.abc import Sequence

import regex

from tuppence.context.line_index import LineIndex
from tuppence.context.names import YOU, Reader
from tuppence.context.slips import mended
from tuppence.models.types import ToolSpec

CODE = r"(?s:```.*?(?:```|\Z))|`[^`\n]+`"
# Before these, "@Al" is only the start of a word. Chinese and Thai put no space after a name.
WORD_GOES_ON = r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}0-9_#]|-\p{Latin}"
NAME = rf"(?i){CODE}|(?P<at>(?<![a-z0-9_/\[=.@])@)?(?P<label>\L<labels>)(?!{WORD_GOES_ON})"


def for_members(text: str, index: LineIndex, reader: Reader, tools: Sequence[ToolSpec]) -> str:
    """The bare words, which may be none.

    Each @Name is linked to its member, who may have no username. The #2 of a label such as Ana#2
    is dropped, since members know nothing of it.
    """
    text = mended(text, tools)
    if "@" not in text and "#" not in text:
        return text
    lower = text.lower()
    members = {name.lower(): id for id, (_, name) in index.labels.items() if name.lower() in lower}

    def shown(found: regex.Match[str]) -> str:
        if not (label := found["label"]):
            return found[0]
        name = (found["at"] or "") + regex.sub(r"#\d+$", "", label)
        member = members.get(label.lower(), 0)
        if name == f"@{YOU}":
            return f"@{reader.me.username}"
        if found["at"] and member > 0 and label.lower() not in index.usernames:
            return f"[{name}](tg://user?id={member})"
        return name

    return regex.sub(NAME, shown, text, labels=[YOU, *members])
