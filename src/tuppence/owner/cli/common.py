"""What the commands share. Each imports its heavy modules itself, so that `--help` is instant."""

import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from tuppence.core.terminal import printable
from tuppence.owner.words import refusal, words

if TYPE_CHECKING:
    from rich.progress import Progress

    from tuppence.archive.database import Database
    from tuppence.config.files import Config
    from tuppence.core.chat import Message
    from tuppence.services.chats import Chats


def an_id(id: int | None) -> int | None:
    """Checks an option that holds the id of a chat or a message."""
    if id is not None and not 0 < abs(id) < 2**63:
        raise typer.BadParameter(words("no-such-id"))
    return id


DEFAULT_CONFIG = Path("tuppence.toml")
ConfigPath = Annotated[
    Path,
    typer.Option(
        "--config", dir_okay=False, help="The configuration; .env and data/ lie beside it."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
AnId = Annotated[int | None, typer.Option(callback=an_id)]
OneChat = Annotated[int | None, typer.Option(callback=an_id, help="Only this chat.")]


def rates_in(price: str | None) -> dict[str, float] | None:
    """Parses --price."""
    if price is None:
        return None
    pairs = (part.split("=") for part in price.split(","))
    try:
        return {name.strip(): float(rate) for name, rate in pairs}
    except ValueError:
        raise refusal("bad-price") from None


def load_config(path: Path) -> "Config":
    """Loads the configuration, and sets up logging so that none of its secrets is logged."""
    from tuppence.config import logs
    from tuppence.config.files import load

    config = load(path)
    logs.configure(config.settings.log.level, config.secrets)
    return config


def exit_on_signals() -> None:
    """Turns a signal to stop into an exit, so that the command's clean-up runs."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _: sys.exit(128 + received))


class Archive(NamedTuple):
    """An open archive, with the configuration that says which of its chats are served."""

    config: "Config"
    db: "Database"
    served: "Chats"

    def listed(self, chat: int) -> int:
        """The chat's current id. Raises `OwnerError` unless it is served."""
        if (current := self.served.current_id(chat)) not in self.served:
            raise refusal("not-listed", chat=chat)
        return current

    def chats(self, only: int | None) -> list[int]:
        return [self.listed(only)] if only else self.served.with_owners()

    def line(self, message: "Message") -> str:
        """A message as one line for the terminal."""
        from tuppence.context.lines import body, moment

        when = moment(message.date, self.served.zone(message.chat))
        where = f"{message.chat}/{message.id}"
        return printable(f"{when}  {where}  {message.sender.name}: {body(message)}")


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Opens the archive of the configuration at `path`."""
    from tuppence.archive.opening import for_a_command
    from tuppence.services.chats import Chats

    config = load_config(path)
    with closing(for_a_command(config.data)) as db:
        yield Archive(config, db, Chats(db, config.settings))


def progress_bars() -> "Progress":
    """They show only on a terminal, and go when they are done."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
