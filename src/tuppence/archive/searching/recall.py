"""Finding the messages of one chat that best answer a hazy question, or a few keywords."""

import heapq
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from tuppence.archive import messages
from tuppence.archive.database import Database
from tuppence.archive.searching import search, search_index
from tuppence.archive.searching.passages import read_around
from tuppence.archive.searching.question import Question, read_question
from tuppence.archive.searching.ranking import Ranking
from tuppence.archive.searching.search import Found, Query
from tuppence.archive.searching.search_index import sender_term
from tuppence.archive.searching.stretches import Keys, key_of_id_zero

PROMISING = 400  # messages; many share a passage
MOST_QUOTED = 50
MOST_NAMED = 100
MOST_SIMILAR = 60


class Meaning(NamedTuple):
    """The query's words as an embedding model sees them."""

    model: str
    embedding: Sequence[float]


@dataclass(frozen=True)
class Circumstances:
    """What ranking knows beside the query."""

    now: datetime  # in the chat's zone
    meaning: Meaning | None = None


def recall(db: Database, chat: int, query: Query, given: Circumstances, limit: int) -> Found:
    """The messages that best answer a query, the best first.

    Its words need not all match. Its other parts are filters, as for `search`.
    """
    with db.snapshot():
        question = read_question(db, chat, query.words, given.now)
        if not question.clues:
            return _newest_named(db, chat, query, question, limit)
        keys = search.keys_for(db, chat, query)
        zero = key_of_id_zero(keys.first)
        known = {zero + id for id in query.without}
        terms = [
            *(term for clue in question.clues for term in clue.terms),
            *(term for group in query.required_terms for term in group),
            *map(sender_term, question.speakers),
        ]
        postings = search_index.look_up(db, keys, set(terms))
        ranking = Ranking(question, postings)
        similar = _similar(db, keys, query, given.meaning, known) if given.meaning else {}
        seeds = [zero + id for id in _quoted(db, chat, query)]
        if not seeds:
            named_keys = search.key_range(db, chat, *question.period)
            promising = ranking.promising(keys, named_keys, query.required_terms, PROMISING)
            named = [zero + id for id in _named_speakers_then(db, chat, query, question)]
            seeds = [key for key in (*similar, *named, *promising) if key not in known]
        passages = read_around(db, chat, query, seeds, known, extra=len(similar))
        scores = ranking.scores(passages, similar)
        best = heapq.nlargest(limit, scores, key=lambda key: (scores[key], key))
        found = messages.get(db, chat, [key - zero for key in best])
        return Found([found[key - zero] for key in best], complete=postings.complete)


def _similar(
    db: Database, keys: Keys, query: Query, meaning: Meaning, known: Collection[int]
) -> dict[int, float]:
    """The keys of the messages nearest in meaning, the nearest first, each with 1 down to 0."""
    from tuppence.archive.searching import similarity

    cosines = similarity.nearest(db, keys, meaning.model, similarity.packed(meaning.embedding))
    fitting = db.rows(
        "SELECT key FROM visible WHERE key IN (SELECT value FROM json_each(:keys)) "
        f"AND {search.FITS_THE_FILTERS}",
        {"keys": str(list(cosines.keys() - known)), **query.filters},
    )
    best = heapq.nlargest(MOST_SIMILAR, (key for (key,) in fitting), key=cosines.__getitem__)
    if not best:
        return {}
    # Each model has its own range of cosines, so only the differences tell.
    floor = cosines[best[-1]] - 1e-3
    return {key: (cosines[key] - floor) / (cosines[best[0]] - floor) for key in best}


def _quoted(db: Database, chat: int, query: Query) -> list[int]:
    """The ids of the newest messages that hold the phrases which the query quotes."""
    phrases = "".join(found[0] for found in search.QUOTED.finditer(query.words))
    if not phrases:
        return []
    found = search.search(db, chat, replace(query, words=phrases), MOST_QUOTED)
    return [message.id for message in reversed(found.messages)]


def _named_speakers_then(db: Database, chat: int, query: Query, question: Question) -> list[int]:
    """The ids of a few messages that the named speakers wrote at the named time, on any topic."""
    if not question.speakers or not question.time:
        return []
    since, until = question.period
    query = replace(query, words="", senders=question.speakers, since=since, until=until)
    ids = [message.id for message in search.search(db, chat, query, MOST_NAMED).messages]
    return ids[::10]


def _newest_named(db: Database, chat: int, query: Query, question: Question, limit: int) -> Found:
    """The newest messages for a question with no topic: "what did Ana say yesterday?"."""
    if not question.speakers and not question.time:
        return Found([])
    query = replace(query, words="", senders=query.senders or question.speakers or None)
    if question.time:
        since = max(query.since, question.time.since)
        query = replace(query, since=since, until=min(query.until, question.time.until))
    found = search.search(db, chat, query, limit)
    return found._replace(messages=found.messages[::-1])
