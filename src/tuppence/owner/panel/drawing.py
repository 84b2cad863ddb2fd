"""Small sums and spellings that the templates call."""

import json
import math

from tuppence.archive.charts import Sent
from tuppence.context.prompts import PROTOCOL
from tuppence.context.tokens import estimate
from tuppence.context.window import ContextMeter
from tuppence.models.types import Answer, Prompt, Result


def make_up(sent: Sent) -> dict[str, int]:
    """Tokens by part. Providers report only the total, so the estimates are scaled to it."""
    opening, *later = sent.steps

    def added(kind: type) -> int:
        return ContextMeter().size([opening, *(step for step in later if isinstance(step, kind))])

    parts = {
        "Tools": sum(
            estimate(tool.name + tool.description + json.dumps(tool.parameters))
            for tool in sent.head.tools
        ),
        "Protocol": estimate(PROTOCOL),
        "Persona and stickers": estimate(sent.head.system.removeprefix(PROTOCOL)),
        "Summary and kept messages": estimate(opening.text),
        "Chat since": added(Prompt),
        "The model's own words": added(Answer),
        "Tool results": added(Result),
    }
    scale = sent.call["prompt"] / sum(parts.values()) or 1
    return {name: round(tokens * scale) for name, tokens in parts.items()}


def axis_top(highest: float) -> float:
    """A round number, with a round half, that is no lower."""
    unit = 10.0 ** math.floor(math.log10(highest)) if highest > 0 else 1
    return next(unit * step for step in (1, 2, 3, 4, 6, 8, 10) if unit * step >= highest)


def arguments(text: str) -> dict[str, object]:
    """A tool call's, by name. What the model wrote need not be an object, or even JSON."""
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError, RecursionError):
        return {"unreadable": text}
