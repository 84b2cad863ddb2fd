"""Reads what a model meant where it did not keep to the form that it was given."""

import re

_WRAPPING = r"[\s\[\](){}<>⟦⟧（）【】「」*_`\"'“”.。!！…~-]*"
# No member would be told these.
_MARKERS = r"""
    (?:(?:write|send)[:(]\ ?"?)? pass
    | no[\s_-]?(?:reply|response|answer)\ (?:is\ )?(?:needed|necessary|required)
    | no[_-]?(?:reply|response) | 无需回复 | 不需要回复
"""
# These can also be an answer, unless they stand in brackets like a stage direction.
_WORDS = r"""
    skip | silen(?:ce|t) | (?:stay|remain)(?:s|ing)?\ (?:silent|quiet) | says?\ nothing
    | no\ (?:reply|response|answer|message) | ignor(?:e|es|ed|ing)(?:\ (?:it|this|that))?
    | (?:保持)?沉默 | 不回复 | 不回应 | 不理会? | 忽略 | 跳过
"""
_FLAGS = re.IGNORECASE | re.VERBOSE
SILENCE_MARKER = re.compile(
    rf"{_WRAPPING}(?: {_MARKERS} | (?<=[\[(<⟦（【*])(?:{_WORDS}) ){_WRAPPING}", _FLAGS
)
SILENCE = re.compile(rf"{_WRAPPING}(?: {_MARKERS} | {_WORDS} ){_WRAPPING}", _FLAGS)
REASON_THEN_PASS = re.compile(r"(?:\n|[.。]\s)\W*pass\W*\Z", re.IGNORECASE)
CLOSING_REMARK = re.compile(
    r"""\b(?:done|sent|covered|covers|answered|replied|posted|all\ set)\b
    | \bnothing\ (?:more\ |else\ )?to\ add\b | ^\W*ok(?:ay)?\W*$
    | 已(?:经)?(?:回[复答]|发送|完成) | 完成了? | ^好的?[。！]?$""",
    _FLAGS,
)
LONGEST_CLOSING_REMARK = 120  # characters


def is_silence_marker(text: str) -> bool:
    """Whether a text that was sent to be posted only stands for silence."""
    return SILENCE_MARKER.fullmatch(text) is not None


def is_silence(text: str) -> bool:
    """Whether private text says that the model will say nothing."""
    return bool(SILENCE.fullmatch(text) or REASON_THEN_PASS.search(text))


def is_closing_remark(text: str) -> bool:
    """Whether private text only says that the work is done, as in "Done." or "I answered both"."""
    return len(text) <= LONGEST_CLOSING_REMARK and CLOSING_REMARK.search(text) is not None
