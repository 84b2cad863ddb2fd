"""Keys and tokens: where they come from, and how they are kept out of everything else."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from string import Template
from typing import TypeVar
from urllib.parse import unquote

from pydantic import BaseModel

from tuppence.config.mistakes import Mistake
from tuppence.config.settings import BotSettings, McpSettings, ModelSettings

T = TypeVar("T")

SENSITIVE = r"(?:auth|key|token|secret|cookie|password)"  # in the name of a header or a parameter
URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/\s]+)@")
URL_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&#\s]+)")
# Letters alone, as in `X-Auth-Mode = "password"`, may turn up in any chat.
ORDINARY_WORDS = re.compile(r"[A-Za-z]{1,15}([ ._/-][A-Za-z]{1,15})?")
ASSIGNMENT = re.compile(r"(\w+)[ \t]*=[ \t]*(\S+)")
RANDOM = re.compile(r"(?=.*\d)\w[\w.:+/=-]{15,}")
QUOTES = "\"'`“”‘’„«»「」 \t\r\n\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}"  # as come with a pasted key
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")  # in either case
SEARCH_KEY = "BRAVE_API_KEY"
SHORTEST_SECRET = 8  # Local servers take placeholders such as "ollama", which are ordinary words.
REDACTED = "[secret]"
KEY_LIKE = re.compile(
    r"(?<![\w-])(?:(?:sk-|gsk_|xai-)(?=[\w.-]*\d)[\w.-]{16,}|AIza[\w-]{30,}|\d{8,}:[\w-]{30,})"
    r"|(?<=_API_KEY)[ \t]*[=: ][ \t]*(?=\S*\d)\S{12,}",
    re.ASCII,
)


@dataclass(repr=False, eq=False)
class Secrets:
    """The variables of the environment and of `.env`, and which values are secret.

    Those are the keys in `.env`, and whatever the settings name or the program has read. The rest
    of the environment belongs to other programs, and redacting it would damage the chat for good.
    """

    variables: Mapping[str, str]
    overridden: Collection[str] = ()  # those whose value in `.env` is hidden by an exported one
    known: set[str] = field(default_factory=set)

    def get(self, name: str) -> str | None:
        """A variable's value, which is redacted from now on."""
        value = self.variables.get(name, "").strip(QUOTES)
        self.protect(value)
        return value or None

    def require(self, name: str, purpose: str) -> str:
        """Like `get`, but raises `OwnerError` if the variable is not set."""
        if value := self.get(name):
            return value
        raise Mistake("mistake-variable", name=name, purpose=purpose)

    def hint(self, name: str) -> str:
        """What to append to an error about this variable's value. It is usually empty."""
        if name not in self.overridden:
            return ""
        return (
            f" ({name} is set in the environment, which hides the different value in .env; "
            "unset it there.)"
        )

    def expand(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Headers with each `${NAME}` filled in."""
        expanded = {}
        for header, text in headers.items():
            template = Template(text)
            purpose = f"for the {header} header"
            values = {name: self.require(name, purpose) for name in template.get_identifiers()}
            expanded[header] = template.safe_substitute(values)
        return expanded

    def protect(self, value: str) -> None:
        """Redacts this value from now on."""
        # A bot token starts with the bot's public id, and a URL encodes the colon after that.
        forms = (value, unquote(value), re.sub(r"^\d+:", "", value))
        self.known.update(form for form in forms if len(form) >= SHORTEST_SECRET)

    def protect_passwords_in(self, text: str) -> None:
        """Redacts the passwords and keys of the addresses in this text from now on."""
        for password in URL_PASSWORD.findall(text):
            self.protect(password)
        for name, value in URL_PARAMETER.findall(text):
            self._protect_if_sensitive(name, value)

    def protect_keys_in(self, env: str) -> None:
        """Redacts each key in the text of `.env`, also one that is replaced or commented out."""
        self.protect_passwords_in(env)
        for name, written in ASSIGNMENT.findall(env):
            value = written.strip(QUOTES)
            self._protect_if_sensitive(name, value)
            if RANDOM.fullmatch(value) and "://" not in value:
                self.protect(value)

    def protect_named_in(self, setting: object) -> None:
        """Redacts every secret that a setting or a table of them names, in use yet or not."""
        match setting:
            case str():
                self.protect_passwords_in(setting)
            case BotSettings():
                self.get(setting.token_env)
            case ModelSettings():
                self.get(setting.key_variable)
            case McpSettings():
                self.protect_named_in([self.get(name) for name in setting.env])
        for header, text in getattr(setting, "headers", {}).items():
            self.protect_named_in([self.get(name) for name in Template(text).get_identifiers()])
            if "$" not in text:
                self._protect_if_sensitive(header, text.rpartition(" ")[2])  # without "Bearer"
        if isinstance(setting, BaseModel | list):
            for part in setting if isinstance(setting, list) else vars(setting).values():
                self.protect_named_in(part)

    def redact(self, text: str) -> str:
        """The text with a mark in place of each secret."""
        # All are found before any is replaced, or one that overlaps another would leave a tail.
        spans = sorted(
            found.span()
            for secret in list(self.known)  # A thread may add one meanwhile.
            if secret in text
            for found in re.finditer(re.escape(secret), text)
        )
        redacted = ""
        position = 0
        for start, end in spans:
            if start >= position:
                redacted += text[position:start] + REDACTED
            position = max(position, end)
        return redacted + text[position:]

    def _protect_if_sensitive(self, name: str, value: str) -> None:
        if re.search(SENSITIVE, name, re.IGNORECASE) and not ORDINARY_WORDS.fullmatch(value):
            self.protect(value)


def is_a_relays_key(
    variable: str, models: Collection[ModelSettings], former: Sequence[ModelSettings] = ()
) -> bool:
    """Whether a key goes or went to a relay, and none of the models sends it to its vendor."""
    relays = [(each.api_key_env, each.headers) for each in (*models, *former) if each.base_url]
    direct = [each.key_variable for each in models if not each.base_url]
    return variable in re.findall(r"\w+", str(relays)) and variable not in direct


def without_keys(text: str) -> str:
    """The text with a mark in place of whatever looks like a provider's key or a bot's token."""
    return KEY_LIKE.sub(REDACTED, text)


def redacted(value: T, redact: Callable[[str], str]) -> T:
    """Redacts every text in an event: a pasted secret may be a caption or a file's name."""
    if isinstance(value, str):
        return redact(value)  # type: ignore[return-value]
    if not is_dataclass(value) or isinstance(value, type):
        return value
    changes = {}
    for name in value.__dataclass_fields__:
        part = getattr(value, name)
        if part and (clean := redacted(part, redact)) is not part:
            changes[name] = clean
    return replace(value, **changes) if changes else value
