"""Scoring messages for a question: roughly from the index, then closely in their passages.

In a chat the answer is often a short line whose topic stands only in the lines around it. So a
word counts for its own message (as in BM25), less and less for the next few, and a little for the
whole conversation. All scores are by key.
"""

import heapq
import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.archive.keys import KeyRange

REACH = 24  # lines on either side for which a word still counts
# What a word is worth elsewhere, as a share of its worth for the message that holds it.
NEXT_LINE = 0.7
LINE_BEFORE = 0.6
FADING = 0.8  # for each line further away
CONVERSATION = 0.35  # more, for every line within REACH
NEARNESS = [
    *(LINE_BEFORE * FADING**lines for lines in reversed(range(REACH))),
    1.0,
    *(NEXT_LINE * FADING**lines for lines in range(REACH)),
]

MEANING = 0.7  # what the closest meaning is worth beside the best words
SPEAKER_FLOOR = 0.15  # is added to a named speaker's line, where the best score is 1
SPEAKER_LIFT = 2.0
NEAR_SPEAKER = 3  # keys; those get the square root of the speaker's lift
TIME_LIFT = 2.0

MOST_KEYS = 10_000  # that the rough scores take from the index, those of the rarest clues first
MOST_SIMILAR = 60
CELL = 32  # keys, which the rough scores take for one conversation


class Clue(NamedTuple):
    keys: Sequence[int]  # of the messages that hold it
    worth: float


def weigh(keys: Sequence[int], weight: float, messages: int) -> Clue:
    rarity = math.log(1 + (messages - len(keys) + 0.5) / (len(keys) + 0.5))
    return Clue(keys, weight * rarity)


@dataclass(frozen=True)
class Ranking:
    clues: list[Clue]
    theirs: Sequence[int]  # the keys of what the named speakers said, in order
    then: KeyRange  # when the named time was probably spoken of
    is_filter: bool  # whether a result must be one of `theirs`, so that only lines near them count

    def rough(self) -> dict[int, float]:
        """Scores the messages that hold a clue, without reading them."""
        by_key: defaultdict[int, float] = defaultdict(float)
        by_cell: defaultdict[int, float] = defaultdict(float)
        for keys, worth in sorted(self.clues, key=lambda clue: len(clue.keys)):
            if by_key and len(by_key) + len(keys) > MOST_KEYS:
                break
            for key in keys[-MOST_KEYS:]:
                by_key[key] += worth
            for cell in {key // CELL for key in keys[-MOST_KEYS:]}:
                by_cell[cell] += worth
        return self._lifted({key: by_key[key] + by_cell[key // CELL] for key in by_key}, REACH)

    def close(
        self, passages: Iterable[Sequence[int]], similar: Mapping[int, float]
    ) -> dict[int, float]:
        """Scores the lines of these passages. `similar` is closeness in meaning."""
        # Blanks set the passages too far apart to touch.
        row = [key for passage in passages for key in [*[0] * REACH, *passage]]
        by_words: defaultdict[int, float] = defaultdict(float)
        for keys, worth in self.clues:
            holding = dict.fromkeys(set(row).intersection(keys), worth)
            for key, score in _spread(row, holding).items():
                by_words[key] += score
        scores = scaled(by_words)
        for key, score in scaled(_spread(row, similar)).items():
            scores[key] = scores.get(key, 0) + MEANING * score
        return self._lifted(scores, NEAR_SPEAKER)

    def _lifted(self, scores: dict[int, float], reach: int) -> dict[int, float]:
        """Favours the named speakers, what is within reach of their lines, and the named time."""
        theirs = self.theirs
        scores = scaled(scores)
        for key in scores:
            nearby = theirs[bisect(theirs, key - reach - 1) : bisect(theirs, key + reach)]
            if key in nearby:
                scores[key] = (scores[key] + SPEAKER_FLOOR) * SPEAKER_LIFT
            elif nearby:
                scores[key] *= math.sqrt(SPEAKER_LIFT)
            elif self.is_filter:
                scores[key] = 0
            if self.then.first <= key <= self.then.last:
                scores[key] *= TIME_LIFT
        return scores


def _spread(row: Sequence[int], strengths: Mapping[int, float]) -> dict[int, float]:
    """Gives each line the most that it gets from any of these, by how near it is in the row."""
    scores: dict[int, float] = {}
    for place, source in enumerate(row):
        if strength := strengths.get(source):
            for key, nearness in zip(
                row[place - REACH : place + REACH + 1], NEARNESS, strict=False
            ):
                score = strength * (nearness + CONVERSATION)
                if key and score > scores.get(key, 0):
                    scores[key] = score
    return scores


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


def scaled(scores: dict[int, float]) -> dict[int, float]:
    """The scores, scaled so that the best is 1."""
    highest = max(scores.values(), default=0) or 1
    return {key: score / highest for key, score in scores.items()}
