"""Makes a chat model's calls through pydantic-ai, which is slow to import: see `Chat.load`.

Servers differ in the optional parts that they take. A refusal costs nothing, so a refused request
is sent again at once in a plainer form. What that teaches is forgotten at a restart.
"""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic_ai.direct import model_request

from tuppence.core.log import log
from tuppence.models import dialects
from tuppence.models.dialects import Options
from tuppence.models.endpoint import Endpoint, Received
from tuppence.models.failures import stop_in, words_of
from tuppence.models.messages import answer_in, loosely_read, messages_of, parameters_of
from tuppence.models.prices import Retention
from tuppence.models.types import FREE, Answer, Failure, ModelError, Prompt, Request

STOPS_AT_THE_LIMIT = ("length", "max_tokens", "max_output_tokens", "model_length")
BAD_REQUEST = (400, 422)
SERVER_ERRORS = (500, 501)  # llama.cpp and many relays refuse a parameter with one of these.
MOST_REFUSALS = 2  # of one form in a row, since one may be chance
# Many templates want the user and the model to take turns (vllm-project/vllm#6862).
OUT_OF_TURN = re.compile(r"\balternate\b|unexpected role", re.IGNORECASE)
MISTRAL_MODELS = "mi[sx]tral|(dev|mini|magi)stral"  # These are known to.


class Completion(NamedTuple):
    answer: Answer  # It may be empty.
    has_thought: bool
    reply: Received


class Caller:
    """Calls one model, and remembers what it learns about the server."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._model = dialects.library_model(endpoint)
        self._levels = dialects.thinking_levels(endpoint, self._model)
        self._refusals = Counter[Options]()
        self._takes_turns = endpoint.route.named(MISTRAL_MODELS)
        self.must_think = dialects.cannot_stop_thinking(endpoint.route, self._model)

    async def ask(
        self, request: Request, limit: int, retention: Retention | None, logprobs: bool
    ) -> Completion:
        """Makes the call, with at most `limit` tokens of output."""
        images = [i for step in request.steps if isinstance(step, Prompt) for i in step.images]
        image_tokens = sum(map(self._endpoint.image_tokens, images))

        def send(takes_turns: bool, options: Options) -> Awaitable[Received]:
            call = model_request(
                self._model,
                messages_of(request.steps, takes_turns),
                model_settings=dialects.settings(
                    self._endpoint, request.cache_key, limit, retention, options
                ),
                model_request_parameters=parameters_of(request),
            )
            return self._endpoint.attempt(call, limit, image_tokens)

        forms = self._forms(request, logprobs)
        try:
            reply = await self._negotiate(partial(send, self._takes_turns), forms)
        except ModelError as error:
            if error.bill != FREE or not OUT_OF_TURN.search(error.said):
                raise
            reply = await self._negotiate(partial(send, True), forms)
            self._takes_turns = True
        if not request.max_output:
            return Completion(Answer(""), False, reply)
        return self._read(reply, request, limit)

    def _read(self, reply: Received, request: Request, limit: int) -> Completion:
        response = reply.parsed or loosely_read(reply.body, self._model.system)
        if response is None:
            # A web page's words help the owner. An answer's must not reach the log.
            page = words_of(reply.body) if str(reply.body).startswith("<") else ""
            raise self._endpoint.error(Failure.TRANSIENT, f"unreadable reply {page}", reply.bill)
        if response.finish_reason == "content_filter":
            raise self._endpoint.error(Failure.FILTER, "the model refused", reply.bill)
        answer, has_thought = answer_in(response, reply.body, request)
        usage, stop = reply.bill.usage, stop_in(reply.body)
        is_cut_off = stop in STOPS_AT_THE_LIMIT if stop else bool(usage and usage.output >= limit)
        has_thought = has_thought or bool(usage and usage.reasoning)
        return Completion(replace(answer, is_cut_off=is_cut_off), has_thought, reply)

    async def _negotiate(
        self, send: Callable[[Options], Awaitable[Received]], forms: list[Options]
    ) -> Received:
        """Sends each form in turn, for as long as they are refused for free."""
        refused: dict[Options, ModelError] = {}
        for form in forms:
            try:
                reply = await send(form)
            except ModelError as error:
                if form.flex and error.bill == FREE:  # It had no room, which says nothing lasting.
                    continue
                if not _may_help(form, error):
                    raise
                log.info("%s was refused: %s", form, error)
                refused[form] = error
            else:
                self._learn(form, refused)
                return reply
        raise next(iter(refused.values()))

    def _forms(self, request: Request, logprobs: bool) -> list[Options]:
        """The options to try, in order."""
        level = self._levels[0]
        can_force = dialects.can_force(self._endpoint.route, self._model, level)
        forced = request.force_tool if can_force else None
        wanted = Options(level, forced, logprobs, is_renewal=not request.max_output)
        forms = [wanted] if self._refusals[wanted] < MOST_REFUSALS else []
        forms += [plain for plain in map(Options, self._levels) if plain not in forms]
        if request.can_wait and self._endpoint.has_flex:
            forms.insert(0, forms[0]._replace(flex=True))
        return forms

    def _learn(self, accepted: Options, refused: dict[Options, ModelError]) -> None:
        """What the accepted form left out was the cause, whatever the refusals said."""
        del self._refusals[accepted]
        self._refusals.update(refused.keys())
        lowest = Options(self._levels[0])
        if accepted.thinking == lowest.thinking or self._refusals[lowest] >= MOST_REFUSALS:
            # No later refusal is about this level, and another would lose the cache.
            self._levels = [accepted.thinking]
            self.must_think |= accepted.thinking == "low"


def _may_help(form: Options, error: ModelError) -> bool:
    """Whether a plainer form may be taken. More thinking costs money, so it needs a clear no."""
    if error.bill != FREE or OUT_OF_TURN.search(error.said):
        return False
    if form == Options(form.thinking):
        return error.kind is Failure.REJECTED and error.status in BAD_REQUEST
    return error.kind is Failure.REJECTED or error.status in SERVER_ERRORS
