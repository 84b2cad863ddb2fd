"""What `doctor` prints: a line for each check, as it is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from rich.console import Console
from rich.text import Text

from tuppence.config.secrets import Secrets
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Unavailable
from tuppence.core.terminal import printable_lines
from tuppence.models.types import Failure, ModelError
from tuppence.services.caps import CapReached

COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "bold red"}
FIXES = {
    Failure.BAD_KEY: "put a working key in .env",
    Failure.NO_MONEY: "top up the account",
    Failure.TRANSIENT: "check the network, `base_url` and `proxy`, or try again later",
}
USUAL_FIX = "check the model's name, `base_url` and `extra_body` against the provider's manual"


class Findings:
    """Prints the result of each check, and counts the failures."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._console = Console(soft_wrap=True)
        self.failures = 0

    def add(self, grade: Literal["ok", "warn", "FAIL"], subject: str, text: str) -> None:
        """Prints one finding. Unless the grade is "ok", the text should end with the fix."""
        line = printable_lines(self._secrets.redact(f"{subject}: {text}"))
        self._console.print(Text.assemble((f"{grade:6}", COLOURS[grade]), line))
        if grade == "FAIL":
            self.failures += 1

    def check(self, holds: object, subject: str, fine: str, fault: str) -> None:
        """Prints `fine` if `holds` is true, and else fails with `fault`."""
        self.add("ok" if holds else "FAIL", subject, fine if holds else fault)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Reports an error inside the block as a failure, so that the next check still runs."""
        try:
            yield
        except OwnerError as error:
            self.add("FAIL", subject, str(error))
        except Unavailable as error:
            fix = "check the network, `telegram.api_url` and `telegram.proxy`"
            self.add("FAIL", subject, f"{error}; {fix}.")
        except CapReached as error:
            self.add("FAIL", subject, f"{error}; raise it in tuppence.toml, or wait.")
        except ModelError as error:
            fix = FIXES.get(error.kind, USUAL_FIX)
            self.add("FAIL", subject, f"{str(error).rstrip('.')}; {fix}.")
