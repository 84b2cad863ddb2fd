"""Found messages as lines for the model, within a number of tokens."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from tuppence.archive.searching.words import terms
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import LineWriter, body
from tuppence.context.names import Reader
from tuppence.context.tokens import clip, estimate
from tuppence.core.chat import Message

BEST_TOKENS = 1400  # as estimated, which leaves room under 1,500 for the error on ordinary text
EACH_TOKENS = 150

LISTED_TOKENS = 1100  # for the words of all the messages together
LISTED_LENGTHS = (LISTED_TOKENS, 400, 150, 55)  # Each is cut to the first with which they fit.

SENTENCE = re.compile(r".{1,200}?(?:[.!?]\s|[。！？\n]|\Z)|.{1,200}", re.DOTALL)


def write_best(
    line_index: LineIndex, reader: Reader, best: Sequence[Message], query: str
) -> LineWriter:
    """Writes as many of the best messages as fit, in the order in which they were said."""
    wanted = terms(query)
    shortened: list[Message] = []
    room = BEST_TOKENS
    for message in best:
        if room > 0:  # Shortening is too slow to do for all.
            shortened.append(_shortened(message, wanted))
            room -= estimate(body(shortened[-1]))

    def written(count: int, index: LineIndex) -> LineWriter:
        writer = LineWriter(index, reader)
        writer.excerpt(sorted(shortened[:count], key=lambda message: message.id), 2 * EACH_TOKENS)
        return writer

    fitting = bisect_right(
        range(1, len(shortened) + 1),
        BEST_TOKENS,
        key=lambda count: estimate(written(count, line_index.scratch()).text()),
    )
    return written(fitting, line_index)


def write_all(line_index: LineIndex, reader: Reader, messages: Sequence[Message]) -> LineWriter:
    """Writes at most 20 messages, each cut as little as they all allow."""
    sizes = [estimate(body(message, LISTED_TOKENS)) for message in messages]
    length = next(
        length
        for length in LISTED_LENGTHS
        if sum(min(length, size) for size in sizes) <= LISTED_TOKENS
    )
    writer = LineWriter(line_index, reader)
    writer.excerpt(messages, length)
    return writer


def _shortened(message: Message, wanted: set[str]) -> Message:
    description = message.description and _best_part(message.description, wanted)
    return replace(message, text=_best_part(message.text, wanted), description=description)


def _best_part(text: str, wanted: set[str]) -> str:
    """Of a long text, the part that starts at the sentence with the most wanted terms."""
    start = clip(text, EACH_TOKENS)
    if start == text:
        return text
    sentences = SENTENCE.findall(text)
    best = max(range(len(sentences)), key=lambda index: len(terms(sentences[index]) & wanted))
    if sentences[best] in start:
        return start
    return clip("…" + "".join(sentences[best:]), EACH_TOKENS)
