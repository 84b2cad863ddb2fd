"""Reads what a model meant where it did not keep to the form that it was given."""

import re

_WRAPPING = r"[\s\[\](){}<>⟦⟧（）【】「」*_`\"'“”.。!！…~-]*"
SILENCE = re.compile(
    rf"""{_WRAPPING}(?:
        pass | skip | silen(?:ce|t) | stay(?:s|ing)?\ (?:silent|quiet) | says?\ nothing
        | no[\s_-]?(?:reply|response|answer)(?:\ (?:is\ )?(?:needed|necessary|required))?
        | 沉默 | 保持沉默 | 不回复 | 无需回复 | 不需要回复
    ){_WRAPPING}""",
    re.IGNORECASE | re.VERBOSE,
)
CLOSING_REMARK = re.compile(
    r"""\b(?:done|sent|covered|covers|answered|replied|posted|all\ set|nothing\ (?:more\ |else\ )?to\ add)\b
    | ^\W*ok(?:ay)?\W*$ | 已(?:经)?(?:回[复答]|发送|完成) | 完成了? | ^好的?[。！]?$""",
    re.IGNORECASE | re.VERBOSE,
)
LONGEST_CLOSING_REMARK = 120  # characters


def is_silence(text: str) -> bool:
    """Whether the whole text is a model's way to say that it will say nothing."""
    return SILENCE.fullmatch(text) is not None


def is_closing_remark(text: str) -> bool:
    """Whether private text only says that the work is done, as in "Done." or "I answered both"."""
    return len(text) <= LONGEST_CLOSING_REMARK and CLOSING_REMARK.search(text) is not None
