"""The markup of whole lines: code blocks, quotes, tables, headings and lists."""

import re
from functools import partial

from tuppence.core.messenger import Text
from tuppence.telegram.markdown.inline import UNSPACED, parse_inline
from tuppence.telegram.markdown.pieces import marked, substitute
from tuppence.telegram.markdown.tables import TABLE, parse_table

# One that is never closed runs to the end.
FENCED = r"""^[ \t]*+ (?P<fence>`{3,}+)
    (?: (?P<language>[A-Za-z0-9+\#._-]*+) [ \t\r]*+\n | (?=[^`\n]*+\n) )
    (?P<code>(?s:.*?)) (?: \n?^[ \t]*+ (?P=fence)`*+ [ \t\r]*+$ | \Z )"""
# The space tells it from a face or a prompt: >_<, >>> 1 + 1
QUOTE = rf"^(?P<quote> [ ]{{0,3}} > [ {UNSPACED}] .*+ (?: \n [ ]{{0,3}} > .*+ )*+ )"
QUOTE_MARK = re.compile(r"^ *> ?", re.MULTILINE)
HEADING = r"^[ ]{0,3} \#{1,6} [ ]++ (?P<heading> \S.*+ )"
# A row of signs is no list: * * *
BULLET = r"""^(?P<indent>[ \t]*+) (?P<bullet>[-*+]) [ ]++ (?![-*+](?:\s|$))
    (?: \[ (?P<box>[ xX]) \] [ ] )? (?=\S)"""

FLAGS = re.VERBOSE | re.MULTILINE
BLOCKS_IN_QUOTE = re.compile(f"{FENCED} | {TABLE} | {HEADING} | {BULLET}", FLAGS)
BLOCKS = re.compile(f"{QUOTE} | {BLOCKS_IN_QUOTE.pattern}", FLAGS)


def parse_blocks(source: str, blocks: re.Pattern[str] = BLOCKS) -> Text:
    # Beside lines that begin with a plus, a minus means something: a con, or a removed line.
    has_signs = all(f"\n{sign} " in f"\n{source}" for sign in "+-")
    return substitute(blocks, source, partial(_convert, has_signs=has_signs), parse_inline)


def _convert(found: re.Match[str], *, has_signs: bool) -> Text:
    if found["fence"]:
        code = marked(Text(found["code"]), "pre", language=found["language"] or None)
        return code if code.entities else Text(found[0])
    if found["table"]:
        return parse_table(found[0])
    if found["heading"]:
        return marked(parse_inline(re.sub(r" #+$", "", found["heading"].rstrip())), "bold")
    if found["bullet"]:
        return Text(found[0] if has_signs and found["bullet"] != "*" else _bullet(found))
    # Telegram has no quote within a quote, so a second ">" stays.
    quote = marked(parse_blocks(QUOTE_MARK.sub("", found[0]), BLOCKS_IN_QUOTE), "blockquote")
    return quote if quote.entities else Text(found[0])


def _bullet(found: re.Match[str]) -> str:
    """Telegram has no entity for lists, so the sign and the indentation show the level."""
    indent = found["indent"]
    if found["box"]:
        return indent + ("☐ " if found["box"] == " " else "☑ ")
    return indent + ("◦ " if indent else "• ")
