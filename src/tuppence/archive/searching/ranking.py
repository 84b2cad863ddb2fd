"""Scoring messages for a question: roughly from the index, then closely in their passages.

In a chat the answer is often a short line whose topic stands only in the lines around it. So a
word counts for its own message (as in BM25), less and less for the next few, and a little for the
whole conversation.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from tuppence.archive.searching.passages import REACH, Passages
from tuppence.archive.searching.question import Clue, Question
from tuppence.archive.searching.search_index import KeySet, Postings, sender_term
from tuppence.archive.searching.stretches import Keys

# What a word is worth elsewhere, as a share of its worth for the message that holds it.
NEXT_LINE = 0.7
LINE_BEFORE = 0.6
FADING = 0.8  # for each line further away
CONVERSATION = 0.5  # for every line within REACH
# What a message's score is worth to those that replies link to it.
REPLY = 0.92
REPLIED_TO = 0.8

LENGTH_DISCOUNT = 0.2  # for a long message, which holds many words by chance
MEANING = 0.7  # what the closest meaning is worth beside the best words
WEAKEST = 0.2  # the share of the best score below which a message is not worth its tokens

# What a question names scores (score + floor) * lift, where the best score is 1.
SPEAKER_FLOOR = 0.15
TIME_FLOOR = 0.1
TIME_LIFT = 2.0
NEAR_SPEAKER = 3  # lines; those get the square root of the speaker's lift

MOST_KEYS = 10_000  # that the rough scores take from the index, those of the rarest clues first
CELL_BITS = 4  # To them a conversation is 16 keys, with as many on either side.

NEARNESS = [
    *(LINE_BEFORE * FADING**lines for lines in reversed(range(REACH))),
    1.0,
    *(NEXT_LINE * FADING**lines for lines in range(REACH)),
]


class WeighedClue(NamedTuple):
    messages: int  # how many hold it
    terms: frozenset[str]
    in_a_line: float
    in_a_conversation: float


class Ranking:
    def __init__(self, question: Question, postings: Postings) -> None:
        self._question = question
        self._postings = postings
        weighed = [self._weigh(clue) for clue in question.clues]
        self._clues = sorted((clue for clue in weighed if clue.messages), key=lambda c: c.messages)
        self._speakers = {sender_term(speaker) for speaker in question.speakers}
        # A name says more about someone who seldom speaks: 2 at one message in ten, at most 3.
        share = (postings.count(self._speakers) + 1) / (postings.messages + 1)
        self._speaker_lift = min(3.0, 1.5 - math.log10(share) / 2)

    def _weigh(self, clue: Clue) -> WeighedClue:
        total = self._postings.messages
        holding = min(total, self._postings.count(clue.terms))
        rarity = math.log(1 + (total - holding + 0.5) / (holding + 0.5))
        # The share of conversations that hold it. Words come in bursts, so it is about as if a
        # conversation were half as long and they came at random.
        share = -math.expm1(-REACH * (holding + 0.5) / (total + 1))
        in_a_conversation = CONVERSATION * -math.log(share)
        return WeighedClue(
            holding, clue.terms, clue.weight * rarity, clue.weight * in_a_conversation
        )

    def promising(
        self, keys: Keys, named_keys: Keys, required: Collection[Collection[str]], most: int
    ) -> list[int]:
        """The keys whose passages are worth reading, the best first.

        `named_keys` span the time that the question names. A result must have one term of each
        group in `required`, so a key must at least be near such a message.
        """
        scores = self._rough_scores(keys)
        for group in required:
            scores = self._lifted_near(scores, group, own=2, near=1, far=0)
        if self._speakers:
            lift = self._speaker_lift
            scores = self._lifted_near(scores, self._speakers, own=lift, near=lift**0.5, far=1)
        if named_keys.last:
            for key in scores:
                if named_keys.first <= key <= named_keys.last:
                    scores[key] *= TIME_LIFT
        best = heapq.nlargest(most, zip(scores.values(), scores, strict=True))
        return [key for score, key in best if score]

    def _rough_scores(self, keys: Keys) -> dict[int, float]:
        own: defaultdict[int, float] = defaultdict(float)
        around: defaultdict[int, float] = defaultdict(float)
        room = MOST_KEYS
        for clue in self._clues:
            if own and clue.messages > room:
                break
            holding = list(islice(self._postings.keys(clue.terms), room))
            room -= len(holding)
            for_itself = clue.in_a_line / 2
            for key in holding:
                own[key] += for_itself
            for_its_cells = for_itself + clue.in_a_conversation
            for cell in _cells_around(holding):
                around[cell] += for_its_cells
        first, last = keys
        return {key: own[key] + around[key >> CELL_BITS] for key in own if first <= key <= last}

    def _lifted_near(
        self, scores: dict[int, float], terms: Collection[str], own: float, near: float, far: float
    ) -> dict[int, float]:
        """Each score times a factor, by whether its message has one of the terms or is near one."""
        holding = self._postings.among(terms, KeySet(scores))
        if self._postings.count(terms) > MOST_KEYS:  # Then nearly everything is near one.
            return {key: score * (own if key in holding else near) for key, score in scores.items()}
        cells = _cells_around(list(self._postings.keys(terms)))
        return {
            key: score * (own if key in holding else near if key >> CELL_BITS in cells else far)
            for key, score in scores.items()
        }

    def scores(self, passages: Passages, similar: Mapping[int, float]) -> dict[int, float]:
        """The scores of the messages worth showing, by key. `similar` is closeness in meaning."""
        scores = _scaled(self._by_words(passages))
        if similar:
            shape = [nearness + CONVERSATION for nearness in NEARNESS]
            for key, score in _scaled(passages.by_key(passages.strongest(similar, shape))).items():
                scores[key] = scores.get(key, 0) + MEANING * score
            scores = _scaled(scores)
        _pass_along_replies(scores, passages)
        self._lift_what_is_named(scores, passages)
        scores = _scaled({key: score for key, score in scores.items() if passages.lines[key].fits})
        return {key: score for key, score in scores.items() if score >= WEAKEST}

    def _by_words(self, passages: Passages) -> dict[int, float]:
        lines = passages.lines
        if not lines:
            return {}
        usual_length = fmean(line.length for line in lines.values()) + 1
        candidates = KeySet(lines)
        scores = passages.blank()
        for _, terms, in_a_line, in_a_conversation in self._clues:
            own = {}
            for key in self._postings.among(terms, candidates):
                length = min(lines[key].length / usual_length, 2)
                own[key] = in_a_line / (1 + LENGTH_DISCOUNT * (length - 1)) + in_a_conversation
            shape = [in_a_line * nearness + in_a_conversation for nearness in NEARNESS]
            passages.spread(scores, own, shape)
        return passages.by_key(scores)

    def _lift_what_is_named(self, scores: dict[int, float], passages: Passages) -> None:
        speakers = set(self._question.speakers)
        theirs = {key for key, line in passages.lines.items() if line.sender in speakers}
        near = passages.near(theirs, NEAR_SPEAKER)
        since, until = self._question.period
        for key, line in passages.lines.items():
            is_then = since <= line.date < until
            score = scores.get(key, 0)
            if not score and not (is_then and key in theirs):
                continue
            if key in theirs:
                score = (score + SPEAKER_FLOOR) * self._speaker_lift
            elif key in near:
                score *= self._speaker_lift**0.5
            if is_then:
                score = (score + TIME_FLOOR) * TIME_LIFT
            scores[key] = score


def _pass_along_replies(scores: dict[int, float], passages: Passages) -> None:
    before = scores.copy()
    for key, line in passages.lines.items():
        if line.parent in passages.lines:
            if (score := REPLY * before.get(line.parent, 0)) > scores.get(key, 0):
                scores[key] = score
            if (score := REPLIED_TO * before.get(key, 0)) > scores.get(line.parent, 0):
                scores[line.parent] = score


def _cells_around(keys: Collection[int]) -> set[int]:
    cells = {key >> CELL_BITS for key in keys}
    return cells.union([cell - 1 for cell in cells], [cell + 1 for cell in cells])


def _scaled(scores: dict[int, float]) -> dict[int, float]:
    """The scores, scaled so that the best is 1."""
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}
