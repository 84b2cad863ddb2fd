"""Gets the probability of yes from a decision model, or from any chat model."""

import logging
import math
import re
from typing import TYPE_CHECKING, Any

from tuppence.models.chat import LEAST_OUTPUT, LEAST_THINKING_TOKENS, Chat
from tuppence.models.endpoint import Expected, Reply, Service
from tuppence.models.json_values import dig, objects, text_at
from tuppence.models.providers import Wire
from tuppence.models.types import Billed, Failure, Prompt, Question, Request

if TYPE_CHECKING:
    from tuppence.models.answers import Reading

log = logging.getLogger(__name__)

THINKING_ROOMS = (LEAST_THINKING_TOKENS, 4 * LEAST_THINKING_TOKENS)  # tokens, tried in this order
LEAD_IN = r"(?:(?:the |my |final )?(?:answer|verdict|decision)(?: is)?|答案是?|回答是?|结论是?)"
YES = r"(?:yes|true)(?![a-z])|(?:是|对|要|应该)的?(?![^\W_])"
NO = r"(?:no|false)(?![a-z])|(?:否|不(?:是|要|用|应该|需要)?)的?(?![^\W_])"
VERDICT = re.compile(rf"[\W_]*(?:{LEAD_IN}[\W_]*)?(?:(?P<yes>{YES})|{NO})", re.IGNORECASE)


class DecisionModel(Service):
    """One of OpenRouter's decision models, which answer with a probability and write nothing."""

    max_output = 0

    async def decide(self, question: Question) -> Billed[float]:
        questions = {"speak": {"type": "noul", "instructions": question.instructions}}
        body = {"model": self.endpoint.route.model, "state": question.state, "questions": questions}
        reply = await self.endpoint.post("/systemone", body, Expected(output=LEAST_OUTPUT))
        probability = dig(reply.body, "answers.speak.noul")
        if isinstance(probability, int | float) and 0 <= probability <= 1:
            return reply.billed(float(probability))
        is_refusal = dig(reply.body, "answers.speak.type") == "refusal"
        kind = Failure.FILTER if is_refusal else Failure.EMPTY
        raise self.endpoint.error(kind, "HTTP 200: no probability in the reply", reply.bill)


class ChatDecider(Service):
    """A chat model that is asked for one word. It gets more output only if it needs to think."""

    def __init__(self, chat: Chat) -> None:
        super().__init__(chat.endpoint)
        self._chat = chat
        self._has_logprobs = chat.endpoint.route.provider.wire not in (Wire.ANTHROPIC, Wire.GEMINI)
        self._room = 0  # tokens for thinking, beyond those that the chat model is known to need
        self._has_had_room = False

    def load(self) -> None:
        self._chat.load()

    @property
    def max_output(self) -> int:
        return self._chat.output_limit(LEAST_OUTPUT + self._room)

    async def decide(self, question: Question) -> Billed[float]:
        room = self._room
        asks_logprobs = self._has_logprobs and self.max_output == LEAST_OUTPUT
        request = Request(question.system_prompt, (Prompt(question.state),), LEAST_OUTPUT + room)
        reply = await self._chat.ask(request, asks_logprobs)
        text = reply.value.answer.text
        is_yes = _verdict(text)
        has_thought = _has_thought(reply)
        if is_yes is None and self._make_room(room, reply.value, has_thought):
            cause = "HTTP 200: its output ran out before a yes or no"
            raise self.endpoint.error(Failure.TRANSIENT, cause, reply.bill, retry_after=0)
        if room and not has_thought:
            self._room = 0
        if is_yes is None:
            cause = "HTTP 200: the answer was neither yes nor no"
            raise self.endpoint.error(Failure.EMPTY, cause, reply.bill)
        share = None if has_thought else _share_of_yes(reply.body)
        return reply.billed(float(is_yes) if share is None else share)

    def _make_room(self, had: int, reading: "Reading", has_thought: bool) -> bool:
        """Allows more thinking after an answer with no verdict, if that may help."""
        if has_thought:
            may_help = reading.answer.is_cut_off or self.max_output == LEAST_OUTPUT
        else:  # Thinking with no opening tag looks like plain words. One try tells them apart.
            may_help = reading.answer.is_cut_off and not self._has_had_room
        more = next((room for room in THINKING_ROOMS if room > had), None)
        if not may_help or more is None:
            return False
        self._room = more
        self._has_had_room = True
        log.info("%s thinks before it decides; it now gets %d tokens", self.name, self.max_output)
        return True


def _has_thought(reply: "Reply[Reading]") -> bool:
    """Whether the model thought. Some servers hide it, and it shows only in the output spent."""
    answer, has_thought = reply.value
    usage = reply.bill.usage
    is_overspent = usage is not None and usage.output > len(answer.text.encode()) + LEAST_OUTPUT
    return has_thought or is_overspent or (answer.is_cut_off and not answer.text)


def _verdict(text: str) -> bool | None:
    """Whether the text starts with a yes or with a no. None if with neither."""
    found = VERDICT.match(text)
    return bool(found["yes"]) if found else None


def _share_of_yes(body: Any) -> float | None:
    """The share of yes, over all spellings, at the token where the model chose its word."""
    tokens = objects(dig(body, "choices.0.logprobs.content", "output.0.content.0.logprobs"))
    words = (token for token in tokens if _verdict(text_at(token, "token")) is not None)
    mass: dict[bool | None, float] = {True: 0, False: 0, None: 0}
    for option in objects(dig(next(words, None), "top_logprobs")):
        if isinstance(logprob := option.get("logprob"), int | float):
            mass[_verdict(text_at(option, "token"))] += math.exp(min(logprob, 0))
    total = mass[True] + mass[False]
    return mass[True] / total if total else None
