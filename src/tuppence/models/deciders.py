"""Gets the probability of yes from a decision model, or from what a chat model has written."""

import math
import re
from collections import defaultdict
from typing import Any

from tuppence.models.endpoint import Endpoint
from tuppence.models.json_values import dig, objects, text_at
from tuppence.models.types import Billed, Failure, Question

MOST_OUTPUT = 16  # tokens that a decision model may be believed to have written
LEAD_IN = r"(?:(?:the |my |final )?(?:answer|verdict|decision)(?: is)?|答案是?|回答是?|结论是?)"
YES = r"(?:yes|true)(?![a-z])|(?:是|对|要|应该)的?(?![^\W_])"
NO = r"(?:no|false)(?![a-z])|(?:否|不(?:是|要|用|应该|需要)?)的?(?![^\W_])"
VERDICT = re.compile(rf"[\W_]*(?:{LEAD_IN}[\W_]*)?(?:(?P<yes>{YES})|{NO})", re.IGNORECASE)


class DecisionModel(Endpoint):
    """One of OpenRouter's decision models, which answer with a probability and write nothing."""

    max_output = 0

    async def decide(self, question: Question) -> Billed[float]:
        questions = {"speak": {"type": "noul", "instructions": question.instructions}}
        body = {"model": self.route.model, "state": question.state, "questions": questions}
        reply = await self.post("/systemone", body, MOST_OUTPUT)
        probability = dig(reply.body, "answers.speak.noul")
        if isinstance(probability, int | float) and 0 <= probability <= 1:
            return reply.billed(float(probability))
        raise self.error(Failure.EMPTY, "no probability in the reply", reply.bill)


def verdict_in(text: str) -> bool | None:
    """Whether the text starts with a yes or with a no. None if with neither."""
    found = VERDICT.match(text)
    return bool(found["yes"]) if found else None


def share_of_yes(body: Any) -> float | None:
    """The share of yes, over all spellings, at the token where the model chose its word."""
    tokens = objects(dig(body, "choices.0.logprobs.content", "output.0.content.0.logprobs"))
    words = (token for token in tokens if verdict_in(text_at(token, "token")) is not None)
    mass = defaultdict[bool | None, float](float)
    for option in objects(dig(next(words, None), "top_logprobs")):
        if isinstance(logprob := option.get("logprob"), int | float):
            mass[verdict_in(text_at(option, "token"))] += math.exp(min(logprob, 0))
    total = mass[True] + mass[False]
    return mass[True] / total if total else None
