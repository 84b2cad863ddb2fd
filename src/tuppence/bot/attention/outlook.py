"""Works out how often a bot would have joined in at another chattiness.

It takes a chat's recorded chances through the same threshold, cooldown and ceiling as the gates.
"""

import random
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.figures import judgements
from tuppence.archive.figures.charts import Scope
from tuppence.archive.figures.judgements import Chance, Said
from tuppence.archive.verdicts import ASSENTED, AttentionReason
from tuppence.bot.attention.bursts import CROWDED, MOVED_ON
from tuppence.bot.attention.gates import LONGEST_FOR_A_COOLDOWN
from tuppence.bot.attention.manners import MOST_JOINS, recent_talk, room_after, threshold_of
from tuppence.config.settings import AttentionSettings
from tuppence.core.chat import DAY

MOST_CHANCES = 3000
OVERTAKEN = (AttentionReason.OLD, AttentionReason.BUSY)


class Moment(NamedTuple):
    """A chance, with its place in the talk of its topic."""

    at: float
    topic: int
    position: int  # of its message
    heard: int  # messages by then
    last_call: float  # after this it is too late to join in
    probability: float


class Outlook:
    """One chat's recent past. It is false if the decider judged nothing in it."""

    def __init__(self, db: Database, scope: Scope, rules: AttentionSettings, now: float) -> None:
        assert scope.chat
        self._rules = rules
        chances = judgements.chances(db, scope, MOST_CHANCES)
        self.scores = [chance.probability for chance in chances if chance.probability is not None]
        since = chances[0].at if chances else now
        self.days = max((now - since) / DAY, 1)
        self.remarks = judgements.remarks(db, scope._replace(since=since))
        self._moments: list[Moment] = []
        if self.scores:
            talk = judgements.talk_from(db, scope.chat, min(each.message for each in chances))
            self._moments = self._placed(chances, talk)

    def __bool__(self) -> bool:
        return bool(self._moments)

    def posts_a_day(self, chattiness: float) -> float:
        """The remarks that nobody asks for. Silent turns use up no cooldown and no share."""
        if not self._rules.max_share:
            return 0
        recent = recent_talk(self._rules.max_share)
        joins: dict[int, list[int]] = defaultdict(list)  # positions, by topic
        free_at = 0.0
        posts = 0
        turns = 0
        posting = self.remarks.posted / self.remarks.turns if self.remarks.turns else 1
        for moment in self._moments:
            at = max(moment.at, free_at)
            if at > moment.last_call:
                continue
            latest = reversed(joins[moment.topic][-MOST_JOINS:])
            # Each of its own posts also pushes an older message out of the recent talk.
            used = sum(
                position >= moment.heard - recent + own for own, position in enumerate(latest, 1)
            )
            turns += moment.probability > threshold_of(chattiness, room_after(used))
            if round(turns * posting) > posts:
                joins[moment.topic].append(moment.position)
                free_at = at + self._rules.cooldown
                posts += 1
        return posts / self.days

    def _placed(self, chances: Sequence[Chance], talk: Sequence[Said]) -> list[Moment]:
        """A chance that was not judged gets the score of one that was.

        One that the talk overtook counts only if the bot's own remark had held it up, and then
        once for as many messages as one call would have judged.
        """
        ids: dict[int, list[int]] = defaultdict(list)
        dates: dict[int, list[int]] = defaultdict(list)
        for said in talk:
            ids[said.topic].append(said.id)
            dates[said.topic].append(said.date)
        dice = random.Random(0)
        moments = []
        held_until = 0.0
        judged_through: dict[int, int] = defaultdict(int)  # a position, by topic
        for at, message, topic, probability, reason in chances:
            position = bisect_left(ids[topic], message)
            if reason in ASSENTED:
                held_until = at + self._rules.cooldown
            is_overtaken = probability is None and reason in OVERTAKEN
            if is_overtaken and (at > held_until or position < judged_through[topic]):
                continue
            judged_through[topic] = max(judged_through[topic], position + CROWDED)
            written, *later = dates[topic][position : position + MOVED_ON + 1] or [int(at)]
            moved_on = later[MOVED_ON - 1 :]
            moment = Moment(
                at=at,
                topic=topic,
                position=position,
                heard=bisect_right(dates[topic], at),
                last_call=max(at, min([written + LONGEST_FOR_A_COOLDOWN, *moved_on])),
                probability=dice.choice(self.scores) if probability is None else probability,
            )
            moments.append(moment)
        return moments
