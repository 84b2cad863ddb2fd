"""Tells an edit that takes something back from one that only adds words or mends a slip."""

from difflib import get_close_matches

from tuppence.archive.words import stems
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
    if len(removed) > MOST_SLIPS:
        return True
    return any(
        not word.isalpha() or not get_close_matches(word, after - before, 1, LIKENESS)
        for word in removed
    )
