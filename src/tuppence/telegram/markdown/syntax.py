"""CommonMark with tables, spoilers, formulas and simple HTML, read so that no content changes.

People chat about `2**3**4`, `__init__.py`, `List<int>` and `C:\\new\\*.txt` without backticks. So
one rule goes before the parser's own, and takes as plain text what is not clearly markup.
"""

import html
from functools import partial
from typing import Any

import regex
from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline.state_inline import Delimiter, StateInline
from markdown_it.token import Token

from tuppence.telegram.markdown.formulas import readable

# Thai and CJK, where a mark touches the words around it.
UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7af\uff00-\uffef"
LETTER = rf"[^\W{UNSPACED}_]"

FORMULAS = (
    r"\$\$ (?P<formula> [^$`]+ ) \$\$ (?!\$)",
    # A price has a space or a word on the wrong side of its dollar, or no sum after it.
    rf"""(?<!{LETTER}) \$ (?! \s | \d[^$\\^=+]*\s[^$\\^=+]*\$ ) (?P<formula> [^$`\n]+ )
    (?<![\s/:=\\]) \$ (?! {LETTER} | [{{(] )""",
    # Brackets that are only escaped hold no sum either.
    r"""\\[(\[] (?= \s | (?<=\B\\\() [a-z]\\ | [^\\]* (?: [=^_+<>] | \\[A-Za-z] ) )
    (?P<formula> .{1,999}? ) \\[)\]]""",
)
AS_TYPED = (
    r"__[a-z0-9]+__",  # a name in Python
    r"\|\|[a-z]\|\|",  # a norm
    r"(?<=\w) \*\w+\* (?=\w)",  # a product, in Chinese too: 长*宽*高
    rf"(?<={LETTER}) ` (?=[a-z])",  # an apostrophe
    r"(?<=¯) \\_",  # a shrug
    r"(?<=\ ) \\\n",  # a command that goes on
    # In a path or a pattern, a backslash before a letter shows that the others are meant too.
    r"(?: (?<= \b[A-Z]:\\[^\n]{0,99} | \\[A-Za-z]\S{0,99} ) | (?= \S{0,99}\\[A-Za-z] ) ) \\[\\*_]*",
)
HTML = (
    r"<code> (?P<code> .{1,999}? ) </code>",
    r"""< (?P<slash>/?) (?P<tag> [abiusp] | strong | em | del | su[bp] | tg-spoiler | br | h\d
    | [ou]l | li | blockquote | details | summary )
    (?: \ href=["'] (?P<href>[^"'\s]+) [^<>]* | \ (?P<folds>expandable) | \ ?/? ) >""",
)
PAIR = r"(?<!~) ~~ (?!~) | \|\|"
PAIRED_TAGS = {"~": "s", "|": "tg-spoiler"}
# Whether the mark at a position may begin a style, and whether it may end one.
OPENS = regex.compile(
    rf"""(?x)
    (?<! ://[!-(*-~]{{0,99}} | (?<!\w\*\*)/ | \\ )         # not in an address or a path: src/*.py
    (?: (?<! {LETTER} | [)\]] ) | (?=[*~|]+[{UNSPACED}]) )  # not a power or a product: 2**3, f(x)*y
    (?: (?: \*\*++ | {PAIR} ) [^\s/]                       # a double mark before its text: **yes
    | \*\* / \w[^/*]* \*\* (?!/)                           # a command, but no glob: **/help**
    | (?: \* | (?<![\w.@\#=-]) _++ ) [^\s*_./,^=)] )       # a lone one, but not in *.py or *_*
    """
)
CLOSES = regex.compile(
    rf"""(?x)
    (?<!\s)
    (?: (?<=[:{UNSPACED}])                                 # unlike CommonMark: **Note:**this
    | (?! \*++\d | (?<=\W) [*~|]++ {LETTER} ) )            # not a power: x**2, (a+b)**n
    (?: \*\* | {PAIR}
    | (?: \* | _++ (?!\w) ) (?! [./]\w | \( ) )            # a lone one, but not in a*.py or a*(b)
    """
)
# A link and its address must fit in one message. With no scheme it is code: a[i](x)
ADDRESS = regex.compile(r"(?:https?://|mailto:|tel:).{1,2000}|tg://user\?id=([1-9][0-9]{0,15})")
# A quote is told from a face or a prompt by what follows its sign: >_<, >= 5, >>> 1 + 1
BLOCK_STARTS = {"blockquote": r">>?\s|>[\p{L}*]{2}", "html_block": "(?s)<pre[ >].*</pre>"}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(ADDRESS.fullmatch(url))

    def normalizeLink(self, url: str) -> str:
        return url


def known_of(source: str) -> dict[str, set[str]]:
    """What the parser has to know of a whole text, since a tag may end many paragraphs later."""
    opened, closed = (set(regex.findall(rf"<{slash}([\w-]+)", source)) for slash in ("", "/"))
    return {"paired_tags": opened & closed}


def _read_inline(pattern: regex.Pattern[str], state: StateInline, silent: bool) -> bool:
    if not (found := pattern.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        _push(state, found)
    state.pos = found.end()
    return True


def _push(state: StateInline, found: regex.Match[str]) -> None:
    match found.groupdict():
        case {"mark": str(mark)}:
            opens, closes = (bool(side.match(state.src, state.pos)) for side in (OPENS, CLOSES))
            for unit in [mark] if mark[0] in PAIRED_TAGS else mark:
                state.push("text", "", 0).content = unit
                delimiter = Delimiter(
                    marker=ord(mark[0]),
                    length=len(mark),
                    token=len(state.tokens) - 1,
                    end=-1,  # until the parser finds its partner
                    open=opens,
                    close=closes,
                )
                state.delimiters.append(delimiter)
        case {"formula": str(formula)}:
            state.pending += readable(formula)
        case {"code": str(code)}:
            state.push("code_inline", "code", 0).content = html.unescape(code)
        # A tag that has no partner is being talked about.
        case {"tag": str(tag)} if tag == "br" or tag in state.env["paired_tags"]:
            token = state.push("html", tag, 0)
            token.nesting = -1 if found["slash"] else 1
            token.attrs = {"href": html.unescape(found["href"] or ""), "folds": found["folds"]}
        case _:
            state.pending += found[0]


def _style_pairs(state: StateInline) -> None:
    """Does for ~~ and || what the parser does for the stars that it has paired."""
    for marks in (state.delimiters, *(meta["delimiters"] for meta in state.tokens_meta if meta)):
        for mark in marks:
            if mark.end >= 0 and (tag := PAIRED_TAGS.get(chr(mark.marker))):
                state.tokens[mark.token] = Token("pair", tag, 1)
                state.tokens[marks[mark.end].token] = Token("pair", tag, -1)


def _read_block(name: str, state: StateBlock, line: int, *others: Any) -> bool:
    """Lets one of the parser's rules read only a line that begins as it should."""
    begins = regex.match(BLOCK_STARTS[name], state.src, pos=state.bMarks[line] + state.tShift[line])
    return bool(begins and getattr(rules_block, name)(state, line, *others))


def _parser(preset: str, *patterns: str) -> MarkdownIt:
    parser = _Parser(preset, {"inline_definitions": True, "maxNesting": 60})
    rule = partial(_read_inline, regex.compile("|".join(patterns), regex.VERBOSE | regex.DOTALL))
    parser.inline.add_terminator_char("|")
    parser.inline.ruler.after("text", "chat", rule)
    parser.inline.ruler2.after("balance_pairs", "pairs", _style_pairs)
    for name in BLOCK_STARTS:
        parser.block.ruler.at(name, partial(_read_block, name), {"alt": ["paragraph", "list"]})
    return parser


SPOILERS_ONLY = _parser("zero", f"(?P<mark> {PAIR} )")
MARKDOWN = _parser("commonmark", *FORMULAS, *AS_TYPED, *HTML, rf"(?P<mark> {PAIR} | \*+ | _+ )")
MARKDOWN.enable("table").disable(["html_inline", "newline"])  # So lines keep their indentation.
