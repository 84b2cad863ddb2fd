"""One configured model's connection. Every request and reply passes through here.

It adds the key, the headers and the proxy, has odd replies mended, reads the bill, and turns
whatever goes wrong into a `ModelError`.
"""

import asyncio
import re
import ssl
import time
from collections.abc import Awaitable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from typing import Any, Generic, TypeVar

import httpx2

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError
from tuppence.core.proxies import proxy_for
from tuppence.core.send_progress import SendProgress
from tuppence.models.bills import bounded, openrouter_cost_in, usage_in
from tuppence.models.bodies import ANSWER_FIELDS, body_of
from tuppence.models.catalog import facts_of
from tuppence.models.envelopes import mended
from tuppence.models.failures import fault_in, words_of
from tuppence.models.json_values import Json, dig
from tuppence.models.providers import Route, Wire
from tuppence.models.types import FREE, UNACCOUNTED, Billed, Failure, ModelError, Price, Usage

T = TypeVar("T")
V = TypeVar("V")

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
class Expected:
    """What a request allows of its reply."""

    output: int  # the most tokens
    image_tokens: int = 0  # for the pictures in the request
    is_chat: bool = False  # Then a library reads the reply, which must have the exact shape.


@dataclass(frozen=True)
class Reply(Generic[T]):
    value: T
    body: Any  # as the server sent it
    bill: Billed[None]

    def billed(self, value: V) -> Billed[V]:
        """Another value with this reply's bill."""
        return Billed(value, self.bill.usage, self.bill.dollars)


@dataclass(frozen=True)
class _Received:
    status: int
    body: Any
    size: int  # bytes
    retry_after: str | None


@dataclass
class _Exchange:
    """How far one call got, as the HTTP client saw it."""

    expected: Expected
    progress: SendProgress = field(default_factory=SendProgress)
    request_size: int | None = None  # bytes; None until the library has built a request
    received: _Received | None = None


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


@cache
def _certificates() -> ssl.SSLContext:
    """Loading them takes 25 ms, and a change of settings makes every model's client anew."""
    return httpx2.create_ssl_context()


class _Client(httpx2.AsyncClient):
    """The client that the SDKs are given. It records each exchange, and mends the reply."""

    def __init__(self, settings: ModelSettings, route: Route, headers: dict[str, str]) -> None:
        super().__init__(
            proxy=proxy_for(route.url, settings.proxy),
            trust_env=False,
            verify=_certificates(),
            timeout=httpx2.Timeout(settings.deadline, connect=10),
            # Each request checks every idle connection, so only a few are kept.
            limits=httpx2.Limits(max_keepalive_connections=32, keepalive_expiry=50),
        )
        self._route = route
        self._owners_headers = headers

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        exchange = _exchange.get()
        exchange.request_size = int(request.headers.get("content-length", 0))
        exchange.received = None
        request.headers.update(self._owners_headers)
        request.extensions["trace"] = exchange.progress.trace
        options["stream"] = False
        response = await super().send(request, **options)
        body = body_of(response.content)
        retry_after = response.headers.get("retry-after")
        exchange.received = _Received(
            response.status_code, body, len(response.content), retry_after
        )
        if response.is_success and exchange.expected.is_chat:
            return httpx2.Response(200, json=mended(body, self._route), request=request)
        return response


class Endpoint:
    def __init__(self, key: str, settings: ModelSettings, secrets: Secrets) -> None:
        """`key`, such as "models.main", is for errors."""
        self.settings = settings
        self.facts = facts_of(key, settings)
        self.route = self.facts.route
        self._key = key
        self._secrets = secrets
        _check_extra_body(key, settings)
        self.api_key = self._api_key()
        headers = secrets.expand(settings.headers)
        if not all(
            text.isascii() and text.isprintable() for text in (self.api_key, *headers.values())
        ):
            raise OwnerError(
                f"The key or a header of `{key}` holds a character that is not plain ASCII; "
                "copy it anew."
            )
        secrets.protect_passwords_in(f"{settings.proxy} {settings.base_url}")
        try:
            self.http: httpx2.AsyncClient = _Client(settings, self.route, headers)
        except (ValueError, httpx2.InvalidURL):
            raise OwnerError(
                f"The proxy for `{key}` is unusable; set `{key}.proxy` to http://… or socks5://…."
            ) from None

    async def attempt(self, call: Awaitable[T], expected: Expected) -> Reply[T]:
        """Awaits a call that uses `self.http`. Whatever goes wrong becomes a `ModelError`."""
        exchange = _Exchange(expected)
        token = _exchange.set(exchange)
        try:
            async with asyncio.timeout(self.settings.deadline):
                value = await call
        except Exception as error:  # Each SDK has errors of its own, and parsing adds more.
            raise self._failure(exchange, error) from None
        finally:
            _exchange.reset(token)
        assert exchange.received is not None
        bill = self._bill(exchange, exchange.received)
        if refusal := self._refusal(exchange, exchange.received, bill):
            raise refusal
        return Reply(value, exchange.received.body, bill)

    async def post(
        self, path: str, body: Json, expected: Expected, file: tuple[str, bytes, str] | None = None
    ) -> Reply[object]:
        """Calls an API that is one plain request. With a `file`, the body goes as a form."""
        url = self.route.url + path
        body = body | self.settings.extra_body
        if self.route.provider.wire is Wire.GEMINI:
            headers = {"x-goog-api-key": self.api_key}
        else:
            headers = {"Authorization": f"Bearer {self.api_key}"}
        if file:
            call = self.http.post(url, headers=headers, data=body, files={"file": file})
        else:
            call = self.http.post(url, headers=headers, json=body)
        return await self.attempt(call, expected)

    def error(
        self,
        kind: Failure,
        cause: str,
        bill: Billed[None],
        retry_after: float | None = None,
        status: int | None = None,
    ) -> ModelError:
        """An error of this model, with its cause on one short line and without secrets."""
        said = " ".join(self._secrets.redact(cause).split())[:LONGEST_QUOTE]
        if kind is Failure.BAD_KEY:
            said += self._hint_about_the_key()
        return ModelError(kind, f"{self.settings.model}: {said}", bill, retry_after, said, status)

    def _api_key(self) -> str:
        variable = self.facts.key_variable
        if self.facts.needs_key:
            return self._secrets.require(variable, f"the API key for `{self._key}`")
        return (self.facts.may_send_key and self._secrets.get(variable)) or NO_KEY

    def _hint_about_the_key(self) -> str:
        if self.facts.may_send_key:
            return self._secrets.hint(self.facts.key_variable)
        return (
            f" (No key was sent, since `{self._key}.base_url` is not the vendor's address. "
            f"Set `{self._key}.api_key_env` to the variable that holds this server's key.)"
        )

    def _failure(self, exchange: _Exchange, error: Exception) -> ModelError:
        """The error for a call that raised."""
        received = exchange.received
        if received is None:
            return self._unanswered(exchange, error)
        bill = self._bill(exchange, received)
        cause = f"HTTP {received.status}: unreadable reply ({type(error).__name__})"
        if dig(received.body, *ANSWER_FIELDS) is None:  # An answer must not reach the log.
            cause += f": {words_of(received.body)}"
        unreadable = self.error(Failure.TRANSIENT, cause, bill, status=received.status)
        return self._refusal(exchange, received, bill) or unreadable

    def _unanswered(self, exchange: _Exchange, error: BaseException) -> ModelError:
        cause: BaseException | None = error
        while cause and not isinstance(cause, httpx2.RequestError | TimeoutError):
            cause = cause.__cause__
        library_refused = exchange.request_size is None and cause is None
        kind = Failure.REJECTED if library_refused else Failure.TRANSIENT
        bill = UNACCOUNTED if exchange.progress.has_begun else FREE
        return self.error(kind, f"{type(cause or error).__name__} {cause or error}", bill)

    def _refusal(
        self, exchange: _Exchange, received: _Received, bill: Billed[None]
    ) -> ModelError | None:
        """The error that the reply itself reports, if any."""
        fault = fault_in(received.status, received.body, exchange.expected.image_tokens > 0)
        if fault is None:
            return None
        may_have_worked = received.status < 300 or received.status in GATEWAY_TIMEOUTS
        bill = bill if may_have_worked else FREE
        return self.error(fault.kind, fault.said, bill, _retry_after(received), received.status)

    def _bill(self, exchange: _Exchange, received: _Received) -> Billed[None]:
        expected = exchange.expected
        # No tokenizer makes more than one token of a byte.
        usage = usage_in(received.body, unstated_output=min(received.size, expected.output))
        prompt = (exchange.request_size or 0) + expected.image_tokens + HIDDEN_PROMPT_TOKENS
        is_openrouter = self.route.provider.wire is Wire.OPENROUTER
        dollars = openrouter_cost_in(received.body) if is_openrouter else None
        allowed = Usage(fresh=prompt, output=expected.output)
        price = self.facts.price(time.time(), prompt)
        return bounded(Billed(None, usage, dollars), allowed, price, self.settings.model)


class Service:
    """The base of every kind of model. It implements `Metered`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.name = endpoint.settings.model
        where = sha256(endpoint.route.url.encode()).hexdigest()[:8]  # It may hold a password.
        self.account = f"{self.name} {endpoint.facts.key_variable} {where}"
        self.deadline = endpoint.settings.deadline
        self.calls_per_day = endpoint.settings.calls_per_day

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self.endpoint.facts.price(at, prompt_tokens)


def _check_extra_body(key: str, settings: ModelSettings) -> None:
    for path in RESERVED_FIELDS:
        if dig(settings.extra_body, path) is not None:
            raise OwnerError(
                f"`{key}.extra_body` sets `{path}`, which the budget depends on; remove it."
            )


def _retry_after(received: _Received) -> float | None:
    """The seconds to wait that a reply asks for, in a header or, as Gemini does, in its body."""
    in_body = re.search(r"'retryDelay': '([\d.]+)s'", str(dig(received.body, "error.details")))
    seconds = received.retry_after or (in_body[1] if in_body else "")
    return float(seconds) if re.fullmatch(r"\d+(\.\d+)?", seconds) else None
