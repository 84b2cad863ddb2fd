"""What counts as a word, for the index and for queries alike."""

import re
import unicodedata

# Scripts that put no spaces between words, or (Korean) join particles to them. Each character is indexed by itself
# and a word is a phrase of them, so words of any length are found with no dictionary.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005-\u3007\u3040-\u31ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"  # kana, Han, Hangul
)
# Accents, Hebrew and Arabic vowel points, joiners, variation selectors and skin tones.
DECORATION = re.compile(
    "[\u00ad\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u200d\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]"
)
STROKED = str.maketrans(
    "đħıłø", "dhilo"
)  # Unicode does not split these into a letter and an accent.


class _Spellings(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, _spell(chr(code)))


_SPELLINGS = _Spellings()


def searchable(text: str) -> str:
    """Words between spaces, without case, accents or punctuation.

    The index forgets a message by spelling it again, so any change here needs a migration that rebuilds the index.
    """
    return unicodedata.normalize("NFKC", text).translate(_SPELLINGS)


def _spell(character: str) -> str:
    if DECORATION.match(character):
        return ""
    category = unicodedata.category(character)
    if category[0] in "LMN" and not UNSPACED.match(character):
        return DECORATION.sub("", unicodedata.normalize("NFD", character.casefold())).translate(
            STROKED
        )
    # "Cn" is what this Python does not know yet, mostly new emoji. With + and #, C++ and C# are not just C.
    if category[0] in "LMN" or category in ("So", "Cn") or character in "+#":
        return f" {character} "
    return " "
