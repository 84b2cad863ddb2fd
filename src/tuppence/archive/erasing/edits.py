"""Tells an edit that takes something back from one that only adds words or mends a slip."""

from difflib import get_close_matches

from tuppence.archive.searching.words import stems
from tuppence.core.chat import Message

LIKENESS = 0.75  # of a misspelt word to its mended form
MOST_SLIPS = 3


def takes_words_back(old: Message, new: Message) -> bool:
    """Whether a file, a number or a word is gone, and not just spelled a little otherwise."""
    if old.media and old.media.key != (new.media and new.media.key):
        return True
    if old.text == new.text:
        return False
    before = set(stems(old.text))
    after = set(stems(new.text))
    removed = before - after
    added = after - before
    if len(removed) > MOST_SLIPS:
        return True
    # In Chinese each character is a word, and a slip is one wrong character.
    if len(removed) == 1 and added and len(word := min(removed)) == 1 and word.isalpha():
        return False
    return not all(_is_misspelling(word, added) for word in removed)


def _is_misspelling(word: str, mended: set[str]) -> bool:
    has_swapped_letters = sorted(word) in map(sorted, mended)
    return word.isalpha() and (
        has_swapped_letters or bool(get_close_matches(word, mended, 1, LIKENESS))
    )
