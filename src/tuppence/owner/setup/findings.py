"""What `doctor` prints: a line for each check, as it is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from rich.console import Console
from rich.text import Text

from tuppence.config.secrets import Secrets
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Unavailable
from tuppence.models.types import Failure, ModelError
from tuppence.services.caps import CapReached

COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "bold red"}
FIXES = {
    Failure.BAD_KEY: "put a working key in .env",
    Failure.NO_MONEY: "top up the account",
    Failure.TRANSIENT: "check the network, `base_url` and `proxy`, or try again later",
}


class Findings:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets, self._console = secrets, Console(soft_wrap=True)
        self.failures = 0

    def add(self, grade: Literal["ok", "warn", "FAIL"], subject: str, text: str) -> None:
        """Unless it is "ok", the text ends with the fix."""
        self._console.print(
            Text.assemble(
                (f"{grade:6}", COLOURS[grade]), self._secrets.redact(f"{subject}: {text}")
            )
        )
        self.failures += grade == "FAIL"

    def check(self, holds: object, subject: str, fine: str, fault: str) -> None:
        self.add("ok" if holds else "FAIL", subject, fine if holds else fault)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """What stops one part of the examination does not stop the next."""
        try:
            yield
        except OwnerError as error:
            self.add("FAIL", subject, str(error))
        except Unavailable as error:
            self.add(
                "FAIL",
                subject,
                f"{error}; check the network, `telegram.api_url` and `telegram.proxy`.",
            )
        except CapReached as error:
            self.add("FAIL", subject, f"{error}; raise it in tuppence.toml, or wait.")
        except ModelError as error:
            fix = FIXES.get(
                error.kind, "check the model's name and settings against docs/providers.md"
            )
            self.add("FAIL", subject, f"{str(error).rstrip('.')}; {fix}.")
