"""Finding the messages of one chat that best answer a hazy question, or a few keywords."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from tuppence.archive import messages
from tuppence.archive.database import Database
from tuppence.archive.searching import search, search_index, vectors
from tuppence.archive.searching.passages import Passages
from tuppence.archive.searching.question import Sought, read_question
from tuppence.archive.searching.ranking import Ranking, best, graded
from tuppence.archive.searching.search import Found, Query
from tuppence.archive.searching.stretches import Keys

MOST_PASSAGES = 50
PROMISING = 400  # messages; many share a passage
MOST_QUOTED = 50
MOST_NAMED = 100


class Meaning(NamedTuple):
    """The query's words as an embedding model sees them."""

    model: str
    embedding: Sequence[float]


class Circumstances(NamedTuple):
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
        keys = query.span(db, chat)
        conditions = filter(None, [*question.clues, question.by_a_speaker, query.condition])
        postings = search_index.look_up(db, keys, set(conditions))
        ranking = Ranking(question, postings)
        similar = _similar(db, keys, query, given.meaning) if given.meaning else {}
        seeds = _quoted(db, chat, query)
        if not seeds:
            named_keys = search.key_range(db, chat, *question.period)
            promising = ranking.promising(named_keys, postings.keys.get(query.condition), PROMISING)
            seeds = [*similar, *_named_speakers_then(db, chat, query, question), *promising]
        passages = Passages(db, chat, query, seeds, MOST_PASSAGES + len(similar))
        ids = [passages.lines[key].id for key in best(ranking.scores(passages, similar), limit)]
        found = messages.get(db, chat, ids)
        return Found([found[id] for id in ids], complete=postings.complete)


def _similar(db: Database, keys: Keys, query: Query, meaning: Meaning) -> dict[int, float]:
    """The keys of the messages nearest in meaning, the nearest first, each with 1 down to 0."""
    cosines = vectors.nearest(db, keys, *meaning)
    rows = db.rows(search.AMONG_KEYS, vars(query) | {"keys": list(cosines)})
    return graded({key: cosines[key] for key, *_ in rows})


def _quoted(db: Database, chat: int, query: Query) -> list[int]:
    """The keys of the newest messages that hold the phrases which the query quotes."""
    phrases = "".join(found[0] for found in search.QUOTED.finditer(query.words))
    return _newest(db, chat, replace(query, words=phrases), MOST_QUOTED) if phrases else []


def _named_speakers_then(db: Database, chat: int, query: Query, question: Sought) -> list[int]:
    """The keys of a few messages that the named speakers wrote at the named time, on any topic."""
    if not question.speakers or not question.time:
        return []
    since, until = question.period
    query = replace(query, words="", senders=question.speakers, since=since, until=until)
    return _newest(db, chat, query, MOST_NAMED)[::10]


def _newest(db: Database, chat: int, query: Query, most: int) -> list[int]:
    return [match.key for match in islice(search.matches(db, chat, query), most)]


def _newest_named(db: Database, chat: int, query: Query, question: Sought, limit: int) -> Found:
    """The newest messages for a question with no topic: "what did Ana say yesterday?"."""
    if not question.speakers and not question.time:
        return Found([])
    query = replace(query, words="", senders=query.senders or question.speakers or None)
    if question.time:
        since = max(query.since, question.time.since)
        query = replace(query, since=since, until=min(query.until, question.time.until))
    found = search.search(db, chat, query, limit)
    return found._replace(messages=found.messages[::-1])
