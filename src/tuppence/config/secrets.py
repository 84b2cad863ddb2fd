"""Keys and tokens: where they come from, and how they are kept out of everything else."""

import re
from collections.abc import Collection, Iterator, Mapping
from string import Template
from urllib.parse import unquote

from pydantic import BaseModel

from tuppence.config.mistakes import Mistake
from tuppence.config.settings import BotSettings, McpSettings, ModelSettings, Settings

SENSITIVE = r"(?:auth|key|token|secret|cookie|password)"  # in the name of a header or a parameter
URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/\s]+)@")
URL_PARAMETER = re.compile(rf"[?&][\w-]*{SENSITIVE}\w*=([^&#\s]+)", re.IGNORECASE)
BOT_ID = re.compile(r"^\d+:")
# Letters alone, as in `X-Auth-Mode = "password"`, may turn up in any chat.
ORDINARY_WORDS = re.compile(r"[A-Za-z]{1,15}([ ._/-][A-Za-z]{1,15})?")
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")  # in either case
SEARCH_KEY = "BRAVE_API_KEY"
SHORTEST_SECRET = 8  # Local servers take placeholders such as "ollama", which are ordinary words.
REDACTED = "[secret]"
KEY_LIKE = re.compile(
    r"(?<![\w-])(?:(?:sk-|gsk_|xai-)(?=[\w.-]*\d)[\w.-]{16,}|AIza[\w-]{30,}|\d{8,}:[\w-]{30,})"
    r"|(?:(?<=_API_KEY)|(?<=_BOT_TOKEN))[ \t]*[=: ][ \t]*(?=\S*\d)\S{12,}",
    re.ASCII,
)


class Secrets:
    """The variables of the environment and of `.env`, and which of their values are secret.

    A value is secret only if the configuration names it, or once the program has read it. Another
    program's password may be an ordinary word, and redacting that would damage the chat for good.
    """

    def __init__(self, variables: Mapping[str, str], overridden: Collection[str] = ()) -> None:
        """`overridden` names the variables whose value in `.env` is hidden by an exported one."""
        self._variables = variables
        self._overridden = overridden
        self._known: set[str] = set()

    def share_with(self, other: "Secrets") -> None:
        """From now on each redacts whatever either knows, so a replaced key stays a secret."""
        self._known.update(other._known)
        other._known = self._known

    def has_variables_of(self, other: "Secrets") -> bool:
        return self._variables == other._variables

    def take_variables_of(self, other: "Secrets") -> None:
        self._variables = other._variables
        self._overridden = other._overridden

    def get(self, name: str) -> str | None:
        """A variable's value, which is redacted from now on."""
        value = self._variables.get(name, "").strip()
        self.protect(value)
        return value or None

    def require(self, name: str, purpose: str) -> str:
        """Like `get`, but raises `OwnerError` if the variable is not set."""
        if value := self.get(name):
            return value
        message = f"{name} is not set; put {name}=… ({purpose}) in .env beside tuppence.toml."
        raise Mistake(message, "variable", name=name)

    def hint(self, name: str) -> str:
        """What to append to an error about this variable's value. It is usually empty."""
        if name not in self._overridden:
            return ""
        return (
            f" ({name} is set in the environment, which hides the different value in .env. "
            "Unset it there to use the one in .env.)"
        )

    def expand(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Headers with each `${NAME}` filled in."""
        self._protect_headers(headers)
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
        forms = (value, BOT_ID.sub("", value))
        self._known.update(form for form in forms if len(form) >= SHORTEST_SECRET)

    def protect_passwords_in(self, text: str) -> None:
        """Redacts the passwords and keys of the addresses in this text from now on."""
        keys = (key for key in URL_PARAMETER.findall(text) if not ORDINARY_WORDS.fullmatch(key))
        for secret in (*URL_PASSWORD.findall(text), *keys):
            self.protect(secret)
            self.protect(unquote(secret))

    def protect_named_in(self, settings: Settings) -> None:
        """Redacts every secret that the settings name from now on, in use yet or not."""
        self.get(SEARCH_KEY)
        for name, address in self._variables.items():
            if name.lower() in PROXY_VARIABLES:
                self.protect_passwords_in(address if "://" in address else f"http://{address}")
        for value in _everything_in(settings):
            match value:
                case BotSettings():
                    self.get(value.token_env)
                case ModelSettings():
                    self.get(value.key_variable)
                    self._protect_headers(value.headers)
                case McpSettings():
                    for name in value.env:
                        self.protect_passwords_in(self.get(name) or "")
                    self._protect_headers(value.headers)
                case str():
                    self.protect_passwords_in(value)

    def redact(self, text: str) -> str:
        """The text with a mark in place of each secret."""
        known = list(self._known)  # A thread may add one meanwhile.
        present = [secret for secret in known if secret in text]
        if not present:
            return text
        # All are found before any is replaced, or one that overlaps another would leave a tail.
        spans = sorted(
            found.span() for secret in present for found in re.finditer(re.escape(secret), text)
        )
        pieces = []
        position = 0
        for start, end in spans:
            if start >= position:
                pieces += [text[position:start], REDACTED]
            position = max(position, end)
        return "".join(pieces) + text[position:]

    def _protect_headers(self, headers: Mapping[str, str]) -> None:
        """Protects the variables that headers name, and a key that is written out in one."""
        for header, text in headers.items():
            names = Template(text).get_identifiers()
            for name in names:
                self.get(name)
            written = text.rpartition(" ")[2]  # without a scheme such as "Bearer"
            is_sensitive = re.search(SENSITIVE, header, re.IGNORECASE)
            if is_sensitive and not names and not ORDINARY_WORDS.fullmatch(written):
                self.protect(written)


def without_keys(text: str) -> str:
    """The text with a mark in place of whatever looks like a provider's key or a bot's token."""
    return KEY_LIKE.sub(REDACTED, text)


def _everything_in(value: object) -> Iterator[object]:
    """A setting, and all the tables and values within it."""
    yield value
    if isinstance(value, BaseModel):
        value = list(vars(value).values())
    if isinstance(value, list):
        for item in value:
            yield from _everything_in(item)
