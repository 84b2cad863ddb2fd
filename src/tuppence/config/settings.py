"""Every key of `tuppence.toml`. docs/configuration.md is generated from the docstrings here."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tuppence.config.values import (
    Count,
    Dollars,
    Duration,
    Hours,
    Id,
    Name,
    Proxy,
    Share,
    Url,
    Variable,
    Zone,
    language_code,
    written,
)

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"
Language = Annotated[str, AfterValidator(language_code)]
Mode = Literal["chat", "help", "mentions", "off"]
ToolName = Literal[
    "history",
    "web",
    "code",
    "task",
    "remind",
    "remember",
    "poll",
    "look",
    "draw",
    "workspace",
    "mcp",
]


class Section(BaseModel):
    """A table of the file. It refuses unknown keys, and values of another type."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, validate_default=True)


class TelegramSettings(Section):
    api_url: Url = "https://api.telegram.org"
    """The Bot API server."""
    chats: list[Id]
    """The only chats served, beside the owners' own. A private chat's id is the user's id."""
    owners: list[Id] = []
    """User ids that may give owners' commands. Each can talk to the first bot in private, and gets
    the alerts there."""
    sends_per_minute: Count = 20
    """Per chat. The limits per second (one in a chat, 30 for a bot) scale with it."""
    proxy: Proxy | None = None
    """An HTTP or SOCKS5 proxy. Unset: the environment's."""


class PriceSettings(Section):
    input: Dollars | None = None
    """Dollars per million tokens read afresh."""
    cache_read: Dollars | None = None
    """Per million tokens read from the cache. Unset: as `input`."""
    cache_write: Dollars | None = None
    """Per million tokens written to the cache. Unset: 1 to 2.5 × `input`, as the vendor bills."""
    output: Dollars | None = None
    """Per million tokens written by the model, reasoning included."""
    request: Dollars | None = None
    """Dollars per request or picture, on top of any tokens. `0` alone suits a subscription or a
    local model."""
    minute: Dollars | None = None
    """Dollars per minute of speech transcribed."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        by_token = self.model_fields_set - {"request", "minute"}
        if not self.model_fields_set or (by_token and not by_token >= {"input", "output"}):
            raise ValueError("needs both `input` and `output`, or else `request` or `minute`")
        return self


class ModelSettings(Section):
    model: Name
    """`provider:name`, as pydantic-ai spells it. `openai-chat:NAME` with `base_url` is any
    compatible server."""
    base_url: Url | None = None
    """Another address than the vendor's. Such a model needs its own `price`."""
    api_key_env: Variable | None = None
    """The variable that holds the key. Unset: the vendor's usual one, such as `DEEPSEEK_API_KEY`,
    which is sent only to that vendor."""
    context_window: Annotated[int, Field(ge=4096)] | None = None
    """In tokens. Unset: what is known of the model."""
    cache_ttl: Duration | None = None
    """How long the provider keeps an unused prefix. Unset: what is known of the provider, or
    where it offers a choice, the cheapest for each chat's own gaps."""
    price: PriceSettings | None = None
    """Unset: the vendor's list price at the moment of each call."""
    thinking: Literal["off", "low", "medium", "high"] = "off"
    """A model that cannot stop thinking does the least that it allows."""
    sees: bool | None = None
    """Whether it takes pictures. Unset: what is known of the model."""
    calls_per_day: Count | None = None
    """A cap for subscriptions and free tiers."""
    deadline: Duration = written("2m")
    """For one call with all its retries."""
    headers: dict[str, str] = {}
    """Sent with every request. `${NAME}` in a value is read from the environment."""
    extra_body: dict[str, Any] = {}
    """Merged into every request's body."""
    proxy: Proxy | None = None
    """An HTTP or SOCKS5 proxy. Unset: the environment's."""

    @property
    def key_variable(self) -> str:
        """The name of the variable that holds this model's key."""
        vendor = self.model.partition(":")[0].partition("-")[0]  # "openai" for "openai-chat:…"
        return self.api_key_env or f"{vendor.upper()}_API_KEY"


class ModelRoles(Section):
    main: ModelSettings
    """Talks."""
    fallback: ModelSettings | None = None
    """Talks for at least 15 minutes when the main model is down, out of credit or out of calls."""
    decider: ModelSettings | None = None
    """Judges whether to join in unasked. Unset: the main model, in a short request of its own."""
    summary: ModelSettings | None = None
    """Summarises what leaves the context. Unset: the main model."""
    vision: ModelSettings | None = None
    """Describes pictures. Unset: the main model, if it can see."""
    transcription: ModelSettings | None = None
    """Transcribes voice and video notes."""
    image: ModelSettings | None = None
    """Makes pictures for the `draw` tool."""
    embedding: ModelSettings | None = None
    """Lets `history` also search by meaning. It is sent every message. Unset: by words only."""

    @model_validator(mode="before")
    @classmethod
    def _embedding_writes_nothing(cls, given: Any) -> Any:
        """Its price needs no `output`."""
        match given:
            case {"embedding": {"price": {"input": _} as price} as model}:
                return {**given, "embedding": {**model, "price": {"output": 0, **price}}}
        return given


class BudgetSettings(Section):
    daily: Dollars = 1.00
    """Dollars a day for the whole deployment. Days and months turn in `defaults.timezone`."""
    monthly: Dollars | None = None
    """Dollars a calendar month. Unset: 31 × `daily`."""
    per_chat_daily: Dollars | None = None
    """Unset: all of `daily` for a lone chat, else half of it. Owners' own chats do not count."""
    per_member_hourly: Dollars = 0.25
    """Dollars that one member's requests may cost in any hour."""
    replies_per_member_hourly: Count = 40
    """Turns that one member may cause in any hour."""
    per_turn: Dollars | None = None
    """Unset: as `per_member_hourly`."""
    per_task: Dollars | None = None
    """For one background task. Unset: as `per_turn`."""


class ContextSettings(Section):
    keep_messages: Count = 300
    """Member messages that an epoch starts with, word for word."""
    keep_tokens: Count = 16_000
    """The most that those may take, and never over half the model's window."""
    span: Count | None = None
    """Tokens of growth between epochs. Unset: the cheapest for the prices and the hit rate."""
    keep_warm: bool = True
    """While members talk, read the cache just before it expires, if that is likely to
    cost less than losing it."""


class TurnSettings(Section):
    calls: Count = 8
    """Model calls in one turn."""
    output_tokens: Count = 8_000
    """Tokens that the model may write in one turn; half of that in one call."""


class TaskSettings(Section):
    calls: Count = 20
    """Model calls in one background task."""
    deadline: Duration = written("15m")
    """How long one may run."""


class AttentionSettings(Section):
    judge: Literal["decider", "dice"] = "decider"
    """`dice` makes no model call: a keyed hash of the message stands in for the decider."""
    lull: Duration = written("8s")
    """The silence after which a question is judged. A follow-up waits a quarter of that. Other
    talk waits up to 25 times as long, and at most 3 minutes."""
    cooldown: Duration = written("2m")
    """The least time between unprompted replies in a chat."""
    max_share: Share = 0.1
    """The ceiling on unprompted replies, as a share of the recent talk. Each counts for an hour."""


class MediaSettings(Section):
    mode: Literal["describe", "inline", "off"] = "describe"
    """Whether pictures reach the main model as descriptions, as they are, or as placeholders
    only."""
    wait: Duration = written("8s")
    """How long a turn waits for a description or a transcript."""


class WebSettings(Section):
    engine: Literal["keyless", "searxng", "brave"] = "keyless"
    """`brave` reads `BRAVE_API_KEY`."""
    url: Url | None = None
    """The address of the SearXNG instance, or another for Brave's API."""
    price: Dollars | None = None
    """Dollars per search. `brave` needs it; `0` suits a free plan."""
    proxy: Proxy | None = None
    """An HTTP or SOCKS5 proxy. Unset: the environment's."""
    fake_ip: bool = False
    """Set it if your proxy resolves every name into 198.18.0.0/15."""
    allow_networks: list[str] = []
    """Private networks that pages may be read from all the same, such as `"10.1.2.0/24"`."""


class CodeSettings(Section):
    compute: Duration = written("10s")
    """Computing time for one script."""
    memory_mb: Count = 64
    """Memory for one script."""


class WorkspaceSettings(Section):
    enabled: bool = False
    """Gives each chat a sandboxed Linux with a lasting `/work`."""
    allowed_hosts: list[Name] = []
    """Public hosts that it may reach; `.example.org` includes subdomains. None: no network."""
    toolchain: str | None = None
    """The full path, outside `/work`, of further programs such as a conda-forge prefix. It is shown
    read-only."""
    timeout: Duration = written("2m")
    """For one command."""
    memory_mb: Count = 2048
    """For one command, with all its processes."""
    disk_mb: Count = 1024
    """For each chat's `/work`."""


class McpSettings(Section):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*$")]
    """Put before the names of its tools."""
    command: list[str] = []
    """The program and its arguments, for a server on standard input and output."""
    url: Url | None = None
    """The address of a server on HTTP."""
    env: list[Variable] = []
    """Variables to hand to the program."""
    headers: dict[str, str] = {}
    """Sent to `url`. `${NAME}` in a value is read from the environment."""
    tools: Annotated[list[Name], Field(min_length=1)]
    """The tools that the bot may use."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        return self


class ArchiveSettings(Section):
    retention_days: Count | None = None
    """Erases older messages, once a day. Unset: nothing is erased."""
    auto_delete: bool = True
    """Erases a message when its chat's auto-delete timer in Telegram runs out."""


class LogSettings(Section):
    level: Literal["debug", "info", "warning"] = "info"
    """`debug` adds what the model writes."""


def _named_model(value: object) -> object:
    """Lets a model's bare name stand for a table with only that."""
    return {"model": value} if isinstance(value, str) else value


class BotSettings(Section):
    name: Name
    """What members call it."""
    aliases: list[Name] = []
    """Other names that it answers to."""
    token_env: Variable = TOKEN_VARIABLE
    """The variable that holds its token. Each bot needs its own."""
    persona: str | None = None
    """A Markdown file, relative to `tuppence.toml`. Unset: the built-in persona."""
    model: Annotated[ModelSettings | None, BeforeValidator(_named_model)] = None
    """Replaces `models.main` when this bot talks: a model's name, or a table with the same keys."""
    mentions_only: bool = False
    """It wakes only on a mention or a reply: not on its name, and it never joins in."""
    chattiness: Share = 0.55
    """0: only when addressed. Else it joins in above a probability of 1 − chattiness."""
    sticker_sets: list[Name] = []
    """Sticker sets that it may send from, by the name that ends their link."""


class ChatDefaults(Section):
    mode: Mode = "chat"
    """`chat`: it answers and joins in. `help`: it answers every question to the room. `mentions`:
    it speaks only when addressed. `off`: it stores, and posts only what was scheduled."""
    language: Language = "en"
    """Of commands and fixed notices: a code such as `en` or `zh`, of those that `/settings` lists.
    The model follows the language of the talk."""
    timezone: Zone = "UTC"
    """For the times that the model sees, reminders and active hours."""
    tools: list[ToolName] = list(get_args(ToolName))
    """Beside `send`. `look`, `draw`, `workspace` and `mcp` appear only when what they need is set
    up."""
    active_hours: Hours | None = None
    """When it may speak unprompted, such as `"08:00-23:30"`. Unset: always."""
    shadow: bool = False
    """Records what the gates would have done, and speaks only when addressed."""


class ChatSettings(ChatDefaults):
    id: int
    """One of `telegram.chats`, or an owner's id. It also takes every key of `[defaults]`.
    The entry of a chat that is not served does nothing."""
    topics: dict[Annotated[str, Field(pattern=r"^[1-9]\d*$")], Mode] = {}
    """The modes of a forum's topics, by the number that ends a topic's link: `{ 12 = "help" }`."""
    documents: list[Name] = []
    """What it answers from: files and folders, relative to `tuppence.toml`, and public addresses.
    They are read again when they change. See [the help desk](helpdesk.md)."""
    bots: list[Name] = []
    """The bots that serve it, by name. Unset: all. Outside supergroups only the first of them
    does."""
    persona: str | None = None
    """Replaces the bots' own."""
    model: Annotated[ModelSettings | None, BeforeValidator(_named_model)] = None
    """Replaces `models.main` and the bots' own: a model's name, or a table with the same keys."""
    chattiness: Share | None = None
    """Replaces the bots' own."""
    daily: Dollars | None = None
    """Replaces `budget.per_chat_daily`."""
    searches: Annotated[Id, Field(lt=0)] | None = None
    """In an owner's private chat: the id of a group whose past the bot may search from there."""


class Settings(Section):
    telegram: TelegramSettings
    models: ModelRoles
    bots: Annotated[list[BotSettings], Field(min_length=1)]
    defaults: ChatDefaults = ChatDefaults()
    chats: list[ChatSettings] = []
    budget: BudgetSettings = BudgetSettings()
    context: ContextSettings = ContextSettings()
    turn: TurnSettings = TurnSettings()
    attention: AttentionSettings = AttentionSettings()
    media: MediaSettings = MediaSettings()
    web: WebSettings = WebSettings()
    code: CodeSettings = CodeSettings()
    task: TaskSettings = TaskSettings()
    workspace: WorkspaceSettings = WorkspaceSettings()
    mcp: list[McpSettings] = []
    archive: ArchiveSettings = ArchiveSettings()
    log: LogSettings = LogSettings()

    @property
    def persona_files(self) -> set[str | None]:
        """The persona files in use. None stands for the built-in persona."""
        of_chats = {chat.persona for chat in self.chats if chat.persona}
        return {bot.persona for bot in self.bots} | of_chats

    @property
    def all_models(self) -> dict[str, ModelSettings]:
        """Every model that is named, in any role, by its key."""
        named = {f"models.{role}": model for role, model in self.models}
        named |= {f"chats[{chat.id}].model": chat.model for chat in self.chats}
        named |= {f"bots[{bot.name}].model": bot.model for bot in self.bots}
        return {key: model for key, model in named.items() if model}

    @field_validator("chats")
    @classmethod
    def _only_the_served(cls, chats: list[ChatSettings], so_far: ValidationInfo) -> Any:
        """Taking a group out of `telegram.chats` is all that removing it needs."""
        telegram = so_far.data.get("telegram")
        served = {*telegram.chats, *telegram.owners} if telegram else ()
        return [chat for chat in chats if chat.id in served]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [bot.name for bot in self.bots]
        for key, values in (
            ("bots.name", names),
            ("bots.token_env", [bot.token_env for bot in self.bots]),
            ("chats.id", [chat.id for chat in self.chats]),
            ("mcp.name", [server.name for server in self.mcp]),
        ):
            if len(set(values)) < len(values):
                raise ValueError(f"two entries have the same `{key}`; give each its own")
        for chat in self.chats:
            if chat.searches and chat.id < 0:
                raise ValueError("`chats.searches` is only for an owner's private chat; remove it")
            if strangers := set(chat.bots) - set(names):
                raise ValueError(
                    f"`chats.bots` names {min(strangers)}; use the name of one of [[bots]]"
                )
        return self
