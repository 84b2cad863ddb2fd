"""The commands on the archive. They need no token or key, and work beside a running bot."""

import gc
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from tuppence.core.chat import DAY, Message, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable, printable_json
from tuppence.owner.cli.common import (
    DEFAULT_CONFIG,
    Archive,
    AsJson,
    ConfigPath,
    OneChat,
    an_id,
    cleaning_up_on_signals,
    opened,
)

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

    from tuppence.archive.erasure import admit_since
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
        _update_index(archive)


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


def _update_index(archive: Archive) -> None:
    """Brings the search index up to date, with a progress bar on a terminal if that takes long."""
    from rich.console import Console
    from rich.progress import Progress

    from tuppence.archive import search_index

    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    bar = progress.add_task("Indexing")

    def show(done: int, total: int) -> None:
        progress.update(bar, completed=done, total=total)
        if done < total:
            progress.start()

    try:
        search_index.catch_up(archive.db, show)
    finally:
        if progress.live.is_started:
            progress.stop()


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


def search(
    words: Annotated[list[str] | None, typer.Argument(help="All of them must match.")] = None,
    chat: OneChat = None,
    sender: Annotated[
        str | None, typer.Option(help="An id, an @username, or any name that they have had.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="A day or a minute, such as 2025-12-31 18:30.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="The last day or minute.")] = None,
    around: Annotated[
        int | None, typer.Option(callback=an_id, help="Instead: this message id's neighbours.")
    ] = None,
    thread: Annotated[
        int | None, typer.Option(callback=an_id, help="Instead: this message id's reply thread.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="The most messages to print.")
    ] = 20,
    as_json: AsJson = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Search what was said in the listed chats."""
    from tuppence.archive import search as find

    if sum([around is not None, thread is not None, bool(words or sender or since or until)]) > 1:
        raise OwnerError(
            "--around and --thread each stand alone; leave out the words and the other filters."
        )
    with opened(config) as archive:
        _update_index(archive)
        db = archive.db
        results = []
        for each in archive.chats(chat):
            if thread is not None:
                results.append(find.thread(db, each, thread, limit))
            elif around is not None:
                results.append(find.around(db, each, around, limit))
            else:
                senders = find.members(db, each, printable(sender)) if sender else None
                period = find.period(since, until, archive.zone(each))
                query = find.Query(" ".join(words or ()), senders, *period)
                results.append(find.search(db, each, query, limit))
        messages = [message for found in results for message in found.messages]
        messages.sort(key=lambda message: message.date)
        left_out = len(messages[:-limit]) + sum(found.left_out for found in results)
        found = find.Found(messages[-limit:], left_out)
        for message in found.messages:
            print(_as_json(message) if as_json else archive.line(message))
    if found.left_out:
        typer.echo(f"{found.rest} left out; raise --limit.", err=True)
    elif not found.messages:
        typer.echo("Nothing found.", err=True)


def _as_json(message: Message) -> str:
    record = {
        "chat": message.chat,
        "id": message.id,
        "date": message.date,
        "text": message.text,
        "topic": message.topic,
        "reply_to": message.reply_to,
        "description": message.description,
        "sender": message.sender.name,
        "sender_id": message.sender.id,
    }
    return printable_json(record)


def forget(
    member: Annotated[
        str | None, typer.Argument(help="An id, an @username or a whole name.")
    ] = None,
    chat: OneChat = None,
    before: Annotated[
        str | None, typer.Option(help="Instead: everyone's messages from before this day.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Erase a member's messages and names for good."""
    import asyncio

    from tuppence.archive import erasure
    from tuppence.archive.search import period

    if bool(member) == bool(before) or (before and chat):
        raise OwnerError("Name a member, with or without --chat, or else give only --before.")
    with opened(config) as archive:
        chat = chat and archive.served.current_id(chat)
        date, _ = period(before, None, ZoneInfo(archive.config.settings.defaults.timezone))
        if date > time.time():
            raise OwnerError(
                "--before lies in the future, so new messages would be lost too; give a past day."
            )
        id = _member(archive, printable(member), chat) if member else None
        what = f"all from {member!r} (id {id})" if id else f"everyone's messages before {before}"
        if not yes:
            typer.confirm(
                f"Erase {what} in {chat or 'every chat'}? It cannot be undone.", abort=True
            )
        if id:
            job = erasure.erase_member(archive.db, chat, id, time.time())
        else:
            job = erasure.erase_before(archive.db, date)
        print(f"Erased {asyncio.run(job):,} messages. Any backups still hold them.")


def _member(archive: Archive, who: str, chat: int | None) -> int:
    """The id of the one member whom `who` names. Raises `OwnerError` for none, or several."""
    from tuppence.archive.search import members

    if who.removeprefix("-").isdecimal() and 0 < abs(int(who)) < 2**63:
        return int(who)
    ids = {
        id
        for each in ([chat] if chat else archive.served)
        for id in members(archive.db, each, who, partly=False)
    }
    if len(ids) > 1:
        raise OwnerError(
            f"Several members have been called {who}; give one of their ids: {sorted(ids)}."
        )
    if not ids:
        raise OwnerError(
            f"Nobody is called {who}; `tuppence search --json` shows each sender's id."
        )
    return ids.pop()


def backup(
    file: Annotated[
        str | None, typer.Argument(help="A file or a folder. Unset: the configuration's folder.")
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write all but the secrets to one zip file.

    It holds the archive, settings, personas and workspaces.
    """
    from tuppence.archive import search_index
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
