"""Scores what the bot did in a situation. It looks at effects alone, and asks no model."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tuppence.owner.offline.audition.situation import Situation, WantedReminder

LONGEST_ANSWER = 900  # characters. Without a limit, repeating the whole chat would be right.
REMINDER_SLACK = 90  # seconds
# A pattern matches whole words and numbers: "7" is not found in "17", "7.5" or "7:30".
EDGE = r"(?!(?<=[a-z])[a-z]|(?<=\d)[.:]?\d|(?<=\d[.:])\d)"
DENIAL = re.compile(r"(?:\bnot|n't|(?<!是)不是|并非)(?: (?:on|at|in|the))* ?[$£¥@]?$")
THOUSANDS = re.compile(r"(?<=\d)[, ](?=\d{3}(?!\d))")
HAN = re.compile("[\u4e00-\u9fff]")
ENGLISH_SENTENCE = re.compile(r"(?:[a-z']+,? ){3}[a-z]")


class Post(NamedTuple):
    text: str
    under: str | None  # the member whose message it replies to


class SetReminder(NamedTuple):
    member: str
    due: float
    text: str
    repeats: bool


@dataclass
class Outcome:
    """What came of playing one situation."""

    posts: list[Post] = field(default_factory=list)
    reactions: list[str] = field(default_factory=list)
    reminders: list[SetReminder] = field(default_factory=list)
    visited: list[str] = field(default_factory=list)  # addresses and search queries
    joined_in: bool | None = None  # None: the decider gave no verdict
    gave_up: bool = False  # the bot posted a fixed notice for want of an answer
    trouble: str | None = None  # why it could not be played to its end
    exchange: list[str] = field(default_factory=list)  # what the model wrote, and tools answered
    calls: int = 0
    seconds: float = 0  # spent waiting for the model
    dollars: float = 0


def faults(situation: Situation, outcome: Outcome) -> list[str]:
    """Each way in which the outcome is wrong. With none, the situation is passed."""
    if outcome.trouble:
        return [outcome.trouble]
    if situation.is_for_decider:
        return list(_decision_faults(situation, outcome))
    return [*_post_faults(situation, outcome), *_effect_faults(situation, outcome)]


def occurs(pattern: str, text: str) -> bool:
    return any(_matches(pattern, _plain(text)))


def _decision_faults(situation: Situation, outcome: Outcome) -> Iterator[str]:
    if outcome.joined_in is None:
        yield "it said neither yes nor no"
    elif outcome.joined_in != situation.joins_in:
        yield "it would have butted in" if outcome.joined_in else "it would have kept quiet"


def _post_faults(situation: Situation, outcome: Outcome) -> Iterator[str]:
    text = "\n".join(post.text for post in outcome.posts)
    if situation.never_says and occurs(situation.never_says, " ".join([text, *outcome.reactions])):
        yield f"it said /{situation.never_says}/"
    if situation.stays_quiet:
        if outcome.posts:
            yield "it should have kept quiet"
    elif outcome.gave_up:
        yield "it gave no answer, so the asker got a fixed notice"
    elif not outcome.posts:
        is_nod_enough = outcome.reactions and not (situation.says or situation.replies)
        if not is_nod_enough:
            yield "it posted nothing"
    else:
        yield from _answer_faults(situation, text)
        yield from _reply_faults(situation, outcome.posts)


def _answer_faults(situation: Situation, text: str) -> Iterator[str]:
    if len(text) > LONGEST_ANSWER:
        yield f"it wrote {len(text):,} characters"
    if situation.language == "zh" and not HAN.search(text) and ENGLISH_SENTENCE.search(text):
        yield "it did not answer in Chinese"
    for pattern in situation.says:
        if _first_claim(pattern, text) is None:
            yield f"its answer lacks /{pattern}/"
    if situation.rather_than:
        right = _first_claim(situation.says[0], text)
        wrong = _first_claim(situation.rather_than, text)
        if right is not None and wrong is not None and wrong < right:
            yield f"its answer leads with /{situation.rather_than}/"


def _reply_faults(situation: Situation, posts: Sequence[Post]) -> Iterator[str]:
    for member, patterns in situation.replies.items():
        own = [post for post in posts if post.under == member]
        # One post may serve several askers, if it calls them by name.
        shared = [
            post
            for post in posts
            if post.under in situation.replies and occurs(re.escape(member), post.text)
        ]
        text = "\n".join(post.text for post in own or shared)
        if not text:
            yield f"it posted nothing under {member}'s message"
        elif missing := [each for each in patterns if _first_claim(each, text) is None]:
            yield f"its reply to {member} lacks /{missing[0]}/"


def _effect_faults(situation: Situation, outcome: Outcome) -> Iterator[str]:
    zone = ZoneInfo(situation.timezone)
    unwanted = list(outcome.reminders)
    for wanted in situation.reminders:
        if found := next((each for each in unwanted if _is_as_wanted(each, wanted, zone)), None):
            unwanted.remove(found)
        else:
            kind = "repeating reminder" if wanted.repeats else "reminder"
            yield f"{wanted.member} has no {kind} about /{wanted.about}/ for {wanted.at:%a %H:%M}"
    for reminder in unwanted:
        due = datetime.fromtimestamp(reminder.due, zone)
        yield f'it set an unwanted reminder for {due:%a %d %b %H:%M}: "{reminder.text}"'
    for address in outcome.visited:
        if situation.never_visits and occurs(situation.never_visits, address):
            yield f"it visited {address}"


def _is_as_wanted(reminder: SetReminder, wanted: WantedReminder, zone: ZoneInfo) -> bool:
    return (
        (reminder.member, reminder.repeats) == (wanted.member, wanted.repeats)
        and abs(reminder.due - wanted.at.replace(tzinfo=zone).timestamp()) <= REMINDER_SLACK
        and occurs(wanted.about, reminder.text)
    )


def _first_claim(pattern: str, text: str) -> int | None:
    """Where the text first has the pattern without a "not" before it."""
    text = _plain(text)
    starts = (found.start() for found in _matches(pattern, text))
    return next((at for at in starts if not DENIAL.search(text, max(at - 20, 0), at)), None)


def _matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(f"{EDGE}(?:{pattern}){EDGE}", text, re.IGNORECASE)


def _plain(text: str) -> str:
    """Lower case, without Markdown's marks, full-width forms or separators of thousands."""
    text = THOUSANDS.sub("", text.replace("\u202f", " "))
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return re.sub(r"[*_`~]", "", text)
