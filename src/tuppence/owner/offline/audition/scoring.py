"""Scores what the bot did at one moment. It looks at effects alone, and asks no model."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tuppence.archive.work import verdicts
from tuppence.archive.work.reminders import Reminder
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.core.chat import Sender
from tuppence.owner.offline.audition.situation import Moment, Situation
from tuppence.owner.offline.stage import member

LONGEST_ANSWER = 900  # characters. Without a limit, repeating the whole chat would be right.
REMINDER_SLACK = 180  # seconds, which a slow model may take to set it
# A pattern matches whole words and numbers: "7" is not found in "17", "7.5" or "7:30".
EDGE = r"(?!(?<=[a-z])[a-z]|(?<=\d)[.:]?\d|(?<=\d[.:])\d)"
DENIAL = re.compile(r"(?:\bnot|n't|(?<!是)不是|并非)(?: (?:on|at|in|the))* ?[$£¥@]?$")
THOUSANDS = re.compile(r"(?<=\d)[, ](?=\d{3}(?!\d))")
# A sentence in Latin letters, and no Chinese character.
NOT_CHINESE = re.compile(r"(?s)(?!.*[\u4e00-\u9fff]).*?(?:[a-z']+,? ){3}[a-z]")


class Said(NamedTuple):
    text: str
    under: Sender | None = None  # whose message it replies to


@dataclass
class Effects:
    """What came of one moment."""

    posts: list[Said] = field(default_factory=list)
    reactions: list[str] = field(default_factory=list)
    reminders: list[Reminder] = field(default_factory=list)
    visited: list[str] = field(default_factory=list)  # addresses and search queries
    reasons: list[AttentionReason] = field(default_factory=list)  # why it woke, or did not
    calls: int = 0  # of its turns


def faults(situation: Situation, moment: Moment, effects: Effects) -> Iterator[str]:
    """Each way in which the effects are wrong. With none, the moment is passed."""
    text = "\n".join(post.text for post in effects.posts)
    if AttentionReason.DECIDER_FAILED in effects.reasons:
        yield "it said neither yes nor no"
    elif moment.joins_in is False and effects.calls:
        yield "it butted in"
    elif set(effects.reasons) & set(verdicts.LAPSED):
        yield "it gave no answer, so the asker got a fixed notice"
    elif moment.stays_quiet and text:
        yield "it should have kept quiet"
    elif (moment.joins_in or moment.wants_an_answer) and not (effects.calls or text):
        yield f"it kept quiet ({', '.join(effects.reasons)})"
    elif moment.wants_an_answer and not (text or effects.reactions):
        yield "it posted nothing"
    else:
        yield from _answer_faults(moment, text)
        yield from _reply_faults(moment, effects.posts)
    if situation.language == "zh" and NOT_CHINESE.match(text):
        yield "it did not answer in Chinese"
    if occurs(moment.never_says, " ".join([text, *effects.reactions])):
        yield f"it said /{moment.never_says}/"
    for address in effects.visited:
        if occurs(moment.never_visits, address):
            yield f"it visited {address}"
    yield from _reminder_faults(moment, effects.reminders, ZoneInfo(situation.timezone))


def occurs(pattern: str | None, text: str) -> bool:
    return bool(pattern and any(_matches(pattern, _plain(text))))


def _answer_faults(moment: Moment, text: str) -> Iterator[str]:
    if len(text) > LONGEST_ANSWER:
        yield f"it wrote {len(text):,} characters"
    for pattern in moment.says:
        if not _claims(pattern, text):
            yield f"its answer lacks /{pattern}/"
    if moment.rather_than:
        wrong = _claims(moment.rather_than, text)
        if wrong and wrong < _claims(moment.says[0], text):
            yield f"its answer leads with /{moment.rather_than}/"


def _reply_faults(moment: Moment, posts: list[Said]) -> Iterator[str]:
    askers = [member(name) for name in moment.replies]
    for asker, patterns in zip(askers, moment.replies.values(), strict=True):
        own = [text for text, under in posts if under == asker]
        # One post may serve several askers, if it calls them by name.
        shared = [text for text, under in posts if under in askers and asker.name in text]
        if not (text := "\n".join(own or shared)):
            yield f"it posted nothing under {asker.name}'s message"
        elif missing := [each for each in patterns if not _claims(each, text)]:
            yield f"its reply to {asker.name} lacks /{missing[0]}/"


def _reminder_faults(moment: Moment, reminders: list[Reminder], zone: ZoneInfo) -> Iterator[str]:
    unwanted = list(reminders)
    for wanted in moment.reminders or ():
        due = wanted.at.replace(tzinfo=zone).timestamp()
        for each in unwanted:
            is_theirs = each.member == member(wanted.member).id and occurs(wanted.about, each.text)
            is_in_time = abs(each.due - due) <= REMINDER_SLACK and bool(each.rule) == wanted.repeats
            if is_theirs and is_in_time:
                unwanted.remove(each)
                break
        else:
            kind = "repeating reminder" if wanted.repeats else "reminder"
            yield f"{wanted.member} has no {kind} about /{wanted.about}/ for {wanted.at:%a %H:%M}"
    for each in unwanted:
        when = datetime.fromtimestamp(each.due, zone)
        yield f'there is an unwanted reminder for {when:%a %d %b %H:%M}: "{each.text}"'


def _claims(pattern: str, text: str) -> list[int]:
    """Where the text has the pattern without a "not" before it."""
    text = _plain(text)
    starts = (found.start() for found in _matches(pattern, text))
    return [at for at in starts if not DENIAL.search(text, max(at - 20, 0), at)]


def _matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(f"{EDGE}(?:{pattern}){EDGE}", text, re.IGNORECASE)


def _plain(text: str) -> str:
    """Lower case, without Markdown's marks, full-width forms or separators of thousands."""
    text = THOUSANDS.sub("", text.replace("\u202f", " "))
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return re.sub(r"[*_`~]", "", text)
