"""What counts as a word, for the index and for queries alike."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise

import opencc
import Stemmer

RULES = f"2 {unicodedata.unidata_version} {opencc.__version__} {Stemmer.version()}"
"""An index that was made under other rules is rebuilt. Raise the number when spelling changes."""

SEARCHED_TEXT = "text || printf(' %s %s', description, json_extract(media, '$.label'))"
"""SQL for all that a message is found by."""

LONGEST_WORD = 40  # characters; the rest of a word is ignored

# Scripts that put no spaces between words, or (Korean) join particles to them. Each character
# counts as a word, so real words of any length are found as phrases, with no dictionary.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005-\u3007\u3040-\u31ff\uac00-\ud7af"  # kana, Hangul
    "\u3400-\u9fff\U00020000-\U0003ffff]"  # Han
)
# Accents, Hebrew and Arabic vowel points, hamza, the stroke that stretches an Arabic word, joiners,
# variation selectors and skin tones.
DECORATION = re.compile(
    "[\u00ad\u0300-\u036f\u05b0-\u05bd\u0640\u064b-\u065f\u0670\u200d\ufe00-\ufe0f"
    "\U0001f3fb-\U0001f3ff]"
)
# Letters that Unicode keeps apart, although people type one for the other: those with a stroke, and
# those that differ between Arabic, Persian and Urdu keyboards.
ALIKE = str.maketrans("đħıłøکیىےہھەةۃ", "dhiloكيييههههه")
# A chat does not say which language a word is in, so its script decides.
LANGUAGE_OF_SCRIPT = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}


def searchable(text: str) -> str:
    """The words between spaces, in simplified Chinese and without case, accents or punctuation."""
    return "".join(map(_spell, unicodedata.normalize("NFKC", text)))


def stems(text: str) -> list[str]:
    """The words in order, without their endings."""
    return list(map(_stem, searchable(text).split()))


def spaced(words: Iterable[str]) -> str:
    """The words with one space around each, so that `in` finds whole words."""
    return f" {' '.join(words)} "


def terms(text: str) -> set[str]:
    """What a text is found by: its stems, and each two unspaced characters in a row."""
    words = stems(text)
    found = set(words)
    if not text.isascii():
        found.update(
            first + second
            for first, second in pairwise(words)
            if _is_unspaced(first) and _is_unspaced(second)
        )
    return found


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    word = word[:LONGEST_WORD]
    script = unicodedata.name(word[0], "").partition(" ")[0]
    language = LANGUAGE_OF_SCRIPT.get(script)
    return (language and _stemmer(language).stemWord(word)) or word


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)  # With no cache of its own, threads can share it.


@cache
def _simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


@cache
def _spell(character: str) -> str:
    if DECORATION.match(character):
        return ""
    category = unicodedata.category(character)
    if category == "Nd":  # a digit, in any script
        return str(int(character))
    is_letter = category[0] in "LMN"
    if is_letter and UNSPACED.match(character):
        return f" {_simplifier().convert(character)} "
    if character in "Йй":  # It is a letter of its own, and Russian endings depend on it.
        return "й"
    if is_letter:
        decomposed = unicodedata.normalize("NFD", character.casefold())
        return DECORATION.sub("", decomposed).translate(ALIKE)
    # "Cn" is what this Python does not know yet, mostly new emoji. C++ and C# are not just C.
    if category in ("So", "Cn") or character in "+#":
        return f" {character} "
    return " "


_is_unspaced = lru_cache(maxsize=20_000)(UNSPACED.match)
