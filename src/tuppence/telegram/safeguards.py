"""Keeps a post from being used against the group: it pings few people, and no link hides its aim.

Members and web pages can talk a model into writing anything, so this is done in code.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from tuppence.core.messenger import Entity, Text
from tuppence.telegram.utf16 import narrow, widen

MOST_PINGS = 10
JOINER = "\u2060"  # It is invisible, and after an @ it keeps Telegram from seeing a handle.
# Telegram finds handles by itself, except in code and in the path of an address.
HANDLE = re.compile(
    r"""https?://[a-z0-9.-]{1,253}\.[a-z]{2,}[/?#][^\s<>"«»\x80-\uffff]*"""
    r"|(?<![a-z0-9_])@(?P<handle>[a-z0-9_]{3,32})(?![a-z0-9_])",
    re.IGNORECASE | re.ASCII,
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
ADDRESS_CHARACTERS = re.compile(rf"(?:{LETTER}|[./:@-]){{0,100}}")


def safeguard(post: Text) -> Text:
    """Makes a whole post safe. Call it before the post is split, so that all parts count."""
    return _limit_pings(_spell_out(post, _misleading_links(post)))


def without_entities(part: Text) -> Text:
    """The same words with no formatting. Links are spelled out, and it pings nobody new."""
    spelled = _spell_out(part, (entity for entity in part.entities if entity.url))
    in_code = [(at + 1, JOINER) for at, _, is_code in _handles(spelled) if is_code]
    return replace(part, text=_insert(spelled, in_code).text, entities=())


def _limit_pings(post: Text) -> Text:
    """Lets the first few people be notified. The others' names stay, and do nothing."""
    mentions: list[tuple[int, str | int]] = [
        (at, handle) for at, handle, is_code in _handles(post) if not is_code
    ]
    mentions += [(entity.offset, entity.user) for entity in post.entities if entity.user]
    mentions.sort(key=lambda mention: mention[0])
    people = list(dict.fromkeys(person for _, person in mentions))
    spared = set(people[MOST_PINGS:])
    entities = tuple(entity for entity in post.entities if entity.user not in spared)
    joiners = [(at + 1, JOINER) for at, who in mentions if who in spared and isinstance(who, str)]
    return _insert(Text(post.text, entities), joiners)


def _handles(post: Text) -> Iterator[tuple[int, str, bool]]:
    """Yields each handle's offset, its lower-case name, and whether it lies in code."""
    text = widen(post.text)
    is_code = bytearray(len(text))
    for entity in post.entities:
        if entity.type in ("code", "pre"):
            is_code[entity.offset : entity.offset + entity.length] = b"\1" * entity.length
    for found in HANDLE.finditer(text):
        if found["handle"]:
            yield found.start(), found["handle"].lower(), bool(is_code[found.start()])


def _misleading_links(post: Text) -> Iterator[Entity]:
    """Yields each link whose label reads as some other address."""
    text = widen(post.text)
    for link in post.entities:
        if link.url:
            shown = [_bare(address) for address in ADDRESS.findall(_label(text, link))]
            real = _bare(link.url)
            if not all(FILE_NAME.fullmatch(each) or _describes(each, real) for each in shown):
                yield link


def _label(text: str, link: Entity) -> str:
    """A link's label as the eye reads it, with the letters that touch it on either side."""
    start = link.offset
    stop = start + link.length
    before = _leading_address(text[max(0, start - 100) : start][::-1])[::-1]
    after = _leading_address(text[stop : stop + 100])
    label = unicodedata.normalize("NFKC", narrow(before + text[start:stop] + after))
    visible = "".join(c for c in label if unicodedata.category(c) not in ("Cf", "Mn"))
    return visible.replace("。", ".")


def _leading_address(text: str) -> str:
    found = ADDRESS_CHARACTERS.match(text)
    return found[0] if found else ""


def _bare(address: str) -> str:
    """An address without the parts that people leave out, or the punctuation after it."""
    return re.sub(r"^(https?://)?(www\.)?", "", address.lower()).rstrip("/.,;:!?)")


def _describes(shown: str, real: str) -> bool:
    """Whether `shown` is the real address, the start of it, or its site."""
    subdomains = r"([a-z0-9-]+\.)*"
    return bool(re.match(rf"{subdomains}{re.escape(shown)}($|[/?#])", real))


def _spell_out(post: Text, links: Iterable[Entity]) -> Text:
    """Turns these links into plain words, each followed by its address."""
    text = widen(post.text)
    chosen = set(links)
    addresses = []
    for link in chosen:
        end = link.offset + link.length
        if text[link.offset : end] != widen(link.url or ""):
            addresses.append((end, f" ({link.url})"))
    kept = tuple(entity for entity in post.entities if entity not in chosen)
    return _insert(Text(post.text, kept), addresses)


def _insert(post: Text, additions: list[tuple[int, str]]) -> Text:
    """Inserts each string at its offset, and moves the entities along."""
    if not additions:
        return post
    text = widen(post.text)
    offsets: list[int] = []
    added = []
    pieces = []
    for offset, addition in sorted(additions):
        pieces += [text[offsets[-1] if offsets else 0 : offset], addition]
        offsets.append(offset)
        added.append(len(widen(addition)))
    pieces.append(text[offsets[-1] :])
    shifts = [0, *accumulate(added)]
    entities = []
    for entity in post.entities:
        end = entity.offset + entity.length
        new_start = entity.offset + shifts[bisect_right(offsets, entity.offset)]
        new_end = end + shifts[bisect_left(offsets, end)]
        entities.append(replace(entity, offset=new_start, length=new_end - new_start))
    return Text(narrow("".join(pieces)), tuple(entities))
