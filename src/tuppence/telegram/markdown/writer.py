"""Lays parsed Markdown out as wide text with entities."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import Self

from markdown_it.token import Token

from tuppence.core.messenger import Entity, Text
from tuppence.telegram.markdown import tables
from tuppence.telegram.markdown.syntax import ADDRESS, MARKDOWN, SPOILERS_ONLY, known_of
from tuppence.telegram.raw import narrow, widen

FOLDED = "expandable_blockquote"
LONGEST_UNFOLDED = 2000  # characters
LONGEST_OPENING = 500  # of a first paragraph that stays above the fold
STYLES = {
    **dict.fromkeys(("b", "strong", "h1", "h2", "h3", "h4", "h5", "h6", "summary"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("s", "del"), "strikethrough"),
    **{tag: tag for tag in ("code", "pre", "blockquote")},
    "u": "underline",
    "tg-spoiler": "spoiler",
    "details": FOLDED,
}
LOST_IN_CODE = {"text_link", "text_mention", "spoiler"}
LANGUAGE = re.compile(r"[\w+#.-]*")
HTML_BLOCK = re.compile(r"p|h\d|[ou]l|li|blockquote|details|summary")
SIGNS = {"br": "\n", "hr": "———", "sup": "^", "sub": "_"}


def from_markdown(source: str) -> Text:
    """The entities are in order of offset. A very long text is folded."""
    source = re.sub(r"\r\n?", "\n", narrow(source))
    writer = _Writer(source.split("\n")).add(MARKDOWN.parse(source, known_of(source)))
    text, entities = writer.text, writer.entities
    if len(text) > LONGEST_UNFOLDED and all(each.type != FOLDED for each in entities):
        start = text.find("\n\n", 0, LONGEST_OPENING) + 2
        if start < 2 or any(each.offset < start < each.end for each in entities):
            start = 0
        writer.style(Entity(FOLDED, start, len(text) - start))
    return writer.result() if text.strip() else from_plain(source)  # It is only signs, such as #.


def from_plain(text: str) -> Text:
    """Keeps a text as it is, but for the spoilers and strikes in members' words that it repeats."""
    return _Writer([]).add(SPOILERS_ONLY.parseInline(narrow(text))).result()


class _Writer:
    def __init__(self, source: list[str]) -> None:
        self.source = source  # its lines
        self.line = 0  # where the latest block began
        self.text = ""
        self.entities: list[Entity] = []  # an outer one before those within it
        self.begun = defaultdict[str, list[Entity]](list)  # by tag
        # Beside lines that begin with a plus, a minus means something: a con, or a removed line.
        self.has_signs = {"+ ", "- "} <= {line[:2] for line in source}

    def result(self) -> Text:
        return Text(self.text, tuple(sorted(self.entities, key=lambda each: each.offset)))

    def style(self, entity: Entity) -> None:
        """Adds an entity that reaches the end of the text so far."""
        if "quote" in entity.type:  # Telegram has no quote within a quote.
            self.entities = [
                replace(each, type="italic")
                if "quote" in each.type and each.end > entity.offset
                else each
                for each in self.entities
            ]
        self.entities.insert(0, entity)

    def add(self, tokens: Iterable[Token]) -> Self:
        stream = iter(tokens)
        for token in stream:
            first, last = token.map or (0, 0)
            if first > self.line:
                self.line = first
                self._break(is_gap=not self.source[first - 1].strip(" >"))
            if token.type == "html" and HTML_BLOCK.fullmatch(token.tag):
                self._break(is_gap=token.tag == "p")
            match token.type:
                case "inline":
                    self.add(token.children or ())
                case "table_open":
                    self._table(*self.source[first:last])
                    next(each for each in stream if each.type == "table_close")
                case "definition" if all(each.url != token.meta["url"] for each in self.entities):
                    self._write("\n".join(self.source[first:last]))  # No link has used it.
                case "code_inline" | "image":
                    self._whole(token, token.content)
                case "fence" | "code_block":
                    self._code(token.content, token.info.strip())
                case "html_block":
                    self._code(html.unescape(re.sub("</?(pre|code)[^<>]*>", "", token.content)))
                case _ if token.nesting < 0:
                    self._end(token.tag)
                case _:
                    self._write(SIGNS.get(token.tag, token.content))
                    if token.nesting:
                        self._begin(token)
        return self

    def _break(self, *, is_gap: bool) -> None:
        if self.text:
            self.text = self.text.rstrip("\n") + ("\n\n" if is_gap else "\n")

    def _write(self, words: str) -> None:
        self.text += widen(words)

    def _begin(self, token: Token) -> None:
        if token.tag == "li":  # Telegram has no lists, so a sign and the indentation show them.
            indent = "   " * len(self.begun["li"])
            is_meant = token.info or self.has_signs
            sign = token.info + token.markup if is_meant else "◦" if indent else "•"
            self._write(f"{indent}{sign} ")
        kind = FOLDED if token.attrs.get("folds") else STYLES.get(token.tag, "")
        entity = Entity(kind, len(self.text), 0, language=token.meta.get("language"))
        match ADDRESS.fullmatch(str(token.attrs.get("href") or token.attrs.get("src"))):
            case link if link and link[1]:
                entity = replace(entity, type="text_mention", user=int(link[1]))
            case link if link:
                entity = replace(entity, type="text_link", url=link[0])
        self.begun[token.tag].append(entity)

    def _end(self, tag: str) -> None:
        if not self.begun[tag]:
            return
        entity = self.begun[tag].pop()
        words = self.text[entity.offset :].lstrip("\n")
        # Code would break up a link, and show through a spoiler.
        is_barred = tag in ("code", "img") and (self.begun["a"] or self.begun["tg-spoiler"])
        if entity.url and (is_barred or not (entity.url.startswith("http") and words.strip())):
            # Telegram links no mail address or phone number, but finds them by itself.
            address = re.sub("^(mailto|tel):", "", entity.url)
            self._write("" if words == address else f" ({address})" if words else address)
        elif entity.type and words.strip() and not is_barred:
            start = len(self.text) - len(words)
            self.style(replace(entity, offset=start, length=len(words.rstrip("\n"))))

    def _whole(self, token: Token, words: str) -> None:
        self._begin(token)
        self._write(words)
        self._end(token.tag)

    def _code(self, code: str, language: str = "") -> None:
        if not LANGUAGE.fullmatch(language):  # The code began on the line of its fence.
            code, language = f"{language}\n{code}", ""
        self._whole(Token("", "pre", 0, meta={"language": language or None}), code.strip("\n"))

    def _table(self, header: str, _rule: str, *lines: str) -> None:
        # To the parser, the text that follows a table with no blank line is more rows.
        body = list(takewhile(lambda line: "|" in line, lines))
        rows = list(map(tables.cells, [header, *body]))
        shown = [[_Writer([]).add(_inline(cell)) for cell in row] for row in rows]
        styles = {entity.type for row in shown for cell in row for entity in cell.entities}
        plain = [[narrow(cell.text) for cell in row] for row in shown]
        if not styles & LOST_IN_CODE and (columns := tables.in_columns(plain)):
            self._code(columns)
        else:
            self.add(_inline(tables.in_paragraphs(*rows)))
        self.add(_inline("\n".join(["", *lines[len(body) :]])))


def _inline(source: str) -> list[Token]:
    return MARKDOWN.parseInline(source, known_of(source))
