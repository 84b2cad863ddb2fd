"""Finding the messages of one chat that best answer a hazy question, or a few keywords."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from tuppence.archive.database import Database
from tuppence.archive.keys import KeyRange, key_range
from tuppence.archive.searching import search, vectors
from tuppence.archive.searching.question import read_question
from tuppence.archive.searching.ranking import Ranking, best, graded, scaled, weigh
from tuppence.archive.searching.search import AMONG_KEYS, Found, Query
from tuppence.archive.searching.search_index import any_of, look_up, sent_by
from tuppence.archive.searching.vectors import Meaning
from tuppence.archive.talk import messages
from tuppence.core.chat import DAY

PROMISING = 400  # messages; many share a passage
MOST_PASSAGES = 50
PASSAGE = 41  # lines
TOLD_LATER = 7 * DAY

MOST_REPLIES = 100  # to as many of the best messages
REPLY = 0.92  # what a message's score is worth to a reply, however far away that is
WEAKEST = 0.2  # the share of the best score below which a message is not worth its tokens


def recall(
    db: Database, query: Query, limit: int, now: datetime, meaning: Meaning | None = None
) -> Found:
    """The messages that best answer a query, the best first. `now` is in the chat's zone.

    Its words need not all match. Its other parts are filters, as for `search`.
    """
    sought = read_question(db, query.chat, query.words, now)
    span = query.span(db)
    favoured = " AND ".join(query.conditions) or sent_by(sought.speakers)
    postings = look_up(db, span, [favoured, *map(any_of, sought.terms)])
    clues = [
        weigh(postings.keys[any_of(term)], weight, postings.messages)
        for term, weight in sought.terms.items()
    ]
    then = KeyRange(0, 0)
    if time := sought.time:
        then = key_range(db, query.chat, time.since - DAY, time.until + TOLD_LATER)
    ranking = Ranking(clues, postings.keys[favoured], then, is_filter=bool(query.conditions))

    cosines = vectors.nearest(db, span, meaning)
    similar = graded({hit.key: cosines[hit.key] for hit in search.fitting(db, query, [*cosines])})
    seeds = [*similar, *best(ranking.rough(), PROMISING)]
    passages = islice(_passages(db, query, seeds), MOST_PASSAGES + len(similar))
    scores = ranking.close(passages, similar)
    _pass_to_replies(db, query, scores)

    ids = {hit.key: hit.id for hit in search.fitting(db, query, [*scores])}
    scores = scaled({key: scores[key] for key in ids})
    ranked = [ids[key] for key in best(scores, limit) if scores[key] >= WEAKEST]
    found = messages.get(db, query.chat, ranked)
    return Found([found[id] for id in ranked if id in found], complete=postings.complete)


def _passages(db: Database, query: Query, seeds: list[int]) -> Iterator[list[int]]:
    """The keys around each of these, unless it lies well inside an earlier passage.

    Lines that do not fit the filters are among them, since they lend their words to the others.
    """
    unread = {hit.key: hit.id for hit in search.read(db, query, AMONG_KEYS, keys=seeds)}
    for seed in seeds:
        if seed in unread:
            keys = [hit.key for hit in search.neighbours(db, query, unread[seed], PASSAGE)]
            yield keys
            for key in keys[PASSAGE // 4 : -PASSAGE // 4]:
                unread.pop(key, None)


def _pass_to_replies(db: Database, query: Query, scores: dict[int, float]) -> None:
    parents = f"SELECT id FROM messages WHERE {AMONG_KEYS}"
    replying = f"chat = :chat AND reply_to IN ({parents}) LIMIT {MOST_REPLIES}"
    own = scores.copy()
    for reply in search.read(db, query, replying, keys=best(own, MOST_REPLIES)):
        scores[reply.key] = max(own.get(reply.key, 0), REPLY * own[reply.parent])
