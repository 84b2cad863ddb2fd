"""Builds the requests for digests, and reads the points in their answers.

A model cites a line by its number. Only this module turns that into a message's id, so a point
can refer to nothing but a message that was read.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from importlib import resources
from typing import Literal, NamedTuple, get_args

from tuppence.context.lines import LIKE_A_SPEAKER, body, contain, spaced
from tuppence.context.names import Names, Reader
from tuppence.context.summary import says_something, with_short_addresses
from tuppence.context.tokens import clip, estimate
from tuppence.core.chat import Message
from tuppence.models.types import Answer, Prompt, Request

Kind = Literal["decided", "planned", "open", "news"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # the most important first

MOST_LINES = 999  # so that a line's number is one token
READ_TOKENS = 24_000
MAX_OUTPUT = 1_200
STRETCH_POINTS = 12
MERGED_POINTS = 15
OWN_POST_TOKENS = 30

READING, MERGING, FORMAT = (
    resources.files(__package__).joinpath(f"{name}.md").read_text("utf-8").strip()
    for name in ("digest", "digest_merge", "digest_format")
)

WORDS_FOR_KINDS: dict[Kind, str] = {
    "decided": "decided|decisions?|已?决定",
    "planned": "planned|plans?|计划",
    "open": "open(?: questions?)?|questions?|问题|待解决",
    "news": "news|other|消息|其他",
}
KIND = re.compile(
    "|".join(rf"\[?(?P<{kind}>{words})(?![a-z])\]?" for kind, words in WORDS_FOR_KINDS.items()),
    re.IGNORECASE,
)
_NUMBERS = r"(?P<line>\d{1,9})(?:\s*[-–,，、]\s*#?\d+)*"
CITATION = re.compile(rf"(?:[\[【]\s*(?:lines?\s*|#)?|\((?:lines?\s*|#)){_NUMBERS}\s*[\]】)]", re.I)
BARE_CITATION = re.compile(rf"#?{_NUMBERS}\s*[:：]\s")
BULLET = re.compile(r"^\s*(?:[-*•#>]+|\d{1,2}[.)](?=\s))?\s*")
SEPARATORS = " :：|-–—"
ADDRESS = re.compile(r"\(?(?:[a-z]{2,9}://|\bt(?:elegram)?\.me/)[!-~]*", re.IGNORECASE)
NOTHING = re.compile(r"\W*(?:none|nothing|无|没有)\W*", re.IGNORECASE)
REFUSAL = re.compile(
    r"\W*(?:(?:I['’]m |I am )?sorry|I (?:can['’]?t|cannot|won['’]t)"
    r"|I(?:['’]m| am) (?:unable|not able)"
    r"|很?抱歉|对不起|(?:你好，)?(?:这个问题)?我(?:暂时)?(?:无法|不能))",
    re.IGNORECASE,
)


class Source(NamedTuple):
    """The message that a point rests on."""

    id: int
    date: int


class Point(NamedTuple):
    kind: Kind
    text: str
    source: Source | None  # None: the model cited no line, or one that it was not shown


class DigestRequest(NamedTuple):
    request: Request
    sources: Sequence[Source | None]  # by line number, from 1

    def points_in(self, answer: Answer) -> list[Point]:
        """The points of an answer, however they are laid out. One that is cut off is dropped."""
        lines = clip(answer.text, 2 * self.request.max_output).replace("**", "").splitlines()
        if answer.is_cut_off:
            lines = lines[:-1]
        points = []
        heading: Kind = "news"
        for line in lines:
            kind, number, text = _pieces(line)
            if not text:
                heading = kind or heading
            elif number or not (text.endswith((":", "：")) or NOTHING.fullmatch(text)):
                source = self.sources[number - 1] if 0 < number <= len(self.sources) else None
                points.append(Point(kind or heading, text, source))
        return points


def is_refusal(answer: Answer) -> bool:
    return bool(REFUSAL.match(answer.text)) and not CITATION.search(answer.text)


def says_nothing_happened(answer: Answer) -> bool:
    return bool(NOTHING.fullmatch(answer.text))


def read_tokens(window: int) -> int:
    """How much one request may hold."""
    return min(READ_TOKENS, window // 2)


def for_messages(messages: Sequence[Message], reader: Reader, window: int) -> DigestRequest:
    said = [message for message in messages if says_something(message)]
    text = "\n".join(_message_lines(said, reader, read_tokens(window)))
    task = READING.format(name=reader.me.name)
    sources = [Source(message.id, message.date) for message in said]
    return DigestRequest(_request(task, STRETCH_POINTS, text, window), sources)


def for_points(points: Sequence[Point], reader: Reader, window: int) -> DigestRequest:
    """The request that merges the points of several digests."""
    lines = []
    for number, point in enumerate(points, 1):
        day = f" ({_day(point.source.date, reader)})" if point.source else ""
        lines.append(f"{point.kind} [{number}]{day} {contain(point.text)}")
    request = _request(MERGING, MERGED_POINTS, "\n".join(lines), window)
    return DigestRequest(request, [point.source for point in points])


def size(points: Sequence[Point]) -> int:
    """The tokens that points take in a request."""
    return sum(estimate(point.text) + 15 for point in points)


def _request(task: str, most: int, text: str, window: int) -> Request:
    system = f"{task}\n{FORMAT.format(most=most)}"
    return Request(system, (Prompt(text),), min(MAX_OUTPUT, window // 8))


def _message_lines(messages: Sequence[Message], reader: Reader, tokens: int) -> Iterator[str]:
    names = Names(reader)
    day = None
    speaker = None
    for number, message in enumerate(messages, 1):
        if (today := _day(message.date, reader)) != day:
            day = today
            speaker = None
            yield f"[{today}]"
        is_own = message.sender.id == reader.me.id
        # A quote is another message's words, and the digest would outlive their being hidden.
        words = body(replace(message, quote=None), OWN_POST_TOKENS if is_own else tokens)
        words = with_short_addresses(words)
        name = ""
        if message.sender != speaker or LIKE_A_SPEAKER.match(words):
            name = spaced(reader.me.name if is_own else names.label(message.sender))
        yield f"{number}{name}:{spaced(words)}"
        speaker = message.sender


def _day(date: int, reader: Reader) -> str:
    return f"{datetime.fromtimestamp(date, reader.zone):%a %Y-%m-%d}"


def _pieces(line: str) -> tuple[Kind | None, int, str]:
    """A line's kind, the number that it cites (0 for none), and its words without addresses."""
    line = BULLET.sub("", line).replace("||", "\0")  # A spoiler's bars are no separators.
    cited = CITATION.search(line)
    text = ADDRESS.sub("", CITATION.sub("|" if cited and cited.start() < 20 else "", line, 1))
    text = CITATION.sub("", text).lstrip(SEPARATORS)
    kind = None
    # "Plans for Friday are off" begins with no kind.
    if (found := KIND.match(text)) and not re.match(r" ?[^\W\d]", text[found.end() :]):
        kind = next(each for each in KINDS if found[each])
        text = text[found.end() :].lstrip(SEPARATORS)
    if not cited and (cited := BARE_CITATION.match(text)):
        text = text[cited.end() :]
    words = " ".join(text.strip(" |`").split()).replace("\0", "||")
    return kind, int(cited["line"]) if cited else 0, words
