"""Gets the probability of yes from a decision model, or from any chat model."""

import logging
import math
import re
from collections import defaultdict
from typing import Any

from tuppence.models.chat import LEAST_OUTPUT, LEAST_THINKING_TOKENS, Chat
from tuppence.models.endpoint import Service
from tuppence.models.json_values import dig, objects, text_at
from tuppence.models.providers import Wire
from tuppence.models.types import Billed, Failure, Prompt, Question, Request

log = logging.getLogger(__name__)

# tokens for thinking: what to try when each was too few
MORE_ROOM = {0: LEAST_THINKING_TOKENS, LEAST_THINKING_TOKENS: 4 * LEAST_THINKING_TOKENS}
LEAD_IN = r"(?:(?:the |my |final )?(?:answer|verdict|decision)(?: is)?|答案是?|回答是?|结论是?)"
YES = r"(?:yes|true)(?![a-z])|(?:是|对|要|应该)的?(?![^\W_])"
NO = r"(?:no|false)(?![a-z])|(?:否|不(?:是|要|用|应该|需要)?)的?(?![^\W_])"
VERDICT = re.compile(rf"[\W_]*(?:{LEAD_IN}[\W_]*)?(?:(?P<yes>{YES})|{NO})", re.IGNORECASE)


class DecisionModel(Service):
    """One of OpenRouter's decision models, which answer with a probability and write nothing."""

    max_output = 0

    async def decide(self, question: Question) -> Billed[float]:
        questions = {"speak": {"type": "noul", "instructions": question.instructions}}
        body = {"model": self.route.model, "state": question.state, "questions": questions}
        reply = await self.endpoint.post("/systemone", body, LEAST_OUTPUT)
        probability = dig(reply.body, "answers.speak.noul")
        if isinstance(probability, int | float) and 0 <= probability <= 1:
            return reply.billed(float(probability))
        raise self.endpoint.error(Failure.EMPTY, "no probability in the reply", reply.bill)


class ChatDecider(Service):
    """A chat model that is asked for one word. It gets more output only while it needs to think."""

    def __init__(self, chat: Chat) -> None:
        super().__init__(chat.endpoint)
        self.load = chat.load
        self._chat = chat
        self._room = 0  # tokens for thinking, beyond those that the chat model is known to need
        self._has_had_room = False

    @property
    def max_output(self) -> int:
        return self._chat.output_limit(LEAST_OUTPUT + self._room)

    async def decide(self, question: Question) -> Billed[float]:
        room = self._room
        is_one_word = self.max_output == LEAST_OUTPUT
        request = Request(question.system_prompt, (Prompt(question.state),), LEAST_OUTPUT + room)
        has_logprobs = self.route.wire not in (Wire.ANTHROPIC, Wire.GEMINI)
        answer, has_thought, reply = await self._chat.ask(request, has_logprobs and is_one_word)
        # Some servers hide the thinking, and it shows only in the output spent.
        spent = reply.bill.usage.output if reply.bill.usage else 0
        has_thought |= not answer.text or spent > len(answer.text.encode()) + LEAST_OUTPUT
        if not has_thought:
            self._room = 0
        if (is_yes := _verdict(answer.text)) is not None:
            share = None if has_thought else _share_of_yes(reply.body)
            return reply.billed(float(is_yes) if share is None else share)
        # Thinking with no opening tag looks like plain words. One try tells them apart.
        if answer.is_cut_off and room in MORE_ROOM and (has_thought or not self._has_had_room):
            self._room, self._has_had_room = MORE_ROOM[room], True
            log.info("%s thinks before it decides; it gets %d tokens", self.name, self.max_output)
            cause = "its output ran out before a yes or no"
            raise self.endpoint.error(Failure.TRANSIENT, cause, reply.bill, retry_after=0)
        raise self.endpoint.error(Failure.EMPTY, "the answer was neither yes nor no", reply.bill)


def _verdict(text: str) -> bool | None:
    """Whether the text starts with a yes or with a no. None if with neither."""
    found = VERDICT.match(text)
    return bool(found["yes"]) if found else None


def _share_of_yes(body: Any) -> float | None:
    """The share of yes, over all spellings, at the token where the model chose its word."""
    tokens = objects(dig(body, "choices.0.logprobs.content", "output.0.content.0.logprobs"))
    words = (token for token in tokens if _verdict(text_at(token, "token")) is not None)
    mass = defaultdict[bool | None, float](float)
    for option in objects(dig(next(words, None), "top_logprobs")):
        if isinstance(logprob := option.get("logprob"), int | float):
            mass[_verdict(text_at(option, "token"))] += math.exp(min(logprob, 0))
    total = mass[True] + mass[False]
    return mass[True] / total if total else None
