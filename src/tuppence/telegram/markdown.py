"""Turns Markdown into text and entities. Only the marks of bold, code and links are removed.

A CommonMark parser would also eat the stars of `2**3**4`, backslashes and indentation.
"""

import re
from dataclasses import replace

from tuppence.core.messenger import Entity, Text
from tuppence.telegram.utf16 import narrow, widen

LONGEST_URL = 2000  # A link and its address must fit in one message, with room to spare.
# Thai and CJK, where a mark touches the words around it.
UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7af\uf900-\ufaff\uff00-\uffef"
LETTER = rf"[^\W{UNSPACED}]"
MARKUP = re.compile(
    rf"""
    # A fenced block. One that is never closed runs to the end.
    ^[ \t]*+ (?P<fence>`{{3,}}+)
        (?: (?P<language>[A-Za-z0-9+\#._-]*+) [ \t\r]*+\n | (?=[^`\n]*+\n) )
        (?P<pre>(?s:.*?)) (?: \n?^[ \t]*+ (?P=fence)`*+ [ \t\r]*+$ | \Z )
    # Inline code, then a link. Brackets may pair up inside its address.
    | (?<![`\\])(?<!{LETTER}) (?P<ticks>`++) (?P<code>.+?) (?<!`)(?P=ticks)(?!`)
    | (?<![!\\]) \[ (?P<text_link>[^\[\]\n]++) \]
        \( (?P<url>https?://(?:[^\s()]|\([^\s()]*+\))++) \)
    # Bold. Stars with a word, a bracket or a slash outside them are powers, arguments or globs.
    | (?<![*\\]) (?: (?<!{LETTER})(?<![)\]/]) | (?=\*++[{UNSPACED}]) )
        (?P<stars>\*{{2,3}}+) (?![\s*])
        (?P<bold>(?:`[^`\n]*+`|(?!\*\*).){{1,4096}}+)
        (?<![\s\\/(]) (?: (?<=[:{UNSPACED}]) | (?!\*++{LETTER}) ) (?P=stars)(?!\*)
    """,
    re.VERBOSE | re.MULTILINE,
)


def parse(source: str) -> Text:
    text, entities = _parse(widen(narrow(source)))
    return Text(narrow(text), tuple(entities))


def _parse(source: str) -> tuple[str, list[Entity]]:
    text = ""
    position = 0
    entities: list[Entity] = []
    for found in MARKUP.finditer(source):
        kind = next(
            kind for kind in ("pre", "code", "text_link", "bold") if found[kind] is not None
        )
        content, nested = (found[kind], []) if kind in ("pre", "code") else _parse(found[kind])
        if not content.strip() or len(found["url"] or "") > LONGEST_URL:
            continue
        text += source[position : found.start()]
        url = narrow(found["url"]) if found["url"] else None
        entities.append(Entity(kind, len(text), len(content), url, found["language"] or None))
        # Telegram lets nothing but styles lie inside a link.
        entities += [
            replace(each, offset=len(text) + each.offset)
            for each in nested
            if not url or each.type == "bold"
        ]
        text += content
        position = found.end()
    return text + source[position:], entities
