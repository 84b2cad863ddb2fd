"""The probability of yes, from a decision model or from any chat model."""

import math
import re
from typing import Any

from tuppence.models.chat import LEAST_OUTPUT, Chat
from tuppence.models.endpoint import Service
from tuppence.models.providers import Wire
from tuppence.models.replies import dig
from tuppence.models.types import Billed, Failure, ModelError, Prompt, Question, Request

ONE_WORD = "Answer with one word: yes or no."
VERDICT = re.compile(r"[\W_]*(yes|no)(?![a-z])", re.IGNORECASE)


class DecisionModel(Service):
    """One of OpenRouter's, which answer with a probability and write nothing."""

    max_output = 0

    async def decide(self, question: Question) -> Billed[float]:
        questions = {"speak": {"type": "noul", "instructions": question.instructions}}
        body = {"model": self.endpoint.route.model, "state": question.state, "questions": questions}
        reply = await self.endpoint.post("/systemone", body)
        probability = dig(reply.body, "answers.speak.noul")
        if not isinstance(probability, int | float) or not 0 <= probability <= 1:
            refused = dig(reply.body, "answers.speak.type") == "refusal"
            raise self.endpoint.error(
                Failure.FILTER if refused else Failure.EMPTY, "no probability", reply.bill
            )
        return reply.billed(float(probability))


class ChatDecider(Service):
    def __init__(self, chat: Chat) -> None:
        super().__init__(chat.endpoint)
        self._chat = chat
        self.max_output = chat.output_limit(LEAST_OUTPUT)
        wire = chat.endpoint.route.provider.wire
        self._has_logprobs = wire not in (Wire.ANTHROPIC, Wire.GEMINI) and not chat.thinking_tokens

    async def decide(self, question: Question) -> Billed[float]:
        request = Request(
            f"{question.instructions}\n\n{ONE_WORD}", (Prompt(question.state),), LEAST_OUTPUT
        )
        asks_logprobs = self._has_logprobs
        try:
            reply = await self._chat.ask(request, asks_logprobs)
        except ModelError as error:
            refused = error.kind in (
                Failure.REJECTED,
                Failure.BAD_KEY,
            )  # OpenAI refuses them with a 403.
            if not (asks_logprobs and refused and "logprobs" in str(error).lower()):
                raise
            self._has_logprobs = False  # So the retry, and every later call, goes without.
            raise self.endpoint.error(
                Failure.TRANSIENT, "the server has no logprobs", error.bill, 0
            ) from None
        word = _verdict(reply.value.text)
        if word is None:
            raise self.endpoint.error(
                Failure.EMPTY, "the answer was neither yes nor no", reply.bill
            )
        share = _share_of_yes(reply.body)
        return reply.billed(float(word == "yes") if share is None else share)


def _verdict(text: str) -> str | None:
    found = VERDICT.match(text)
    return found[1].lower() if found else None


def _share_of_yes(body: Any) -> float | None:
    """Over all spellings of the two words, at the token where the model chose between them."""
    tokens = dig(body, "choices.0.logprobs.content", "output.0.content.0.logprobs") or []
    choice = next((token for token in tokens if _verdict(str(dig(token, "token")))), None)
    mass: dict[str | None, float] = {"yes": 0, "no": 0, None: 0}
    for option in dig(choice, "top_logprobs") or []:
        if isinstance(logprob := dig(option, "logprob"), int | float):
            mass[_verdict(str(dig(option, "token")))] += math.exp(min(logprob, 0))
    total = mass["yes"] + mass["no"]
    return mass["yes"] / total if total else None
