from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of `doctor`'s report. Unless it is "ok", the text ends with the fix."""

    grade: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


def check(holds: object, subject: str, fine: str, fault: str) -> Finding:
    return Finding("ok", subject, fine) if holds else Finding("FAIL", subject, fault)
