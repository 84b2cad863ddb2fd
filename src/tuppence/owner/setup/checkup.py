"""What `doctor` prints: a line for each check, as it is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import typer

from tuppence.archive.ledger import OUTAGES
from tuppence.config.secrets import Secrets
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Unavailable
from tuppence.models.types import ModelError
from tuppence.owner.words import words
from tuppence.services.caps import CapReached

COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@dataclass
class Checkup:
    secrets: Secrets
    failures: int = 0

    def note(self, key: str, /, **blanks: object) -> None:
        """Prints a finding. The key of its words begins with its grade: ok, warn or FAIL."""
        grade = key.partition("-")[0]
        self.failures += grade == "FAIL"
        line = self.secrets.redact(words(key, **blanks))
        typer.echo(typer.style(f"{grade:6}", COLOURS[grade]) + line)

    def check(self, holds: object, name: str, /, **blanks: object) -> None:
        self.note(f"ok-{name}" if holds else f"FAIL-{name}", **blanks)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Reports an error inside the block as a failure, so that the next check still runs."""
        try:
            yield
        except OwnerError as error:
            self.note("FAIL-error", subject=subject, problem=error)
        except Unavailable as error:
            self.note("FAIL-network", subject=subject, problem=error)
        except CapReached as error:
            self.note("FAIL-cap", subject=subject, problem=error)
        except ModelError as error:
            kind = error.kind if error.kind in OUTAGES else "model"
            self.note(f"FAIL-{kind}", subject=subject, problem=str(error).rstrip("."))
