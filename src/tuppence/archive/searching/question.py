"""Reading a question, or a few keywords: what to look for, whom it names, and which time."""

import re
from datetime import datetime
from functools import cache
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.searching.words import UNSPACED, searchable, spaced, stems, terms
from tuppence.context.named_times import NamedTime, named_time

# How much a term counts beside a word of a spaced language.
CHARACTER = 0.5  # Each unspaced character is also in two pairs.
PAIR = 0.4
NAME_OR_TIME = 0.2  # Who said it, and when, seldom stand in the message itself.

# A question needs these and its answer does not. In other languages, being common discounts them.
FILLERS = """
    a about again all also an and any anyone are as at be been being but by can could did do does
    doing for from had has have he her hers him his how i if in into is it its kind many me mention
    much my of on or our s said say she so some someone sort t tell that the their them then there
    these they this those to told type us was we were what when where which who whom whose why will
    with would you your
    的 了 是 吗 呢 吧 啊 呀 在 有 和 跟 他 她 它 我 你 们 这 那 个 谁 啥 哪 什 么 怎 着 过 得 地
    就 都 也 还 把 被 给 说
"""
NAME_PART = re.compile(rf"(?:{UNSPACED.pattern}){{2,}}|(?:(?!{UNSPACED.pattern})[^\W_]){{2,}}")


class Sought(NamedTuple):
    terms: dict[str, float]  # each with its weight
    speakers: tuple[int, ...]
    time: NamedTime | None


def read_question(db: Database, chat: int, text: str, now: datetime) -> Sought:
    time = named_time(text, now)
    names = _names_in(db, chat, text)
    labels = [*names, _spelled(time.words)] if time else [*names]
    rest = _spelled(text)
    if rest in labels:  # It is one keyword, which merely is a name too.
        return Sought(_weighed(terms(text)), (), time)
    for label in labels:
        rest = rest.replace(label, " ")
    speakers = tuple(member for each in names.values() for member in each)
    if topic := topic_terms(rest):
        return Sought(dict.fromkeys(topic_terms(text), NAME_OR_TIME) | topic, speakers, time)
    # "What did Ana say yesterday?" asks for any line of hers.
    return Sought(_weighed({f"@{id}" for id in speakers} or terms(text)), speakers, time)


def topic_terms(text: str) -> dict[str, float]:
    """The terms that say what a text is about, each with its weight."""
    return _weighed(terms(text) - _fillers())


def _weighed(found: set[str]) -> dict[str, float]:
    return {
        term: 1 if not UNSPACED.match(term) else CHARACTER if len(term) == 1 else PAIR
        for term in sorted(found)
    }


@cache
def _fillers() -> set[str]:
    return set(stems(FILLERS))


def _names_in(db: Database, chat: int, text: str) -> dict[str, list[int]]:
    """The members that a text names, by the spelled words that do so.

    A whole name or a username counts however it is written. A part of a name does not in lower
    case, where it is more likely an everyday word.
    """
    whole = _spelled(text)
    words = set(whole.split()) - set(FILLERS.split())
    not_lower_case = _spelled(
        NAME_PART.sub(lambda word: "" if word[0].islower() else word[0], text)
    )
    query = (
        "SELECT member, name, username FROM names WHERE chat = ?1 "
        "AND member NOT IN (SELECT member FROM ignored WHERE chat = ?1)"
    )
    found: dict[str, list[int]] = {}
    for member, name, username in db.rows(query, (chat,)):
        if words.isdisjoint(searchable(f"{name} {username}").split()):
            continue
        labels = [_spelled(each) for each in (name, username) if len(each) > 1]
        parts = [part for part in _parts(name) if part in not_lower_case]
        for label in [each for each in labels if each in whole] or parts:
            if not words.isdisjoint(label.split()):
                found.setdefault(label, []).append(member)
    # "Ana Li" does not also name every other Ana.
    return {
        label: members
        for label, members in found.items()
        if not any(label in longer and label != longer for longer in found)
    }


def _parts(name: str) -> list[str]:
    """The spelled parts of a name. In a Chinese or Korean one, the given name is a part too."""
    parts = NAME_PART.findall(name)
    parts += [part[1:] for part in parts if len(part) == 3 and UNSPACED.match(part)]
    return [_spelled(part) for part in parts]


def _spelled(text: str) -> str:
    return spaced(searchable(text).split())
