"""Reading a question, or a few keywords: what to look for, whom it names, and which time."""

import re
from datetime import datetime
from functools import cache
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.searching.search_index import any_of, attachment_term, sender_term
from tuppence.archive.searching.words import UNSPACED, searchable, spaced, stems, terms
from tuppence.context.named_times import NamedTime, named_time
from tuppence.core.chat import DAY

# How much a term counts beside a word of a spaced language.
CHARACTER = 0.5  # Each unspaced character is also in two pairs.
PAIR = 0.4
NAME_OR_TIME = 0.2  # Who said it, and when, seldom stand in the message itself.

TOLD_LATER = 7 * DAY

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
CHINESE_QUESTION_WORDS = """
    什么时候 为什么 是什么 有没有 是不是 怎么样 什么 怎么 为啥 哪个 哪些 哪里 哪儿 哪种 多少 如何
    来着 之前 上次 当时 后来 那个 这个 有人 群里
"""
# "What did she buy?" is answered by "I bought", which no stemmer knows.
IRREGULAR_FORMS = """
    begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    child/children choose/chose/chosen come/came draw/drew/drawn drink/drank/drunk
    drive/drove/driven eat/ate/eaten fall/fell/fallen feel/felt find/found fly/flew/flown
    forget/forgot/forgotten get/got/gotten give/gave/given go/goes/went/gone grow/grew/grown
    hear/heard hold/held keep/kept know/knew/known leave/left lend/lent lose/lost make/made
    mean/meant meet/met pay/paid ride/rode/ridden run/ran see/saw/seen sell/sold send/sent
    sing/sang/sung sleep/slept speak/spoke/spoken spend/spent steal/stole/stolen swim/swam
    take/took/taken teach/taught think/thought throw/threw/thrown wear/wore/worn win/won
    write/wrote/written
"""
ATTACHMENT_WORDS = {
    "photo": "photo picture pic image screenshot 照片 图片 截图 相片",
    "sticker": "sticker 贴纸 表情",
    "gif": "gif 动图",
    "video": "video clip 视频 影片",
    "voice": "voice 语音",
    "audio": "audio song 音频",
    "file": "file document 文件 文档 档案",
}
NAME_PART = re.compile(rf"(?:{UNSPACED.pattern}){{2,}}|(?:(?!{UNSPACED.pattern})[^\W_]){{2,}}")


class Sought(NamedTuple):
    clues: dict[str, float]
    """Conditions for the index, each with its weight. Empty if it has no topic."""
    speakers: tuple[int, ...]
    time: NamedTime | None

    @property
    def by_a_speaker(self) -> str:
        return any_of(map(sender_term, self.speakers))

    @property
    def period(self) -> tuple[int, int]:
        """When the named time was probably spoken of. Empty if none is named."""
        return (self.time.since - DAY, self.time.until + TOLD_LATER) if self.time else (0, 0)


def read_question(db: Database, chat: int, text: str, now: datetime) -> Sought:
    time = named_time(text, now)
    names = _names_in(db, chat, text)
    speakers = tuple(member for members in names.values() for member in members)
    whole = _spelled(text)
    labels = [*names, _spelled(time.words)] if time else [*names]
    if whole in labels:  # It is one keyword, which merely is a name too.
        return Sought(_clues(terms(text)), (), time)
    topic = whole
    for label in [*labels, *map(_spelled, CHINESE_QUESTION_WORDS.split())]:
        topic = topic.replace(label, " | ")
    clues = _clues({term for piece in topic.split("|") for term in terms(piece)} - _fillers())
    if clues:
        said_of_it = {term for label in labels for term in terms(label)} - _fillers()
        clues = {any_of([term]): NAME_OR_TIME for term in said_of_it if len(term) > 1} | clues
    elif not labels:
        clues = _clues(terms(text))
    return Sought(clues, speakers, time)


def topic_terms(text: str) -> dict[str, float]:
    """The terms that say what a text is about, each with its weight."""
    return {term: _weight(term) for term in sorted(terms(text) - _fillers())}


def _clues(found: set[str]) -> dict[str, float]:
    return {any_of(_forms().get(term, [term])): _weight(term) for term in sorted(found)}


def _weight(term: str) -> float:
    return 1 if not UNSPACED.match(term) else CHARACTER if len(term) == 1 else PAIR


@cache
def _fillers() -> set[str]:
    return set(stems(FILLERS))


@cache
def _forms() -> dict[str, list[str]]:
    """Maps a term that has other forms, such as "buy" and "bought", to all of them."""
    forms = {}
    for group in IRREGULAR_FORMS.split():
        forms.update(dict.fromkeys(stems(group), stems(group)))
    for kind, words in ATTACHMENT_WORDS.items():
        for word in words.split():
            term = "".join(stems(word))
            forms[term] = [term, attachment_term(kind)]
    return forms


def _names_in(db: Database, chat: int, text: str) -> dict[str, list[int]]:
    """The members that a text names, by the spelled words that do so.

    A whole name or a username counts however it is written. A part of a name does not in lower
    case, where it is more likely an everyday word.
    """
    whole = _spelled(text)
    words = set(whole.split()) - set(FILLERS.split())
    handles = set(re.findall(r"\w+", text.lower(), re.ASCII)) - set(FILLERS.split())
    not_lower_case = _spelled(NAME_PART.sub(_unless_lower_case, text))
    found: dict[str, list[int]] = {}
    rows = db.each(
        "SELECT member, name, username, spelled FROM names WHERE chat = ? AND member NOT IN "
        "(SELECT member FROM ignored WHERE chat = names.chat)",
        (chat,),
    )
    for member, name, username, its_words in rows:
        if username.lower() in handles:
            found.setdefault(_spelled(username), []).append(member)
        if words.isdisjoint(its_words.split()):
            continue
        if len(name) > 1 and _spelled(name) in whole:
            found.setdefault(_spelled(name), []).append(member)
            continue
        for part in _parts(name):
            if part in not_lower_case and not words.isdisjoint(part.split()):
                found.setdefault(part, []).append(member)
    # "Ana Li" does not also name every other Ana.
    return {
        label: members
        for label, members in found.items()
        if not any(label in longer and label != longer for longer in found)
    }


def _unless_lower_case(word: re.Match[str]) -> str:
    return "" if word[0].islower() else word[0]


def _parts(name: str) -> list[str]:
    """The spelled parts of a name. In a Chinese or Korean one, the given name is a part too."""
    parts = NAME_PART.findall(name)
    parts += [part[1:] for part in parts if len(part) == 3 and UNSPACED.match(part)]
    return [_spelled(part) for part in parts]


def _spelled(text: str) -> str:
    return spaced(searchable(text).split())
