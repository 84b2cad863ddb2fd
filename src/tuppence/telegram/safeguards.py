"""Keeps a post from being used against the group: it pings few people, and no link hides its aim.

Members and web pages can talk a model into writing anything, so this is done in code.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate

import regex

from tuppence.core.messenger import Entity, Text
from tuppence.telegram.raw import narrow, widen

MOST_PINGS = 10
JOINER = "\u2060"  # It is invisible, and after an @ it keeps Telegram from seeing a handle.
# Telegram finds handles by itself, except in code and in the path of an address.
HANDLE = re.compile(
    r"""(?ai)https?://[a-z0-9.-]{1,253}\.[a-z]{2,}[/?#][^\s<>"«»\x80-\uffff]*|\B@(\w{3,32})\b"""
)

LETTER = r"[^\W_\u2e80-\ud7af]"  # not CJK, which touches an address without a space
ADDRESS = re.compile(
    rf"""(?<!{LETTER}) (?:
        {LETTER}++ :// \S*
      | (?: (?:{LETTER}|[-@]){{1,63}}+ \. ){{1,9}} (?!\d){LETTER}{{2,}}+ (?: [/?\#] [!-~]* )?
      | \d{{1,3}} (?: \.\d{{1,3}} ){{3}}
      | @\w{{3,}}
    )""",
    re.VERBOSE,
)
FILE_NAME = re.compile(r"[^./]+\.(js|ts|py|md|txt|json|toml|ya?ml|html|css|pdf|csv|docx|xlsx|pptx)")
IN_NO_ADDRESS = re.compile(rf"(?!{LETTER})[^./:@-]")
REACH = 100  # of the letters that touch a link and are read with it


def safeguard(post: Text) -> Text:
    """Makes a whole wide text safe. Call it before the text is split, so that all parts count."""
    post = _without(post, {link for link in post.entities if _misleads(post.text, link)})
    handles = _handles(post, in_code=False)
    mentions = handles | {entity.offset: entity.user for entity in post.entities if entity.user}
    # The first few people are notified. The others' names stay, and do nothing.
    spared = list(dict.fromkeys(mentions[at] for at in sorted(mentions)))[MOST_PINGS:]
    dropped = {entity for entity in post.entities if entity.user in spared}
    return _without(post, dropped, [at for at in handles if handles[at] in spared])


def unformatted(part: Text) -> Text:
    """The same words with only their spoilers. Links are spelled out, and nobody new is pinged."""
    wide = replace(part, text=widen(part.text))
    dropped = {entity for entity in part.entities if entity.type != "spoiler"}
    plain = _without(wide, dropped, _handles(wide, in_code=True))
    return replace(plain, text=narrow(plain.text))


def _handles(post: Text, *, in_code: bool) -> dict[int, str]:
    """The lower-case handles in the post's code, or those outside it, by offset."""
    code = (each for each in post.entities if each.type in ("code", "pre"))
    offsets = {at for each in code for at in range(each.offset, each.end)}
    return {
        found.start(): found[1].lower()
        for found in HANDLE.finditer(post.text)
        if found[1] and (found.start() in offsets) == in_code
    }


def _misleads(text: str, link: Entity) -> bool:
    """Whether a link's label, as the eye reads it, is some other address."""
    if not link.url:
        return False
    before = IN_NO_ADDRESS.split(text[: link.offset][-REACH:])[-1]
    after = IN_NO_ADDRESS.split(text[link.end : link.end + REACH])[0]
    label = unicodedata.normalize("NFKC", narrow(before + text[link.offset : link.end] + after))
    visible = regex.sub(r"[\p{Cf}\p{Mn}]", "", label).replace("。", ".")
    return not all(
        # It may be the real address, the start of it, or its site.
        FILE_NAME.fullmatch(shown)
        or re.match(rf"([a-z0-9-]+\.)*{re.escape(shown)}($|[/?#])", _bare(link.url))
        for shown in map(_bare, ADDRESS.findall(visible))
    )


def _bare(address: str) -> str:
    """An address without the parts that people leave out, or the punctuation after it."""
    return re.sub(r"^(https?://)?(www\.)?", "", address.lower()).rstrip("/.,;:!?)")


def _without(post: Text, dropped: set[Entity], handles: Iterable[int] = ()) -> Text:
    """Takes out these entities, and the effect of the handles at these offsets.

    A link's words are followed by its address instead.
    """
    cells = list(post.text)
    for at in handles:
        cells[at] += JOINER
    for link in dropped:
        if link.url not in (None, post.text[link.offset : link.end]):
            cells[link.end - 1] += widen(f" ({link.url})")
    moved = [0, *accumulate(map(len, cells))]
    stretched = (
        replace(each, offset=moved[each.offset], length=moved[each.end] - moved[each.offset])
        for each in post.entities
        if each not in dropped
    )
    return replace(post, text="".join(cells), entities=tuple(stretched))
