"""Cuts a document's text into passages, each with the line by which it is cited."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tuppence.context.tokens import estimate

CITATION_MARK = "📖"
PASSAGE_TOKENS = 250
QUESTION_LEVEL = 7  # below all headings

PAGE = re.compile(r"\[page (\d+).*\]")
# Many an FAQ has no headings: its questions stand in lines of their own. They may open with
# "¿" or an emoji, but not with a bullet: those are a checklist within an answer.
HEADING = re.compile(r"(#{1,6}) +(.{1,150})|(?:\*\*)?([^\w\0-~•]* ?[^\Wa-z].{2,150}[?？؟])\**")
# Telegram would not show these, so a citation that held them could not be recognised.
MARKUP = re.compile(r"\]\([^)]*\)|</?u>|[\\*`\[\]]| #+$")


class Passage(NamedTuple):
    position: int
    heading: str
    citation: str  # as in "📖 Billing › Refunds (manual, p. 12)"
    text: str


def split(text: str, name: str) -> list[Passage]:
    """`text` is Markdown as `read_document` gives it."""
    most = PASSAGE_TOKENS * len(sample := text[:100_000] or " ") // estimate(sample)  # characters
    # A passage ends with a paragraph if it can, or else with a line, a sentence or a word.
    ends = "|".join(f".{{{most // 2},{most}}}{end}" for end in ("\n\n", "\n", "(?:。|\\. )", " "))
    piece = re.compile(f"(?s).{{1,{most}}}$|{ends}|.{{{most}}}")
    passages: list[Passage] = []
    for trail, page, lines in _sections(text):
        titles = [title for title in trail[-2:] if title.casefold() != name.casefold()]
        citation = " ".join(f"{CITATION_MARK} {' › '.join(titles)} ({name}{page})".split())
        for words in piece.findall("\n".join(lines).strip()):
            compact = re.sub(r"\s*\n", "\n", words).strip()
            passages.append(Passage(len(passages), "".join(trail[-1:]), citation, compact))
    return passages


def _sections(text: str) -> Iterator[tuple[list[str], str, list[str]]]:
    """The headings above each run of lines, its page, and the lines."""
    trail: dict[int, str] = {}  # by level
    page = ""
    lines: list[str] = []
    is_code = False
    bare: list[str] = []  # the last heading, until there is text under it
    for line in text.splitlines():
        is_code ^= line.lstrip().startswith("```")
        if new_page := PAGE.fullmatch(line):
            yield [*trail.values()], page, lines
            page, lines, is_code = f", p. {new_page[1]}", [], False
        elif not is_code and (heading := HEADING.fullmatch(line.rstrip())):
            level = len(heading[1] or "") or QUESTION_LEVEL
            yield [*trail.values()], page, lines + bare * (level <= max(trail, default=0))
            trail = {above: title for above, title in trail.items() if above < level}
            trail[level] = MARKUP.sub("", heading[2] or heading[3])
            lines, bare = [], [line]
        else:
            lines.append(line)
            bare = [] if line.strip() else bare
    yield [*trail.values()], page, lines + bare
