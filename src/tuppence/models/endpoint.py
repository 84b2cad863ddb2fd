"""One configured model's connection. Every request and reply passes through here.

It adds the key, the headers and the proxy, reads the bill, and turns whatever goes wrong into a
`ModelError`. It watches the libraries' requests through the HTTP client's hooks, because they
class an error by its status alone, turn a missing count into zero, and cannot say whether a
request had left.
"""

import asyncio
from collections.abc import Awaitable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError
from tuppence.core.http import SendProgress, client_for
from tuppence.core.texts import short_hash
from tuppence.models.bills import bill_in
from tuppence.models.catalog import Facts
from tuppence.models.failures import fault_in, wait_in
from tuppence.models.json_values import Json, dig
from tuppence.models.providers import Wire
from tuppence.models.relays import body_of
from tuppence.models.types import FREE, UNACCOUNTED, Billed, Failure, ModelError, Usage

T = TypeVar("T")

LONGEST_QUOTE = 240  # characters of a provider's words
GATEWAY_TIMEOUTS = (504, 524)  # The model behind the gateway may have finished, and charged.
HIDDEN_PROMPT_TOKENS = 2000  # the most that a server's template adds to what we send
NO_KEY = "unset"  # The SDKs insist on one.
# With these in `extra_body`, a call could cost more than was reserved for it.
RESERVED_FIELDS = (
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "model",
    "n",
    "stream",
    "generationConfig.maxOutputTokens",
    "generationConfig.candidateCount",
)


@dataclass(frozen=True)
class Received:
    """A reply that reports no failure."""

    parsed: Any  # what the library made of it, or None if it could not read it
    body: Any  # as the server sent it
    bill: Billed[None]

    def billed(self, value: T) -> Billed[T]:
        return Billed(value, self.bill.usage, self.bill.dollars)


class _Exchange(SendProgress):
    """How far one call got."""

    request_size = 0  # bytes; 0 until the library has built a request
    response: httpx2.Response | None = None


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


class Endpoint(Facts):
    """The base of every kind of model. It implements `Metered`."""

    def __init__(self, key: str, settings: ModelSettings, secrets: Secrets) -> None:
        super().__init__(key, settings)
        self.name = settings.model
        # The address may hold a password.
        self.account = f"{self.name} {self.key_variable} {short_hash(self.route.url, 8)}"
        self.deadline = settings.deadline
        self.calls_per_day = settings.calls_per_day
        self._secrets = secrets
        for path in RESERVED_FIELDS:
            if dig(settings.extra_body, path) is not None:
                raise OwnerError(
                    f"`{key}.extra_body` sets `{path}`, which the budget depends on; remove it."
                )
        if self.needs_key:
            secrets.require(self.key_variable, f"the API key for `{key}`")
        self.api_key = (self.may_send_key and secrets.get(self.key_variable)) or NO_KEY
        self._headers = secrets.expand(settings.headers)
        copied = "".join([self.api_key, *self._headers.values()])
        if not (copied.isascii() and copied.isprintable()):
            raise OwnerError(
                f"The key or a header of `{key}` holds a character that is not plain ASCII; "
                "copy it anew."
            )
        secrets.protect_passwords_in(f"{settings.proxy} {settings.base_url}")
        try:
            self.http = client_for(
                self.route.url,
                settings.proxy,
                timeout=httpx2.Timeout(settings.deadline, connect=10),
                # Each request checks every idle connection, so only a few are kept.
                limits=httpx2.Limits(max_keepalive_connections=32, keepalive_expiry=50),
                event_hooks={"request": [self._on_request], "response": [_on_response]},
            )
        except (ValueError, httpx2.InvalidURL):
            raise OwnerError(
                f"The proxy for `{key}` is unusable; set `{key}.proxy` to http://… or socks5://…."
            ) from None

    async def attempt(
        self, call: Awaitable[object], most_output: int, image_tokens: int = 0
    ) -> Received:
        """Awaits a call that uses `self.http`. Raises `ModelError` unless a good reply came."""
        exchange = _Exchange()
        _exchange.set(exchange)
        parsed = None
        try:
            async with asyncio.timeout(self.deadline):
                parsed = await call
        except Exception as error:  # Each SDK has errors of its own, and parsing adds more.
            if exchange.response is None:
                raise self._unanswered(exchange, error) from None
        response = exchange.response
        assert response
        body = body_of(response.content)
        # No tokenizer makes more than one token of a byte.
        most_prompt = exchange.request_size + image_tokens + HIDDEN_PROMPT_TOKENS
        allowed = Usage(fresh=most_prompt, output=most_output)
        bill = bill_in(body, len(response.content), allowed, self)
        if fault := fault_in(response, body, has_images=image_tokens > 0):
            status = response.status_code
            may_have_worked = response.is_success or status in GATEWAY_TIMEOUTS
            bill = bill if may_have_worked else FREE
            raise self.error(*fault, bill, wait_in(response), status)
        return Received(parsed, body, bill)

    async def post(
        self, path: str, body: Json, most_output: int, file: tuple[str, bytes] | None = None
    ) -> Received:
        """Calls an API that is one plain request. With a `file`, the body goes as a form."""
        body = body | self.settings.extra_body
        if self.route.wire is Wire.GEMINI:
            headers = {"x-goog-api-key": self.api_key}
        else:
            headers = {"Authorization": f"Bearer {self.api_key}"}
        content: Json = {"data": body, "files": {"file": file}} if file else {"json": body}
        call = self.http.post(self.route.url + path, headers=headers, **content)
        return await self.attempt(call, most_output)

    def error(
        self,
        kind: Failure,
        cause: str,
        bill: Billed[None],
        retry_after: float | None = None,
        status: int | None = 200,
    ) -> ModelError:
        """An error of this model, with its cause on one short line and without secrets."""
        cause = f"HTTP {status}: {cause}" if status else cause
        said = " ".join(self._secrets.redact(cause).split())[:LONGEST_QUOTE]
        if kind is Failure.BAD_KEY and self.may_send_key:
            said += self._secrets.hint(self.key_variable)
        elif kind is Failure.BAD_KEY:
            said += (
                f" (No key was sent, since `{self.key}.base_url` is not the vendor's address. "
                f"Set `{self.key}.api_key_env` to the variable that holds this server's key.)"
            )
        return ModelError(kind, said, bill, retry_after, status, self.name)

    def _unanswered(self, exchange: _Exchange, error: BaseException) -> ModelError:
        while error.__cause__ and not isinstance(error, httpx2.RequestError | TimeoutError):
            error = error.__cause__
        # With no request, and time left, it is the library that refused.
        may_pass = exchange.request_size or isinstance(error, TimeoutError)
        kind = Failure.TRANSIENT if may_pass else Failure.REJECTED
        bill = UNACCOUNTED if exchange.has_begun else FREE
        return self.error(kind, f"{type(error).__name__} {error}", bill, status=None)

    async def _on_request(self, request: httpx2.Request) -> None:
        exchange = _exchange.get()
        if exchange.response and exchange.response.is_success:
            # Gemini's SDK would follow a cut-off answer with more paid requests.
            raise RuntimeError("a call is billed at most once")
        exchange.request_size = int(request.headers["content-length"])
        exchange.response = None
        request.headers.update(self._headers)
        request.extensions["trace"] = exchange.trace


async def _on_response(response: httpx2.Response) -> None:
    await response.aread()
    _exchange.get().response = response
