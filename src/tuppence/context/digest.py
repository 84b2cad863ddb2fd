"""Builds the requests for digests and merges, and reads the points in their answers.

A digest reads only what was posted, so no note, thought or page becomes a fact. A model cites a
line by its number. Only this module turns that into a message's id, so a point can refer to
nothing but a message that was read.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from tuppence.context.lines import ANSWER, LIKE_A_SPEAKER, body, contain, spaced
from tuppence.context.names import Names, Reader
from tuppence.context.tokens import CUT, clip, estimate
from tuppence.core.chat import Message
from tuppence.core.texts import packaged_text
from tuppence.models.types import Answer, Prompt, Request

# What lasts longest comes first.
KINDS = "decided planned promise person joke open tip news topic quote".split()  # noqa: SIM905
TRANSLATED_KINDS = {"决定": "decided", "计划": "planned", "问题": "open", "消息": "news"}

READ_TOKENS = 24_000
MAX_OUTPUT = 1_200
POINT_FRAMING = 8  # tokens
OWN_POST_TOKENS = 20  # enough for a choice or a promise
ANSWERED_POST_TOKENS = 200  # of a post that a member took up

READING, TELLING, REMEMBERING, FORMAT = (
    packaged_text(__package__, f"{name}.md")
    for name in ("digest", "digest_merge", "summary", "digest_format")
)

MERE_MARKS = re.compile(r"[\s!-/:-@\[-`{-~。，…？！]*")  # such as :) or ...
LONG_ADDRESS = re.compile(r"(https?://[!-{]{32})[!-{]{5,}")
SPOILER = re.compile(r"\|\|\S.*?\|\|", re.DOTALL)

CITATION = re.compile(r"(?:[\[【]\s*(?:lines? |#)?|\(lines? )(\d{1,9})[-–,，、#\d\s]*[\]】)]", re.I)
# What comes before a point's words. "Open the door" begins with no kind.
HEAD = re.compile(
    rf"""(?xi) (?: \d\d?[.)]\s | [-–•*#>:`\s] )*
    (?: \[? (?P<kind>{"|".join([*KINDS, *TRANSLATED_KINDS])}) (?!\s?[^\W\d]) \]?
    (?: \s (?P<line>\d{{1,9}}) :?\s )? )?
    [-–—:：\s]*"""
)
ADDRESS = re.compile(r"\(?(?:[a-z]{2,9}://|\bt(?:elegram)?\.me/)[!-{]*", re.IGNORECASE)
NOTHING = re.compile(r"\W*(?:none|nothing|无|没有)\W*", re.IGNORECASE)
REFUSAL = re.compile(
    r"\W*(?:(?:I['’]m |I am )?sorry|I (?:can['’]?t|cannot|won['’]t)"
    r"|I(?:['’]m| am) (?:unable|not able)"
    r"|很?抱歉|对不起|(?:你好，)?(?:这个问题)?我(?:暂时)?(?:无法|不能))",
    re.IGNORECASE,
)


class Citation(NamedTuple):
    """The message that a point rests on."""

    id: int
    date: int


class Point(NamedTuple):
    kind: str
    text: str
    source: Citation | None  # None: the model cited no line, or one that it was not shown


class DigestRequest(NamedTuple):
    request: Request
    lines: Mapping[int, tuple[str, Citation | None]]  # by number: the words, and their source

    def points_in(self, answer: Answer) -> list[Point]:
        """The points of an answer, however they are laid out. One that is cut off is dropped."""
        lines = clip(answer.text, 2 * self.request.max_output).replace("**", "").splitlines()
        points: list[Point] = []
        prose: list[Point] = []
        for kind, number, text in map(_pieces, lines[:-1] if answer.is_cut_off else lines):
            cited, source = self.lines.get(number, ("", None))
            if SPOILER.search(cited) and not SPOILER.search(text):
                text = f"||{text}||"
            if text and not NOTHING.fullmatch(text):
                (points if kind or number else prose).append(Point(kind or "news", text, source))
        return points or prose  # Beside points, other lines are only headings and remarks.


def is_refusal(answer: Answer) -> bool:
    return bool(REFUSAL.match(answer.text)) and not CITATION.search(answer.text)


def read_tokens(window: int) -> int:
    """How much one request may hold."""
    return min(READ_TOKENS, window // 2)


def for_messages(messages: Sequence[Message], reader: Reader, window: int) -> DigestRequest:
    """The request for a digest. Its lines are most of the cost, so each token of framing counts."""
    answered = {message.reply_to for message in messages}
    names = Names(reader)
    lines: dict[int, tuple[str, Citation]] = {}
    talk = []
    day = None
    speaker = None
    for message in map(reader.filter.message, messages):
        if not message.media and MERE_MARKS.fullmatch(message.text):
            continue
        if (today := _day(message.date, reader)) != day:
            day = today
            speaker = None
            talk.append(f"\n[{today}]")
        if message.sender.id == reader.me.id:
            limit = ANSWERED_POST_TOKENS if message.id in answered else OWN_POST_TOKENS
            talk.append(f" {ANSWER}{_words(message, reader, limit)}")
            speaker = None
        else:
            words = _words(message, reader, read_tokens(window))
            lines[len(lines) + 1] = words, Citation(message.id, message.date)
            goes_on = message.sender == speaker and not LIKE_A_SPEAKER.match(words)
            name = "" if goes_on else f"{spaced(names.label(message.sender))}:"
            talk.append(f"\n{len(lines)}{name}{words}")
            speaker = message.sender
    return DigestRequest(_request(READING, "".join(talk).lstrip(), reader, window), lines)


def for_points(task: str, points: Sequence[Point], reader: Reader, window: int) -> DigestRequest:
    """The request for a merge, with as many points as fit. `task` is `TELLING` or `REMEMBERING`."""
    chosen = most_lasting(in_order(points), read_tokens(window))
    notes = []
    lines = {}
    for number, (kind, text, source) in enumerate(chosen, 1):
        if source and (day := f"[{_day(source.date, reader)}]") not in notes:
            notes.append(day)
        notes.append(f"{kind} [{number}] {contain(reader.filter.text(text))}")
        lines[number] = text, source
    return DigestRequest(_request(task, "\n".join(notes), reader, window), lines)


def size(points: Sequence[Point]) -> int:
    """The tokens that points take."""
    return sum(estimate(point.text) + POINT_FRAMING for point in points)


def in_order(points: Sequence[Point]) -> list[Point]:
    """Sorts points by time, after those that cite no message."""
    return sorted(points, key=lambda point: point.source[::-1] if point.source else ())


def most_lasting(points: Sequence[Point], tokens: int) -> list[Point]:
    """The points that fit, in their order. It takes them kind by kind, and the last ones first."""
    chosen = set[Point]()
    for point in sorted(points, key=lambda point: -KINDS.index(point.kind))[::-1]:
        tokens -= size([point])
        if tokens < 0 and chosen:
            break
        chosen.add(point)
    return [point for point in dict.fromkeys(points) if point in chosen]


def _request(task: str, text: str, reader: Reader, window: int) -> Request:
    system = f"{task.format(name=reader.me.name)}\n{FORMAT}"
    return Request(system, (Prompt(text),), min(MAX_OUTPUT, window // 8))


def _words(message: Message, reader: Reader, tokens: int) -> str:
    # A quote is another message's words, and the digest would outlive their being hidden.
    words = body(replace(message, quote=None), tokens).removeprefix(f"@{reader.me.username} ")
    return spaced(LONG_ADDRESS.sub(r"\1…", words.replace(CUT, "…").replace(ANSWER, "->")))


def _day(date: int, reader: Reader) -> str:
    return f"{datetime.fromtimestamp(date, reader.zone):%a %Y-%m-%d}"


def _pieces(line: str) -> tuple[str, int, str]:
    """A line's kind, the number that it cites (0 for none), and its words without addresses."""
    cited = CITATION.search(line)
    line = CITATION.sub(":", ADDRESS.sub("", line))
    head = HEAD.match(line)
    assert head
    words = " ".join(line[head.end() :].rstrip(" :`").split())
    kind = (head["kind"] or "").lower()
    return TRANSLATED_KINDS.get(kind, kind), int(cited[1] if cited else head["line"] or 0), words
