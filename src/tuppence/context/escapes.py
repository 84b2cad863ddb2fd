"""Mends what a model escaped twice, and leaves a backslash that it meant."""

import re
from contextlib import suppress

from pydantic_core import from_json

CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
LATEX = r"(?:abla|eq|otin|eg|mid|leq|geq|earrow|ewcommand|oindent|(?:[eiu]|ot)(?! [a-z]{2}))\b"
BREAK = rf"(?<!\\)(?:\\r)?\\n(?!{LATEX})"
BREAK_OUTSIDE_INLINE_CODE = re.compile(rf"((?<!`)`[^`]+`(?!`))|{BREAK}")
NEW_PARAGRAPH_OR_ITEM = re.compile(r"[^\s\\\"']\\n(?:\\n[^\s\\\"']|[-*•] |\d+[.、)])")
MEANT_BACKSLASH = re.compile(
    r"""(?:^|\s)(?:\\n)++(?:[\s,.?，。]|$)          # It stands as a word,
    | ["'“‘]\\n["'”’] | \\n\\?["']?[)\]]            # or in a string or a pattern.
    | newline | line\ ?(?:break|feed) | 换行 | 转义
    | \\[a-mo-qs-z]                                 # There are other escapes.
    | \b[C-H]:\\n[a-z] | \\\\\w | \w\\\w+\.\w{2,4}\b  # a Windows path
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Several characters in a row, or two quotes that open and close words.
SURELY_ESCAPED = re.compile(r'(?:\\u[0-9a-fA-F]{4}){2}|\\"\w[^"\\]*\\"')
TALK_OF_ESCAPES = re.compile(r"`|escap|unicode|json|转义|编码|[=(]", re.IGNORECASE)


def unescaped(text: str) -> str:
    if SURELY_ESCAPED.search(text) and not TALK_OF_ESCAPES.search(text):
        with suppress(ValueError):  # It fails unless all of the text is escaped.
            return str(from_json(f'"{text}"'))
    return _with_real_breaks(text)


def _with_real_breaks(text: str) -> str:
    """Makes line breaks of escaped ones. A text with a real one was not escaped twice."""
    if "\n" in text or "\\n" not in text:
        return text
    prose = CODE.sub("", text)
    if MEANT_BACKSLASH.search(prose) and not NEW_PARAGRAPH_OR_ITEM.search(prose):
        return text
    return BREAK_OUTSIDE_INLINE_CODE.sub(lambda found: found[1] or "\n", text)
