"""Requests to models and their replies, in our own types.

Importing this is cheap: a provider's library loads only when a model needs it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Image:
    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Prompt:
    """A user message: chat lines and notes."""

    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, so possibly broken


@dataclass(frozen=True)
class Answer:
    """What the model replied."""

    text: str  # never posted as it stands, and without the model's thinking
    calls: tuple[ToolCall, ...] = ()
    # Whatever else the provider wants back, such as signed reasoning. Only `models` reads it.
    raw: str = ""
    # Whether the output limit stopped the model. It is not stored.
    is_cut_off: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Result:
    """What a tool returned for one call."""

    call_id: str
    name: str
    text: str


Step = Prompt | Answer | Result


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema


@dataclass(frozen=True)
class Request:
    """Everything that one call sends to a chat model."""

    system: str
    steps: tuple[Step, ...]
    max_output: int  # 0 only renews the cache, and the answer is empty.
    tools: tuple[ToolSpec, ...] = ()
    # Names the conversation. None marks a one-off request, which is not worth writing to a cache.
    cache_key: str | None = None
    # A tool that the model must call. Where that cannot be demanded, the request goes without.
    force_tool: str | None = None
    # Nobody is waiting, so it may go at a slower tier for half the price, where there is one.
    can_wait: bool = False


@dataclass(frozen=True)
class Question:
    """A yes-or-no question for a decider: what to judge by, and what to judge."""

    instructions: str
    state: str

    @property
    def system_prompt(self) -> str:
        """The instructions as a chat model gets them."""
        return f"{self.instructions}\n\nAnswer with one word: yes or no."


@dataclass(frozen=True)
class Usage:
    """A call's tokens. `fresh`, `cached` and `written` are disjoint; `output` has `reasoning`."""

    fresh: int = 0
    cached: int | None = None  # None: the provider did not say, which is not the same as a miss
    written: int = 0
    output: int = 0
    reasoning: int = 0

    @property
    def prompt(self) -> int:
        return self.fresh + (self.cached or 0) + self.written


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens, then per request and per minute of speech."""

    input: float = 0
    cache_read: float = 0
    cache_write: float = 0
    output: float = 0
    request: float = 0
    minute: float = 0

    @property
    def cache_miss(self) -> float:
        """For tokens that the cache lacks. Some providers charge extra for storing them."""
        return max(self.cache_write, self.input)

    def of(self, usage: Usage, seconds: float = 0) -> float:
        """The dollars that one call costs."""
        tokens = (
            usage.fresh * self.input
            + (usage.cached or 0) * self.cache_read
            + usage.written * self.cache_write
            + usage.output * self.output
        )
        return tokens / 1e6 + self.request + self.minute * seconds / 60

    def of_miss(self, usage: Usage, shared: int) -> float:
        """The dollars that a call would have saved with its first `shared` tokens in the cache."""
        lost = max(min(shared, usage.prompt) - (usage.cached or 0), 0)
        written = min(lost, usage.written)
        paid = Usage(fresh=lost - written, written=written)
        return max(self.of(paid) - self.of(Usage(cached=lost)), 0)


@dataclass(frozen=True)
class Billed(Generic[T]):
    """A call's result together with what it used."""

    value: T
    usage: Usage | None  # None: the provider did not say, so the worst case is charged
    dollars: float | None = None  # only if the provider states the cost, or a cheaper tier


class Failure(StrEnum):
    """The classes of a failed call. They are told from wordings, so each is only a best guess."""

    TRANSIENT = "transient"
    OVERFLOW = "overflow"
    NO_MONEY = "no money"
    BAD_KEY = "bad key"
    FILTER = "content filter"
    BAD_IMAGE = "bad image"
    EMPTY = "empty"
    REJECTED = "rejected"  # any other refusal: a wrong model name or parameter, a blocked region


FREE = Billed(None, Usage(), 0.0)
UNACCOUNTED = Billed(None, None)


@dataclass(eq=False)
class ModelError(Exception):
    """A failed call."""

    kind: Failure
    # The cause in the provider's own words with the HTTP status, or in the system's if no reply
    # came: one line without secrets, fit to quote to the owner.
    said: str
    bill: Billed[None] = FREE  # if the provider certainly did no work; UNACCOUNTED if it may have
    retry_after: float | None = None
    status: int | None = None  # of the HTTP reply that refused the call, if one did
    model: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.kind, self.model, self.said)))


class Metered(Protocol):
    """Anything that is paid for. Each call is one attempt, and raises only `ModelError`."""

    name: str
    account: str  # tells one model on two keys or servers apart; it holds no secret
    deadline: float
    calls_per_day: int | None

    def price(self, at: float, prompt_tokens: int = 0) -> Price: ...


class ChatModel(Metered, Protocol):
    identity: str  # changes with anything that changes a request's bytes or its cache
    window: int  # the context window, or the size at which the price steps up if that is less
    cache_ttl: float
    renews_cache: bool  # reading the cache starts its lifetime again
    sees: bool

    def with_shorter_lifetimes(self) -> Sequence["ChatModel"]:
        """The same model with each shorter `cache_ttl` that may be chosen, and its price.

        Their requests hold the same text, so they share one `identity`. 0 means no cache.
        """

    def image_tokens(self, image: Image) -> int: ...

    def output_limit(self, max_output: int) -> int:
        """The most output, thinking included, that can be billed for this `max_output`."""

    async def complete(self, request: Request) -> Billed[Answer]: ...


class Decider(Metered, Protocol):
    min_cached: int  # tokens; a shorter request is not cached

    @property
    def max_output(self) -> int:
        """The most output that the next call can be billed for. Read it anew for every call."""

    async def decide(self, question: Question) -> Billed[float]:
        """The probability of yes."""


class Transcriber(Metered, Protocol):
    async def transcribe(self, audio: bytes, mime: str) -> Billed[str]: ...


class Painter(Metered, Protocol):
    async def draw(self, prompt: str) -> Billed[bytes]: ...


class Embedder(Metered, Protocol):
    async def embed(self, texts: Sequence[str]) -> Billed[list[list[float]]]:
        """A vector for each of at most 100 texts."""


@dataclass(frozen=True)
class Roster:
    """The models of a deployment, by role."""

    main: ChatModel
    decider: Decider  # the main model, unless one is configured
    by_chat: dict[int, ChatModel]  # replaces `main`, by the chat's id in the configuration
    decider_by_chat: dict[int, Decider]  # those models as deciders, when none is configured
    fallback: ChatModel | None = None
    by_bot: dict[str, ChatModel] = field(default_factory=dict)  # by name; `by_chat` outranks it
    summary: ChatModel | None = None
    vision: ChatModel | None = None
    transcriber: Transcriber | None = None
    painter: Painter | None = None
    embedder: Embedder | None = None

    def talker(self, chat: int | None, bot: str | None) -> ChatModel:
        """The chat's own model, else the bot's, else the main one."""
        return self.by_chat.get(chat or 0) or self.by_bot.get(bot or "") or self.main

    @property
    def chat_models(self) -> list[ChatModel]:
        talkers = [self.main, *self.by_bot.values(), *self.by_chat.values()]
        return talkers + [model for model in (self.fallback, self.summary, self.vision) if model]
