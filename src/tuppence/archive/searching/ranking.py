"""Scoring messages for a question: roughly from the index, then closely in their passages.

In a chat the answer is often a short line whose topic stands only in the lines around it. So a
word counts for its own message (as in BM25), less and less for the next few, and a little for the
whole conversation.
"""

import heapq
import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from tuppence.archive.searching.passages import REACH, Passages
from tuppence.archive.searching.question import Sought
from tuppence.archive.searching.search_index import Postings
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
MOST_SIMILAR = 60
CELL_BITS = 4  # To them a conversation is 16 keys, with as many on either side.

NEARNESS = [
    *(LINE_BEFORE * FADING**lines for lines in reversed(range(REACH))),
    1.0,
    *(NEXT_LINE * FADING**lines for lines in range(REACH)),
]


class Clue(NamedTuple):
    keys: Sequence[int]  # of the messages that hold it
    in_a_line: float
    in_a_conversation: float


class Ranking:
    def __init__(self, question: Sought, postings: Postings) -> None:
        self._question = question
        self._clues = [
            weigh(keys, weight, postings.messages)
            for condition, weight in question.clues.items()
            if (keys := postings.keys[condition])
        ]
        self._theirs = postings.keys[question.by_a_speaker]
        # A name says more about someone who seldom speaks: 2 at one message in ten, at most 3.
        share = (len(self._theirs) + 1) / (postings.messages + 1)
        self._speaker_lift = min(3.0, 1.5 - math.log10(share) / 2)

    def promising(self, named_keys: Keys, required: Sequence[int] | None, most: int) -> list[int]:
        """The keys whose passages are worth reading, the best first.

        `named_keys` span the time that the question names. A result must be one of `required`,
        so a key must at least be near one.
        """
        scores: defaultdict[int, float] = defaultdict(float)
        by_cell: defaultdict[int, float] = defaultdict(float)
        room = MOST_KEYS
        for keys, in_a_line, in_a_conversation in sorted(self._clues, key=lambda c: len(c.keys)):
            room -= len(keys)
            if scores and room < 0:
                break
            for key in keys[-MOST_KEYS:]:
                scores[key] += in_a_line / 2
            cells = {key >> CELL_BITS for key in keys[-MOST_KEYS:]}
            for cell in {cell + step for cell in cells for step in (-1, 0, 1)}:
                by_cell[cell] += in_a_line / 2 + in_a_conversation
        for key in scores:
            scores[key] += by_cell[key >> CELL_BITS]
            scores[key] *= self._speaker_lift ** _closeness(key, self._theirs)
            if required is not None:
                scores[key] *= _closeness(key, required)
            if named_keys.first <= key <= named_keys.last:
                scores[key] *= TIME_LIFT
        return best(scores, most)

    def scores(self, passages: Passages, similar: Mapping[int, float]) -> dict[int, float]:
        """The scores of the messages worth showing, by key. `similar` is closeness in meaning."""
        scores = scaled(self._by_words(passages))
        shape = [nearness + CONVERSATION for nearness in NEARNESS]
        for key, score in scaled(passages.spread(similar, shape)).items():
            scores[key] += MEANING * score
        scores = scaled(scores)
        _pass_along_replies(scores, passages)
        self._lift_what_is_named(scores, passages)
        scores = scaled({key: score for key, score in scores.items() if passages.lines[key].fits})
        return {key: score for key, score in scores.items() if score >= WEAKEST}

    def _by_words(self, passages: Passages) -> dict[int, float]:
        lines = passages.lines
        usual_length = fmean([line.length for line in lines.values()] or [0]) + 1
        scores = dict.fromkeys(lines, 0.0)
        for keys, in_a_line, in_a_conversation in self._clues:
            holding = dict.fromkeys(lines.keys() & keys, 1.0)
            shape = [in_a_line * nearness + in_a_conversation for nearness in NEARNESS]
            for key, score in passages.spread(holding, shape).items():
                if key in holding:
                    length = min(lines[key].length / usual_length, 2)
                    score = in_a_line / (1 + LENGTH_DISCOUNT * (length - 1)) + in_a_conversation
                scores[key] += score
        return scores

    def _lift_what_is_named(self, scores: dict[int, float], passages: Passages) -> None:
        theirs = dict.fromkeys(passages.lines.keys() & self._theirs, 1.0)
        near = passages.spread(theirs, [1] * (2 * NEAR_SPEAKER + 1))
        since, until = self._question.period
        for key, score in scores.items():
            is_then = since <= passages.lines[key].date < until
            if key in theirs and (score or is_then):
                score = (score + SPEAKER_FLOOR) * self._speaker_lift
            elif key in near:
                score *= self._speaker_lift**0.5
            scores[key] = (score + TIME_FLOOR) * TIME_LIFT if score and is_then else score


def best(scores: Mapping[int, float], most: int) -> list[int]:
    """The keys with the highest scores above 0. Among equals, the newest come first."""
    ranked = heapq.nlargest(most, zip(scores.values(), scores, strict=True))
    return [key for score, key in ranked if score > 0]


def graded(cosines: Mapping[int, float]) -> dict[int, float]:
    """The keys that are nearest in meaning, the nearest first, each with 1 down to 0."""
    nearest = best(cosines, MOST_SIMILAR)
    # Each model has its own range of cosines, so only the differences tell.
    floor = min((cosines[key] for key in nearest), default=0) - 1e-3
    return scaled({key: cosines[key] - floor for key in nearest})


def weigh(keys: Sequence[int], weight: float, messages: int) -> Clue:
    rarity = math.log(1 + (messages - len(keys) + 0.5) / (len(keys) + 0.5))
    # The share of conversations that hold it. Words come in bursts, so it is about as if a
    # conversation were half as long and they came at random.
    share = -math.expm1(-REACH * (len(keys) + 0.5) / (messages + 1))
    return Clue(keys, weight * rarity, weight * CONVERSATION * -math.log(share))


def _closeness(key: int, keys: Sequence[int]) -> float:
    """1 if the key is one of these, which are in order, and half of that if it is near one."""
    nearby = keys[bisect(keys, key - REACH) : bisect(keys, key + REACH)]
    return (bool(nearby) + (key in nearby)) / 2


def _pass_along_replies(scores: dict[int, float], passages: Passages) -> None:
    before = scores.copy()
    for key, line in passages.lines.items():
        if line.parent in scores:
            scores[key] = max(scores[key], REPLY * before[line.parent])
            scores[line.parent] = max(scores[line.parent], REPLIED_TO * before[key])


def scaled(scores: dict[int, float]) -> dict[int, float]:
    """The scores, scaled so that the best is 1."""
    highest = max(scores.values(), default=0) or 1
    return {key: score / highest for key, score in scores.items()}
