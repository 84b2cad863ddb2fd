"""What `doctor` prints: a line for each check, as it is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import typer

from tuppence.config.secrets import Secrets
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Unavailable
from tuppence.core.terminal import printable_lines
from tuppence.models.types import Failure, ModelError
from tuppence.services.caps import CapReached

FIXES = {
    Failure.BAD_KEY: "put a working key in .env",
    Failure.NO_MONEY: "top up the account",
    Failure.TRANSIENT: "check the network, `base_url` and `proxy`, or try again later",
}
USUAL_FIX = "check the model's name, `base_url` and `extra_body` against the provider's manual"


@dataclass
class Findings:
    """Prints the result of each check, and counts the failures."""

    secrets: Secrets
    failures: int = 0

    def ok(self, subject: str, text: str) -> None:
        self._print("ok", "green", f"{subject}: {text}")

    def warn(self, subject: str, text: str) -> None:
        """As with a failure, the text should end with the fix."""
        self._print("warn", "yellow", f"{subject}: {text}")

    def fail(self, subject: str, text: str) -> None:
        self._print("FAIL", "red", f"{subject}: {text}")
        self.failures += 1

    def check(self, holds: object, subject: str, fine: str, fault: str) -> None:
        if holds:
            self.ok(subject, fine)
        else:
            self.fail(subject, fault)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Reports an error inside the block as a failure, so that the next check still runs."""
        try:
            yield
        except OwnerError as error:
            self.fail(subject, str(error))
        except Unavailable as error:
            self.fail(subject, f"{error}; check the network, `telegram.api_url` and the proxy.")
        except CapReached as error:
            self.fail(subject, f"{error}; raise it in tuppence.toml, or wait.")
        except ModelError as error:
            self.fail(subject, f"{str(error).rstrip('.')}; {FIXES.get(error.kind, USUAL_FIX)}.")

    def _print(self, grade: str, colour: str, line: str) -> None:
        typer.echo(typer.style(f"{grade:6}", colour) + printable_lines(self.secrets.redact(line)))
