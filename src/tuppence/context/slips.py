"""Reads what a model meant where it did not keep to the form that it was given.

A slip belongs here only if no right answer looks like it. Words that are cut on a guess are lost.
"""

import re
from collections.abc import Sequence

from tuppence.context.names import YOU
from tuppence.models.json_values import as_object, text_at
from tuppence.models.markup import split_calls, split_thinking
from tuppence.models.types import ToolSpec

_NOTE = r"⟦[A-Z][^⟦⟧]* [^⟦⟧]*⟧"  # It is a sentence, which the ⟦x⟧ of mathematics is not.
# Our notes and the head of the model's own line, which it copies from the chat.
OPENING = re.compile(rf"\A\s*(?:{_NOTE}\s*)*(?:(?:\[.*\d]\n)?\d+ ?{YOU}(?:>[\d?]*)?[:：])?")
# The text ran on into the end of its call, or into the next argument.
ENDING = re.compile(
    rf"{_NOTE}\s*\Z|(?<! )</\S*parameter>\s*(?:</\S+>\s*)*(?:<\S*parameter name=.re(?s:.*))?\Z"
)

# In JSON, a backslash that is not doubled turns the letter after it into a control character.
LOST_BACKSLASH = re.compile(
    r"""[\b\f\r](?=[a-z]) | \t(?= imes | heta | ext\w*\{ | frac\{ | ilde\{ | riangle )
    | (?: \t(?=(?:an|au|o)\b) | \n(?=(?:eq?|abla|u|eg|otin)\b) ) (?=.*(?:\S\$(?!\w)|\\[)\]]))
    | \b[C-H]: (?: [\\\t\b\f\r] \w+ )+""",
    re.VERBOSE,
)
AS_ESCAPES = str.maketrans({"\b": r"\b", "\f": r"\f", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
# A break that was escaped twice shows at a paragraph, a list's item or a new sentence.
ESCAPED_BREAK = re.compile(r"""[^\s\\"'`]\\n(?:\\n[^\s"'`]|[-*•] |\d+[.、)])|[.!?。！？：]\\n\w""")
BREAK_OR_CODE = re.compile(r"((?<!`)`[^`]+`(?!`))|\\n(?!eq\b|abla)")

_AROUND = r"[\s\[\](){}<>/⟦⟧（）【】*_`\"'“”.。!-]*"
# Other words for it can be an answer, unless they stand in brackets like a stage direction.
SILENCE_MARKER = re.compile(
    rf"""(?ix) {_AROUND} (?: pass (?:\ ?[(（].*)? | no_reply | no\ (?:reply|response)\ needed
    | 无需回[复应] | (?<=[\[(（【]) (?: silence | no\ (?:reply|response) | 沉默 ) ) {_AROUND}"""
)
PASS_AND_REASON = re.compile(r"(?i)\A\s*pass\.?\n\n|(?:\n|[.,]\s|[。，])\s*pass\W*\Z")
PASS_AS_A_CHOICE = re.compile(r"(?i)pass\W{0,3}(?:or\b|/|还是|或)|(?:\bor|/|还是|或)\W{0,3}pass")
# "Bo, the steak is done" is none: it is an answer that was not sent.
CLOSING_REMARK = re.compile(
    r"""(?ix) \W* (?: ok | okay | done | sent | 好的 | 完成 | .{0,8} 已经? (?:回[复答]|发送) ) \W*
    | (?: I(?:'ve|\ have)?\ | my\ reply\ | both\ )? (?:already\ )? (?:answered|replied|covered).*"""
)


def mended(text: str, tools: Sequence[ToolSpec]) -> str:
    """What a model wrote to be posted, without its thinking and what it copied of our format."""
    calls, rest = split_calls(text, tools)
    if calls and not rest and not text.startswith("`"):  # All of it is a call, written out.
        text = "\n".join(text_at(as_object(call.arguments), "text") for call in calls)
    text = LOST_BACKSLASH.sub(lambda found: found[0].translate(AS_ESCAPES), text)
    if "\n" not in text and ESCAPED_BREAK.search(text):
        text = BREAK_OR_CODE.sub(lambda found: found[1] or "\n", text)
    return ENDING.sub("", OPENING.sub("", split_thinking(text)[1])).strip()


def is_silence_marker(text: str, asked: str = "") -> bool:
    """Whether a text that was sent to be posted only stands for silence.

    "Pass" is a real answer where the words that were `asked` call for it: "pass or fail?". The
    model is told to write the marker in small letters, so any other may well be meant.
    """
    is_called_for = PASS_AS_A_CHOICE.search(asked) if text.islower() else "pass" in asked.lower()
    return bool(SILENCE_MARKER.fullmatch(text)) and not (is_called_for and "pass" in text.lower())


def is_silence(text: str, asked: str = "") -> bool:
    """Whether private text says that the model will say nothing."""
    return is_silence_marker("pass" if PASS_AND_REASON.search(text) else text, asked)


def is_closing_remark(text: str) -> bool:
    """Whether private text only says that the work is done, as in "Done." or "I answered both"."""
    return bool(CLOSING_REMARK.fullmatch(text.strip()))
