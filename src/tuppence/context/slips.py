"""Reads what a model meant where it did not keep to the form that it was given."""

import re

_WRAPPING = r"[\s\[\](){}<>⟦⟧（）【】「」*_`\"'“”.。!！…~-]*"
# No member would be told these.
_MARKERS = r"""
    (?:(?:write|send)[:(]\ ?"?)? pass
    | no[\s_-]?(?:reply|response|answer)\ (?:is\ )?(?:needed|necessary|required)
    | no[_-]?(?:reply|response) | (?:无需|不需要)回[复应] | </?pass\ ?/?> | /pass
    | [\u200b\u2060\u2800\u3164\ufeff]+
"""
# These can also be an answer, unless they stand in brackets like a stage direction.
_WORDS = r"""
    skip | silen(?:ce|t) | (?:stay|remain)(?:s|ing)?\ (?:silent|quiet) | says?\ nothing
    | no\ (?:reply|response|answer|message) | ignor(?:e|es|ed|ing)(?:\ (?:it|this|that))?
    | (?:保持)?沉默 | 不[作予]?回[复应] | 不理会? | 忽略 | 跳过
"""
_FLAGS = re.IGNORECASE | re.VERBOSE
SILENCE_MARKER = re.compile(
    rf"{_WRAPPING}(?: {_MARKERS} | (?<=[\[(<⟦（【*])(?<!\*\*)(?:{_WORDS}) ){_WRAPPING}", _FLAGS
)
SILENCE = re.compile(rf"{_WRAPPING}(?: {_MARKERS} | {_WORDS} ){_WRAPPING}", _FLAGS)
PASS_THEN_REASON = re.compile(r"\s*pass(?: ?[(（][^()（）]*[)）]\s*\Z|\.?\n\n| [-–—] )")
REASON_THEN_PASS = re.compile(r"(?:\n|[.,]\s|[。，]|I'll )[\s(\[*]*pass[\s.。)\]*]*\Z", re.I)
PASS_AS_A_CHOICE = re.compile(r"pass\W{0,3}(?:or\b|/|还是|或)|(?:\bor|/|还是|或)\W{0,3}pass", re.I)
PASS_AS_A_WORD = re.compile(r"(?<![a-z])pass(?:e[sd])?(?![a-z])", re.IGNORECASE)
# It has to begin so. "Bo, the steak is done" is an answer that was not sent.
CLOSING_REMARK = re.compile(
    r"""\W*+ (?: (?: ok(?:ay)? | i | ve | s | have | has | is | are | was | were | been | already
                  | both | all | it | that | this | the | my | above | previous | reminder
                  | repl(?:y|ies) | (?:answer|message|question|line)s? | and | \d+ ) \W++ )*
        (?: (?:done|sent|covered|covers|answered|replied|posted|set)\b
          | nothing\ (?:more\ |else\ )?to\ add\b )
    | \W*+ (?:ok(?:ay)?|好的?) \W*$
    | \W*+ (?:好的|我|都|均|消息|回复|上面|以上|两[个位]|问题|的|\W)*
        (?: 已经?都?(?:回[复答]|发送|完成) | 回[复答]过?了 | 完成 )""",
    _FLAGS,
)
LONGEST_MARKER = 200  # characters
LONGEST_CLOSING_REMARK = 120  # characters


def is_silence_marker(text: str, asked: str = "") -> bool:
    """Whether a text that was sent to be posted only stands for silence.

    "Pass" is a real answer where the words that were `asked` call for it: "pass or fail?".
    """
    if len(text) > LONGEST_MARKER or _is_an_answer(text, asked):
        return False
    return bool(SILENCE_MARKER.fullmatch(text) or PASS_THEN_REASON.match(text))


def is_silence(text: str, asked: str = "") -> bool:
    """Whether private text says that the model will say nothing."""
    if _is_an_answer(text, asked):
        return False
    is_marker = len(text) <= LONGEST_MARKER and SILENCE.fullmatch(text)
    ending = text.rstrip()[-LONGEST_MARKER:]
    return bool(is_marker or PASS_THEN_REASON.match(text) or REASON_THEN_PASS.search(ending))


def _is_an_answer(text: str, asked: str) -> bool:
    """Whether "pass" in the text answers what was asked.

    The model is told to write the marker in small letters, so any other may well be meant.
    """
    if not (word := PASS_AS_A_WORD.search(text)) or text.lstrip().startswith(("[", "(", "⟦")):
        return False
    return bool((PASS_AS_A_CHOICE if word[0].islower() else PASS_AS_A_WORD).search(asked))


def is_closing_remark(text: str) -> bool:
    """Whether private text only says that the work is done, as in "Done." or "I answered both"."""
    return len(text) <= LONGEST_CLOSING_REMARK and CLOSING_REMARK.match(text) is not None
