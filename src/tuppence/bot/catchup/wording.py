"""Words a catch-up or a report in Markdown. Its links, quotes and figures are made by code."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tuppence.archive.memory.digests import Digest
from tuppence.archive.memory.periods import Stretch, Talk
from tuppence.context.digest import Citation, Point, in_order, most_lasting
from tuppence.context.lines import placeholder
from tuppence.context.tokens import CUT, clip
from tuppence.core.chat import DAY, Message, link_to

TOLD_KINDS = ("decided", "planned", "open", "news", "topic", "tip", "quote")
POINT_TOKENS = 1_600  # for all of them, when they could not be merged
MOST_CALLS = 5
CALL_TOKENS = 25
UNFOLDED_TOPICS = 4
LONGEST_QUOTE = 200  # characters
TALKERS = 3
# Written as character codes, these can neither make a link nor spoil the one that follows them.
SIGNS = {ord(sign): f"&#{ord(sign)};" for sign in "[]`<*_\\$&"}
HANDLE = re.compile(r"@(?=\w)", re.ASCII)
SILENT_AT = "@\u2060"  # Telegram sees no handle after it, and so pings nobody.


class Survey(NamedTuple):
    """What the archive knows of a period without a model."""

    talk: Talk
    calls: list[int]  # the ids of the messages that call the asker
    digests: list[Digest]
    unread: list[Stretch]


@dataclass(frozen=True)
class Wording:
    chat: int
    zone: ZoneInfo
    words: Callable[..., str]  # gives a phrase in the reader's language
    survey: Survey
    obstacle: str  # why what is unread was not read
    said: Mapping[int, Message]  # those that are cited, or call the asker
    topic_names: Mapping[int, str]

    def catch_up(self, points: Sequence[Point]) -> str:
        told = [point for point in in_order(points) if point.kind != "quote"]
        shown = most_lasting(told, POINT_TOKENS)
        return _paragraphs(
            *self._opening("catchup-heading", shown),
            self._section("decided", _of(shown, "decided")),
            self._section("planned", _of(shown, "planned")),
            self._section("news", _of(shown, "news") + _of(shown, "topic", "tip")),
            self._section("open", _of(shown, "open")),
            self._section("calls", self._calls()),
            self._count("more calls", len(self.survey.calls[:-MOST_CALLS])),
            self._count("more points", len(told) - len(shown)),
            self._count("unheard", self.survey.talk.unheard),
            *self._warnings(),
        )

    def report(self, points: Sequence[Point]) -> str:
        """The best topics, plans, the tip and the line of the day, and all else behind a fold."""
        shown = most_lasting(points, POINT_TOKENS)
        topics = _of(shown, "topic") + _of(shown, "news")
        speakers = self.survey.talk.speakers[:TALKERS]
        talkers = ", ".join(f"{_plain(name)} ({count:,})" for name, count in speakers)
        details = _paragraphs(
            self._section("news", topics[UNFOLDED_TOPICS:]),
            self._section("open", _of(shown, "open")),
            talkers and self.words("report-talkers", talkers=talkers),
        )
        return _paragraphs(
            *self._opening("report-heading", shown),
            self._list(topics[:UNFOLDED_TOPICS]),
            self._section("decided", _of(shown, "decided")),
            self._section("planned", _of(shown, "planned")),
            self._section("tip", _of(shown, "tip")[:1]),
            self._line_of_the_day(_of(shown, "quote")),
            details and f"<details>{details}</details>",
            *self._warnings(),
        )

    def _opening(self, heading: str, points: Sequence[Point]) -> list[str]:
        talk = self.survey.talk
        if not talk.messages:
            return [self.words("catchup-nothing")]
        remark = "" if points or self.survey.unread else self.words("catchup-small talk")
        return [self._about(heading, [talk]), remark]

    def _warnings(self) -> list[str]:
        _, _, digests, unread = self.survey
        gap = self._about(f"catchup-gap {self.obstacle}", unread) if unread else ""
        is_cut_off = any(digest.is_cut_off for digest in digests)
        return [gap, self.words("catchup-cut off") if is_cut_off else ""]

    def _calls(self) -> list[Point]:
        calls = []
        for message in filter(None, map(self.said.get, self.survey.calls[-MOST_CALLS:])):
            said = clip(message.text or placeholder(message), CALL_TOKENS)
            end = "…||" if said.count("||") % 2 else "…"  # The cut fell within a spoiler.
            text = f"{message.sender.name}: {said.replace(CUT, end)}"
            calls.append(Point("call", text, Citation(message.id, message.date)))
        return calls

    def _line_of_the_day(self, quotes: Sequence[Point]) -> str:
        """The model only picks it. The words are the archive's."""
        for _, _, source in quotes:
            message = source and self.said.get(source.id)
            if message and not message.forwarded_from and 0 < len(message.text) <= LONGEST_QUOTE:
                said = {"text": _plain(message.text), "name": _plain(message.sender.name)}
                return self.words("report-quote", **said) + self._link(source)
        return ""

    def _section(self, name: str, points: Sequence[Point]) -> str:
        return f"**{self.words(f'catchup-{name}')}**\n{self._list(points)}" if points else ""

    def _list(self, points: Sequence[Point]) -> str:
        """In a forum the points of each topic stand together, after its name."""
        by_topic: dict[str, list[str]] = {}
        for _, text, source in points:
            name = self._topic_of(source)
            by_topic.setdefault(name, []).append(f"• {name}{_plain(text)}{self._link(source)}")
        return "\n".join(line for lines in by_topic.values() for line in lines)

    def _topic_of(self, source: Citation | None) -> str:
        if len(self.survey.talk.topics) < 2 or not (message := source and self.said.get(source.id)):
            return ""
        unnamed = "catchup-topic" if message.topic else "catchup-general"
        name = self.topic_names.get(message.topic) or self.words(unnamed, number=message.topic)
        return f"**{_plain(name)}:** "

    def _link(self, source: Citation | None) -> str:
        if not source:
            return ""
        is_one_day = self.survey.talk.until - self.survey.talk.since <= DAY
        time = self._time(source.date, "catchup-hour" if is_one_day else "catchup-time")
        link = link_to(self.chat, source.id)
        return f" · [{time}]({link})" if link else f" · {time}"

    def _about(self, key: str, parts: Sequence[Talk | Stretch]) -> str:
        return self.words(
            key,
            count=sum(part.messages for part in parts),
            first=self._time(min(part.since for part in parts)),
            last=self._time(max(part.until for part in parts)),
        )

    def _count(self, name: str, count: int) -> str:
        return self.words(f"catchup-{name}", count=count) if count else ""

    def _time(self, date: int, form: str = "catchup-time") -> str:
        return self.words(form, at=datetime.fromtimestamp(date, self.zone))


def _of(points: Iterable[Point], *kinds: str) -> list[Point]:
    return [point for point in points if point.kind in kinds]


def _plain(text: str) -> str:
    return HANDLE.sub(SILENT_AT, " ".join(text.translate(SIGNS).split()))


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
