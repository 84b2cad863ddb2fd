"""Words a catch-up as one post in Markdown. Its links and its figures are made here, by code."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from tuppence.archive.periods import Counts, Entry
from tuppence.bot.catchup.reading import Gap
from tuppence.context.digest import KINDS, Point, Source
from tuppence.context.lines import placeholder
from tuppence.context.tokens import CUT, clip, estimate
from tuppence.core.chat import Message, link_to

POINT_TOKENS = 1_600  # for all of them, when they could not be merged
MOST_CALLS = 5
CALL_TOKENS = 25
# Without these, words can neither make a link of their own nor spoil the one that follows them.
MARKUP = str.maketrans("[]`<", "()'‹")
HANDLE = re.compile(r"@(?=\w)", re.ASCII)
SILENT_AT = "@\u2060"  # Telegram sees no handle after it, and so pings nobody.


@dataclass(frozen=True)
class Findings:
    entries: Sequence[Entry]  # the messages of the period, or its newest if there are too many
    counts: Counts
    points: Sequence[Point]
    gaps: Sequence[Gap]
    calls: Sequence[Message]  # the latest messages that call the asker
    earlier_calls: int


@dataclass(frozen=True)
class Report:
    chat: int
    zone: ZoneInfo
    words: Callable[..., str]  # gives a phrase in the chat's language

    def text(self, found: Findings) -> str:
        points = _most_important(found.points)
        sections = [self._heading(found)]
        for kind in KINDS:
            lines = [self._line(point.text, point.source) for point in points if point.kind == kind]
            sections.append(self._section(f"catchup-{kind}", lines))
        if found.entries and not points and not found.gaps:
            sections.append(self.words("catchup-small talk"))
        sections.append(self._section("catchup-calls", list(self._calls(found))))
        sections.append("\n".join(self._left_out(found, len(found.points) - len(points))))
        return "\n\n".join(filter(None, sections))

    def _heading(self, found: Findings) -> str:
        if not found.entries:
            return self.words("catchup-nothing")
        return self._about("catchup-heading", found.entries)

    def _section(self, heading: str, lines: Sequence[str]) -> str:
        return "\n".join([f"**{self.words(heading)}**", *lines]) if lines else ""

    def _calls(self, found: Findings) -> Iterator[str]:
        for message in found.calls:
            said = clip(message.text or placeholder(message), CALL_TOKENS).replace(CUT, "…")
            yield self._line(f"{message.sender.name}: {said}", Source(message.id, message.date))
        if found.earlier_calls:
            yield self.words("catchup-more calls", count=found.earlier_calls)

    def _left_out(self, found: Findings, points: int) -> Iterator[str]:
        for cause in dict.fromkeys(gap.cause for gap in found.gaps):
            entries = [entry for gap in found.gaps if gap.cause == cause for entry in gap.stretch]
            yield self._about(f"catchup-gap {cause}", entries)
        counts = {
            "catchup-more points": points,
            "catchup-too long": found.counts.here - len(found.entries),
            "catchup-unheard": found.counts.unheard,
            "catchup-other topics": found.counts.in_other_topics,
        }
        yield from (self.words(key, count=count) for key, count in counts.items() if count)

    def _about(self, key: str, entries: Sequence[Entry]) -> str:
        first = self._time(min(entry.date for entry in entries))
        last = self._time(max(entry.date for entry in entries))
        return self.words(key, count=len(entries), first=first, last=last)

    def _line(self, text: str, source: Source | None) -> str:
        line = "• " + HANDLE.sub(SILENT_AT, " ".join(text.translate(MARKUP).split()))
        if line.count("||") % 2 and line.endswith("…"):  # The cut fell within a spoiler.
            line += "||"
        if not source:
            return line
        time = self._time(source.date)
        link = link_to(self.chat, source.id)
        return f"{line} · [{time}]({link})" if link else f"{line} · {time}"

    def _time(self, date: int) -> str:
        return self.words("catchup-time", at=datetime.fromtimestamp(date, self.zone))


def _most_important(points: Sequence[Point]) -> list[Point]:
    """As many points as a post can tell, in order. Decisions come first, and the newest of each."""
    chosen = set[Point]()
    room = POINT_TOKENS
    newest_first = reversed(points)
    for point in sorted(newest_first, key=lambda point: KINDS.index(point.kind)):
        room -= estimate(point.text) + 10
        if room < 0 and chosen:
            break
        chosen.add(point)
    return [point for point in points if point in chosen]
