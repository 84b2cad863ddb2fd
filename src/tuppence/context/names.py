"""What members are called in front of a model. No name can pass for another, or for a rank."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from zoneinfo import ZoneInfo

import regex

from tuppence.context.screening import Filter
from tuppence.core.chat import Sender

YOU = "you"
NAME_LENGTH = 24

INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u2800]|[^\P{C}\s]")
# Brackets of every script, and the signs of the line format.
NOT_IN_A_NAME = regex.compile(r"[\p{Ps}\p{Pe}:∶꞉ː<>@#|→\s]+")
FALSE_RANK = regex.compile(r"\p{Ps}\s*(?:owner|admin(?:istrator)?)\b\s*\p{Pe}?", regex.IGNORECASE)
# A mark that is part of a letter counts: Hùng is not Hưng, and มิน is not มีน.
NOT_A_LETTER = regex.compile(r"[\p{P}\s]+|(?<=[\p{Latin}\p{Cyrillic}\p{Greek}\p{P}\s])\p{Mn}+")
# Cyrillic and Greek letters, and digits, that are drawn like Latin ones in either case.
LOOKALIKES = str.maketrans(
    "авекмнорстухіјѕԁһαβεζηικμνορτυχɑ01",
    "abekmhopctyxijsdhabezhikmnoptyxaol",
)
UPRIGHT_STROKES = str.maketrans("IІΙӀ1", "lllll")
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
EMOJI_PARTS = r"\p{Variation_Selector}\u200d\u20e3"  # `\w` takes them for letters.
WORD_LETTER = rf"[\w--[{UNSPACED}{EMOJI_PARTS}]]"
# Korean has spaces, but attaches its particles to a name.
WORD_ENDING = rf"[{WORD_LETTER}--\p{{Hangul}}]"


@dataclass(frozen=True)
class Reader:
    """The bot for which lines are written, and what it knows of the chat."""

    me: Sender
    zone: ZoneInfo
    owners: Mapping[int, str] = field(default_factory=dict)  # their names here, or "", by id
    admins: Collection[int] = ()
    filter: Filter = Filter()  # noqa: RUF009

    def rank_of(self, sender: Sender) -> str:
        if sender.id in self.owners:
            return "owner"
        return "admin" if sender.id in self.admins else ""


class Names:
    """Gives each speaker a label of their own: their name, with #2 if it looks like another's."""

    def __init__(self, reader: Reader, labels: dict[int, tuple[str, str]] | None = None) -> None:
        """`labels` holds each sender's name and label so far, by id. New ones are added to it."""
        self._reader = reader
        self._labels = {} if labels is None else labels
        self._taken = _all_looks(YOU, reader.me.name, *(each for _, each in self._labels.values()))
        # Whoever speaks first, an owner keeps the plain name.
        self._reserved = _all_looks(*(plain_name(name) for name in reader.owners.values() if name))

    def label(self, sender: Sender) -> str:
        if sender.id == self._reader.me.id:
            return YOU
        name, label = self._labels.get(sender.id, (None, ""))
        if name != sender.name:
            self._taken -= _looks(label)
            label = self._free_label(sender)
            self._taken |= _looks(label)
            self._labels[sender.id] = sender.name, label
        return label

    def _free_label(self, sender: Sender) -> str:
        reserved = () if sender.id in self._reader.owners else self._reserved
        name = plain_name(sender.name)
        for number in count(1):
            label = name if number == 1 else f"{name}#{number}"
            if _looks(label).isdisjoint(self._taken) and _looks(label).isdisjoint(reserved):
                break
        return label


def plain_name(name: str) -> str:
    """A name without anything invisible, and without the signs that lines are built from."""
    visible = INVISIBLE.sub("", unicodedata.normalize("NFKC", name))
    plain = (
        NOT_IN_A_NAME.sub(" ", FALSE_RANK.sub("", visible)).strip()[:NAME_LENGTH].strip()
        or "someone"
    )
    return f"~{plain}" if plain[0].isdigit() else plain  # or it would read as a line number


def is_named(member: Sender, text: str) -> bool:
    """Whether the text holds the member's first name or username."""
    names = filter(None, (plain_name(member.name).split()[0], member.username))
    return bool(name_pattern(*names).search(unicodedata.normalize("NFKC", text)))


@lru_cache(1024)
def name_pattern(*names: str) -> regex.Pattern[str]:
    """A pattern that finds any of the names, with one group for each.

    A name counts as a whole word in scripts with spaces, and anywhere in scripts without.
    """
    groups = []
    for name in (unicodedata.normalize("NFKC", name) for name in names):
        before = f"(?<!{WORD_LETTER})" if regex.match(WORD_LETTER, name[0], regex.V1) else ""
        after = f"(?!{WORD_ENDING})" if regex.match(WORD_LETTER, name[-1], regex.V1) else ""
        groups.append(f"{before}({regex.escape(name)}){after}")
    return regex.compile("|".join(groups), regex.V1 | regex.IGNORECASE)


def _all_looks(*labels: str) -> set[str]:
    return {look for label in labels for look in _looks(label)}


@lru_cache(4096)
def _looks(label: str) -> frozenset[str]:
    """What a hasty reader may see in a label. Labels that share one of these can be mixed up.

    There are two, because "lan" looks like both "Lan" and "Ian", which are not alike.
    """
    name, _, number = label.partition("#")
    letters = NOT_A_LETTER.sub("", name) or name
    in_any_case = letters.casefold().translate(LOOKALIKES)
    as_drawn = letters.translate(UPRIGHT_STROKES).translate(LOOKALIKES)
    return frozenset({f"{in_any_case}#{number}", f"drawn {as_drawn}#{number}"})
