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
from tuppence.telegram.utf16 import narrow, widen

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
    post = _spell_out(post, [link for link in post.entities if _misleads(post.text, link)])
    handles = _handles(post, in_code=False)
    mentions = handles | {entity.offset: entity.user for entity in post.entities if entity.user}
    # The first few people are notified. The others' names stay, and do nothing.
    spared = set(list(dict.fromkeys(mentions[at] for at in sorted(mentions)))[MOST_PINGS:])
    kept = [entity for entity in post.entities if entity.user not in spared]
    return _append(post.text, kept, {at: JOINER for at in handles if handles[at] in spared})


def unformatted(part: Text) -> Text:
    """The same words with only their spoilers. Links are spelled out, and nobody new is pinged."""
    links = [entity for entity in part.entities if entity.url]
    spelled = _spell_out(Text(widen(part.text), part.entities), links)
    spoilers = [entity for entity in spelled.entities if entity.type == "spoiler"]
    plain = _append(spelled.text, spoilers, dict.fromkeys(_handles(spelled, in_code=True), JOINER))
    return replace(part, text=narrow(plain.text), entities=plain.entities)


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


def _spell_out(post: Text, links: list[Entity]) -> Text:
    """Turns these links into plain words, each followed by its address."""
    addresses = {
        link.end - 1: widen(f" ({link.url})")
        for link in links
        if post.text[link.offset : link.end] != link.url
    }
    chosen = set(links)
    return _append(post.text, [each for each in post.entities if each not in chosen], addresses)


def _append(text: str, entities: Iterable[Entity], additions: dict[int, str]) -> Text:
    """Adds each string after the character at its offset, and moves the entities along."""
    cells = [character + additions.get(at, "") for at, character in enumerate(text)]
    moved = [0, *accumulate(map(len, cells))]
    stretched = (
        replace(each, offset=moved[each.offset], length=moved[each.end] - moved[each.offset])
        for each in entities
    )
    return Text("".join(cells), tuple(stretched))
