"""The markup within a line: code, links, mentions and styles."""

import re

from tuppence.core.messenger import Text
from tuppence.telegram.markdown.pieces import marked, substitute

LONGEST_URL = 2000  # A link and its address must fit in one message, with room to spare.
STYLES = ("bold", "italic", "strikethrough", "spoiler")
STYLES_OF_MARK = {
    "*": ["italic"],
    "_": ["italic"],
    "**": ["bold"],
    "__": ["bold"],
    "***": ["italic", "bold"],
    "~~": ["strikethrough"],
    "||": ["spoiler"],
}

# Thai and CJK, where a mark touches the words around it.
UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7af\uf900-\ufaff\uff00-\uffef"
LETTER = rf"[^\W{UNSPACED}]"
# Code, or a link's address. A mark inside it does not end the style around it.
OPAQUE = r"`[^`\n]*+` | \]\([^\s()]*+\)"
# What an italic phrase can begin with. Other signs after one mark make a glob or a face: *.py, *_*
PHRASE_START = r"""(?= [^\W_] | ["'“‘«「《（(\[`$€£¥@\#~|¿¡\U0001f300-\U0001faff] )"""

CODE = rf"(?<![`\\])(?<!{LETTER}) (?P<ticks>`++) (?P<code>.+?) (?<!`)(?P=ticks)(?!`)"
# Brackets may pair up inside the label and inside the address.
LINK = r"""(?<![!\\]) \[ (?P<label> (?: [^\[\]\n] | \[[^\[\]\n]*+\] )++ ) \] \(
    (?: (?P<url> https?:// (?: [^\s()] | \([^\s()]*+\) )++ )
      | tg://user\?id= (?P<user> [1-9][0-9]{0,15} ) ) \)"""
BARE_ADDRESS = r"https?:// (?: (?![`\[]) [!-~] )++"
# Stars with a word, a bracket or a slash outside them are powers, arguments or globs.
BOLD = rf"""(?<![*\\]) (?: (?<!{LETTER})(?<![)\]/]) | (?=\*++[{UNSPACED}]) )
    (?P<stars> \*{{2,3}}+ ) (?![\s*])
    (?: {OPAQUE} | (?<=\s) \* [^*\n]++ \* (?=\*\*) | (?!\*\*). )++
    (?<![\s\\/(]) (?: (?<=[:{UNSPACED}]) | (?!\*++{LETTER}) ) (?P=stars)(?!\*)"""
# With a word on both sides it is a product, in Chinese too: 长*宽*高
STAR_ITALIC = rf"""(?<![*\\)\]/])(?<!{LETTER}) (?: (?<=\w)(?P<touches_word>) | (?<!\w) )
    \* {PHRASE_START}
    (?: {OPAQUE} | \*\* [^*\n]++ \*\* | [^*\n] )++
    (?<![\s\\/(,]) \* (?!\*|{LETTER}|[./]\w|\() (?(touches_word) (?!\w) )"""
# Two underscores around one word are a name in Python: __init__
UNDERSCORES = rf"""(?<![\w\\/.@\#=-]) (?P<underscores> _ | __ (?![A-Za-z0-9]++__) ) {PHRASE_START}
    (?: {OPAQUE} | [^_\n] )++
    (?<![\s\\]) (?P=underscores) (?!\w|[./]\w|\()"""
# Between words or spaces, bars are an "or". Around one letter they are a norm: ||v||
STRIKE_OR_SPOILER = rf"""(?<![~|\\)\]])(?<!{LETTER})
    (?P<pair> ~~ (?!~) | \|\| (?![A-Za-z]?\|) ) (?!\s)
    (?: {OPAQUE} | (?!(?P=pair)). )++
    (?<![\s\\]) (?P=pair) (?![~|]|{LETTER})"""

STYLE = f"(?P<style> {BOLD} | {STAR_ITALIC} | {UNDERSCORES} | {STRIKE_OR_SPOILER} )"
MARKUP = re.compile(f"{CODE} | {LINK} | {BARE_ADDRESS} | {STYLE}", re.VERBOSE)


def parse_inline(source: str) -> Text:
    return substitute(MARKUP, source, _convert)


def _convert(found: re.Match[str]) -> Text:
    if found["style"]:
        mark = found["stars"] or found["underscores"] or found["pair"] or "*"
        text = parse_inline(found[0][len(mark) : -len(mark)])
        for style in STYLES_OF_MARK[mark]:
            text = marked(text, style)
        return text
    if found["code"] and found["code"].strip():
        return marked(Text(found["code"]), "code")
    if found["label"] and found["label"].strip() and len(found["url"] or "") <= LONGEST_URL:
        return _link(found)
    return Text(found[0])


def _link(found: re.Match[str]) -> Text:
    label = parse_inline(found["label"])
    if any(entity.url for entity in label.entities):
        label = Text(found["label"])  # A link inside a link would lose its address.
    # Telegram lets nothing but styles lie inside a link.
    label = Text(label.text, tuple(each for each in label.entities if each.type in STYLES))
    if found["user"]:
        return marked(label, "text_mention", user=int(found["user"]))
    return marked(label, "text_link", url=found["url"])
