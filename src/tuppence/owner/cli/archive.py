"""The commands on the archive. They need no token or key, and work beside a running bot."""

import gc
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.core.chat import DAY, Message, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable
from tuppence.owner.cli.common import (
    DEFAULT_CONFIG,
    Archive,
    ConfigPath,
    cleaning_up_on_signals,
    opened,
)
from tuppence.owner.cli.search import update_index

if TYPE_CHECKING:
    from tuppence.telegram.exports.reader import ExportedChat


def import_export(
    file: Annotated[
        Path,
        typer.Argument(help="A JSON export from Telegram Desktop: result.json, or its folder."),
    ],
    chat: Annotated[
        str | None,
        typer.Option(
            metavar="[EXPORTED=]LISTED", help="Store an exported chat as this listed one."
        ),
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Store the listed chats' past from an export. It is safe to interrupt and to repeat."""
    from rich.progress import Progress

    from tuppence.archive.erasing.erasure import admit_since
    from tuppence.telegram.exports.reader import read_export

    with (
        opened(config) as archive,
        Progress(transient=True, disable=not sys.stdout.isatty()) as progress,
    ):
        gc.set_threshold(50_000)  # It makes millions of short-lived objects, and few cycles.
        bar = progress.add_task("Importing", total=None)
        chats = read_export(
            file, lambda done, size: progress.update(bar, completed=done, total=size)
        )
        targets = _targets(archive, chats, chat)
        days = archive.config.settings.archive.retention_days
        oldest = time.time() - days * DAY if days else 0
        period = f" from the last {days} days" if days else ""
        admit_since(archive.db, oldest)
        for exported in chats:
            name = printable(str(exported))
            if exported.id not in targets:
                print(f"Skipped {name}.")
                continue
            read, stored = _import_chat(archive, exported, targets[exported.id], oldest)
            known = f"; {read - stored:,} more were there already, or erased"
            print(f"Stored {stored:,} messages of {name}{period}{known if read > stored else ''}.")
    with opened(config) as archive:
        update_index(archive)
        _state_embedding_cost(archive)


def _state_embedding_cost(archive: Archive) -> None:
    if not (model := archive.config.settings.models.embedding):
        return
    from tuppence.archive.searching import vectors
    from tuppence.bot.jobs.embeddings import cost_of, searched_chats
    from tuppence.models.catalog import facts_of
    from tuppence.services.reports.money import money

    unfinished = vectors.unfinished(archive.db, model.model, searched_chats(archive.served))
    backlog = vectors.backlog(archive.db, model.model, unfinished)
    dollars = cost_of(backlog, facts_of("models.embedding", model).price(time.time()))
    if backlog.messages:
        print(
            f"The running bot will embed {backlog.messages:,} messages with {model.model}, "
            f"which will cost about {money(dollars)}."
        )


def _import_chat(
    archive: Archive, exported: "ExportedChat", target: int, oldest: float
) -> tuple[int, int]:
    """Stores a chat's messages without our secrets. Returns how many were read, and stored."""
    from tuppence.archive.importing import import_messages

    def redacted(message: Message) -> Message:
        text = archive.config.secrets.redact(message.text)
        return message if text == message.text else replace(message, text=text)

    messages = exported.messages(archive.zone(target), target)
    recent = (redacted(message) for message in messages if message.date >= oldest)
    return import_messages(archive.db, target, exported.id, recent)


def _targets(
    archive: Archive, chats: "list[ExportedChat]", mapping: str | None
) -> dict[int | None, int]:
    """Maps the ids that chats have in the export to the served chats that will hold them."""
    targets: dict[int | None, int] = {}
    for chat in chats:
        # An account's private chat with someone has the id of that person's chat with the bot.
        if chat.id and (chat.alone or not is_private(chat.id)):
            current = archive.served.current_id(chat.id)
            if current in archive.served:
                targets[chat.id] = current
    if mapping:
        source, target = _read_mapping(mapping, chats)
        targets[source] = archive.listed(target)
    if not targets:
        raise OwnerError(
            "Add a chat's id to `telegram.chats`, or map it with --chat; "
            f"none is listed:{_listing(chats)}"
        )
    return targets


def _read_mapping(mapping: str, chats: "list[ExportedChat]") -> tuple[int | None, int]:
    """Parses --chat into an exported chat's id and the id to store it under."""
    if not (given := re.fullmatch(r"(?:(?P<source>-?\d+)=)?(?P<target>-?\d+)", mapping)):
        raise OwnerError("--chat takes a chat's id, or two as EXPORTED=LISTED.")
    if not given["source"] and not chats[0].alone:
        raise OwnerError(
            "This export is of a whole account; "
            "say which chat is meant with --chat=EXPORTED=LISTED."
        )
    source = int(given["source"]) if given["source"] else chats[0].id
    if all(chat.id != source for chat in chats):
        raise OwnerError(
            f"The export has no chat {source}; give --chat one of these:{_listing(chats)}"
        )
    return source, int(given["target"])


def _listing(chats: "list[ExportedChat]") -> str:
    return "".join(f"\n  {printable(str(chat))}" for chat in chats)


def backup(
    file: Annotated[
        str | None, typer.Argument(help="A file or a folder. Unset: the configuration's folder.")
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write all but the secrets to one zip file.

    It holds the archive, settings, personas and workspaces.

    To restore one, stop the bot and unzip the file into an empty folder. Copy your .env there, and
    mend each REDACTED in tuppence.toml. Put that folder in the old one's place, and start the bot.
    """
    from tuppence.archive.searching import search_index
    from tuppence.owner.backup import back_up

    with opened(config) as archive, cleaning_up_on_signals():
        target = Path(file or archive.config.folder)
        if target.is_dir() or (file and file.endswith("/")):
            target /= time.strftime("tuppence-%Y%m%d-%H%M%S.zip")
        back_up(archive.db, archive.config, target)
        # A backup leaves the index out, since it is made from the archive.
        if not search_index.check(archive.db):
            print("The search index was damaged. It is being made again, and nothing is lost.")
    print(f"Wrote {target}. It has no .env; keep your token and keys elsewhere.")
