"""Lays out what the model read, thought and did in one turn."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tuppence.models.types import Answer, Prompt, Result, Step, ToolCall
from tuppence.owner.panel.wording import Words

FOLDED_OVER_LINES = 6
FOLDED_OVER_CHARACTERS = 600
PREVIEW_LINES = 4
PREVIEW_CHARACTERS = 400


class Passage(NamedTuple):
    """A text that is folded behind its preview, if it has one."""

    text: str
    preview: str | None


class StepRow(NamedTuple):
    kind: Literal["plain", "private", "used"]
    label: str
    passages: list[Passage]


def passage(text: str, *, show_end: bool = False) -> Passage:
    lines = text.split("\n")
    if len(lines) <= FOLDED_OVER_LINES and len(text) <= FOLDED_OVER_CHARACTERS:
        return Passage(text, None)
    if show_end:
        return Passage(text, "…" + "\n".join(lines[-PREVIEW_LINES:])[-PREVIEW_CHARACTERS:])
    return Passage(text, "\n".join(lines[:PREVIEW_LINES])[:PREVIEW_CHARACTERS] + "…")


def rows(steps: Sequence[Step], words: Words) -> Iterator[StepRow]:
    for step in steps:
        match step:
            case Prompt():
                yield StepRow("plain", words("step-read"), [passage(step.text, show_end=True)])
            case Answer():
                if step.text:
                    yield StepRow("private", words("step-private"), [passage(step.text)])
                for call in step.calls:
                    yield StepRow("used", call.name, [passage(each) for each in _arguments(call)])
            case Result(name="send") if step.text.replace(" ", "").isdigit():
                pass  # It only gives the line numbers of the posts.
            case Result():
                yield StepRow("plain", words("step-result"), [passage(step.text)])


def _arguments(call: ToolCall) -> list[str]:
    """Each of a call's arguments. What the model wrote need not be an object, or even JSON."""
    try:
        return [f"{name}: {value}" for name, value in {**json.loads(call.arguments)}.items()]
    except (ValueError, TypeError, RecursionError):
        return [call.arguments]
