"""Keys and tokens: where they come from, and how they are kept out of everything else."""

import re
from collections.abc import Mapping
from string import Template

from tuppence.core.errors import OwnerError

SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
SENSITIVE = r"(?:auth|key|token|secret|cookie|password)"  # in the name of a header or a parameter
URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
SHORTEST_SECRET = 8  # Local servers take placeholders such as "ollama", which are ordinary words.
REDACTED = "[secret]"


class Secrets:
    """The environment over `.env`. Nothing from `.env` enters `os.environ`, so no child process inherits it."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._known: set[str] = set()
        for name, value in variables.items():
            if SECRET_NAME.search(name):
                self.protect(value)
            self.protect_passwords_in(value)

    def protect(self, value: str) -> None:
        # A bot token starts with the bot's public id; its tail must not survive in a URL-encoded form either.
        self._known.update(
            part for part in (value, value.rpartition(":")[2]) if len(part) >= SHORTEST_SECRET
        )

    def protect_passwords_in(self, text: str) -> None:
        for password in URL_PASSWORD.findall(text):
            self.protect(password)

    def get(self, name: str) -> str | None:
        value = self._variables.get(name, "").strip()
        self.protect(value)
        return value or None

    def require(self, name: str, purpose: str) -> str:
        if value := self.get(name):
            return value
        raise OwnerError(
            f"{name} is not set; put {name}=… ({purpose}) in .env beside tuppence.toml."
        )

    def expand(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Headers with each `${NAME}` filled in."""
        expanded = {}
        for header, text in headers.items():
            template = Template(text)
            values = {
                name: self.require(name, f"for the {header} header")
                for name in template.get_identifiers()
            }
            expanded[header] = template.safe_substitute(values)
            if re.search(SENSITIVE, header, re.IGNORECASE):
                self.protect(expanded[header].rpartition(" ")[2])
        return expanded

    def redact(self, text: str) -> str:
        """All spans are found before any is replaced, or one secret that overlaps another would leave a tail."""
        if not any(map(text.__contains__, self._known)):
            return text
        spans = sorted(
            found.span() for secret in self._known for found in re.finditer(re.escape(secret), text)
        )
        pieces, position = [], 0
        for start, end in spans:
            if start >= position:
                pieces += [text[position:start], REDACTED]
            position = max(position, end)
        return "".join(pieces) + text[position:]
