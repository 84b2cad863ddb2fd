"""What the commands share. Each imports its heavy modules itself, so that `--help` is instant."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, NoReturn
from zoneinfo import ZoneInfo

import typer

from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable

if TYPE_CHECKING:
    from tuppence.archive.database import Database
    from tuppence.config.files import Config
    from tuppence.core.chat import Message
    from tuppence.services.chats import Chats


def an_id(id: int | None) -> int | None:
    """Checks an option that holds the id of a chat or a message."""
    if id is not None and not 0 < abs(id) < 2**63:
        raise typer.BadParameter(
            "nothing has that id; `tuppence search` shows them as CHAT/MESSAGE."
        )
    return id


STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
DEFAULT_CONFIG = Path("tuppence.toml")
ConfigPath = Annotated[
    Path,
    typer.Option(
        "--config", dir_okay=False, help="The configuration; .env and data/ lie beside it."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
OneChat = Annotated[int | None, typer.Option(callback=an_id, help="Only this chat.")]


def rates_in(price: str | None) -> dict[str, float] | None:
    """Parses --price."""
    if price is None:
        return None
    pairs = (part.split("=") for part in price.split(","))
    try:
        return {name.strip(): float(rate) for name, rate in pairs}
    except ValueError:
        raise OwnerError(
            "--price is in dollars per million tokens: input=0.3,cache_read=0.03,output=1.2."
        ) from None


def load_config(path: Path) -> "Config":
    """Loads the configuration, and sets up logging so that none of its secrets is logged."""
    from tuppence.config import logs
    from tuppence.config.files import load

    config = load(path)
    logs.configure(config.settings.log.level, config.secrets)
    return config


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Turns a signal to stop into an exit that runs the block's clean-up, undisturbed by more."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    def stop(received: int, _: object) -> NoReturn:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(128 + received)

    try:
        for number, handler in handlers.items():
            if handler != signal.SIG_IGN:  # as under nohup
                signal.signal(number, stop)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class Archive(NamedTuple):
    """An open archive, with the configuration that says which of its chats are served."""

    config: "Config"
    db: "Database"
    served: "Chats"

    def listed(self, chat: int) -> int:
        """The chat's current id. Raises `OwnerError` unless it is served."""
        if (current := self.served.current_id(chat)) not in self.served:
            raise OwnerError(f"Chat {chat} is not listed; add it to `telegram.chats`.")
        return current

    def chats(self, only: int | None) -> list[int]:
        return [self.listed(only)] if only else self.served.with_owners()

    def zone(self, chat: int) -> ZoneInfo:
        return ZoneInfo(self.served[chat].timezone)

    def line(self, message: "Message", most: int | None = None) -> str:
        """A message as one line for the terminal, with at most `most` characters of its text."""
        from tuppence.context.lines import body, moment

        when = moment(message.date, self.zone(message.chat))
        where = f"{message.chat}/{message.id}"
        return printable(f"{when}  {where}  {message.sender.name}: {body(message)[:most]}")


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Opens the archive of the configuration at `path`. Its errors become `OwnerError`."""
    from tuppence.archive.connection import DamagedArchive, StorageError
    from tuppence.archive.opening import for_a_command
    from tuppence.archive.searching.search import BadQuery
    from tuppence.services.chats import Chats

    config = load_config(path)
    with closing(for_a_command(config.data)) as db:
        try:
            yield Archive(config, db, Chats(db, config.settings))
        except DamagedArchive as error:
            raise OwnerError(
                f"The archive is damaged ({error}), so this was not done; "
                "restore your latest backup, as `tuppence backup --help` describes."
            ) from None
        except BadQuery as error:
            raise OwnerError(str(error)) from None
        except StorageError as error:
            raise OwnerError(
                f"The archive failed ({error}); check the disk space, and run this again."
            ) from None
