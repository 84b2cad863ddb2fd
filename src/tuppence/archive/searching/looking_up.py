"""Finding the passages of one chat's documents that best answer a question."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from statistics import fmean

from tuppence.archive.database import Database
from tuppence.archive.keys import KeyRange, key_range
from tuppence.archive.memory import documents
from tuppence.archive.searching import vectors
from tuppence.archive.searching.question import topic_terms
from tuppence.archive.searching.ranking import MEANING, Clue, best, graded, scaled, weigh
from tuppence.archive.searching.search_index import any_of, look_up
from tuppence.archive.searching.vectors import Meaning
from tuppence.archive.searching.words import stems, terms

MOST_FOUND = 40
CLOSELY_READ = 100  # passages, or earlier questions
EARLIER_MESSAGES = 50_000  # among which like questions are sought
ASKED_BEFORE = 0.7  # what the most similar earlier question is worth beside the best words
SATURATION = 1.2  # These two are BM25's usual k1 and b.
LENGTH_DISCOUNT = 0.75


def best_passages(
    db: Database, chat: int, words: str, meaning: Meaning | None = None, least: float = 0
) -> list[int]:
    """Their keys, the best first. There are none unless one scores as `least` rare words do."""
    weights = topic_terms(words)
    with db.snapshot():
        keys = documents.keys(db, chat)
        clues = _clues(db, keys, weights)
        rough = _sums(clues.values())
        earlier = _asked_before(db, chat, weights)
        similar = graded(vectors.nearest(db, keys, meaning))
        found = documents.passages(db, chat, {*best(rough, CLOSELY_READ), *earlier, *similar})
    usual = fmean([each.tokens for each in found] or [1])
    by_words = {each.key: _score(each, each.tokens / usual, clues) for each in found}
    if max(by_words.values(), default=0) < least * math.log(1 + keys.last - keys.first):
        return []
    scores = {
        key: score + ASKED_BEFORE * earlier.get(key, 0) + MEANING * similar.get(key, 0)
        for key, score in scaled(by_words).items()
    }
    return best(scores, MOST_FOUND)


def _clues(db: Database, keys: KeyRange, weights: dict[str, float]) -> dict[str, Clue]:
    postings = look_up(db, keys, [any_of(term) for term in weights])
    return {
        term: weigh(postings.keys[any_of(term)], weight, postings.messages)
        for term, weight in weights.items()
    }


def _sums(clues: Collection[Clue]) -> dict[int, float]:
    sums: defaultdict[int, float] = defaultdict(float)
    for clue in clues:
        for key in clue.keys:
            sums[key] += clue.worth
    return sums


def _score(passage: documents.StoredPassage, length: float, clues: dict[str, Clue]) -> float:
    """BM25, in which a word of the title counts once more."""
    words = f"{passage.citation} {passage.text}"
    counts = Counter(stems(words)) | Counter(terms(words))
    title = terms(passage.citation)
    damping = SATURATION * (1 + LENGTH_DISCOUNT * (length - 1))
    return sum(
        clue.worth * (counts[term] * (SATURATION + 1) / (counts[term] + damping) + (term in title))
        for term, clue in clues.items()
    )


def _asked_before(db: Database, chat: int, weights: dict[str, float]) -> dict[int, float]:
    """The passages that answered like questions, each with 1 down to 0."""
    first, last = key_range(db, chat)
    likeness = _sums(
        _clues(db, KeyRange(max(first, last - EARLIER_MESSAGES), last), weights).values()
    )
    answered = documents.that_answered(db, chat, best(likeness, CLOSELY_READ))
    return scaled(
        {answered[key]: likeness[key] for key in sorted(answered, key=likeness.__getitem__)}
    )
