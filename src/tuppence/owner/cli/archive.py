"""`search` and `backup`. They need no token or key, and work beside a running bot."""

import time
from datetime import datetime
from itertools import chain, zip_longest
from pathlib import Path
from typing import Annotated

import typer

from tuppence.core.chat import Message
from tuppence.core.terminal import printable, printable_json
from tuppence.owner.cli.common import (
    DEFAULT_CONFIG,
    AnId,
    AsJson,
    ConfigPath,
    OneChat,
    exit_on_signals,
    opened,
    progress_bars,
)
from tuppence.owner.words import refusal, say


def search(
    words: Annotated[list[str] | None, typer.Argument()] = None,
    ranked: Annotated[bool, typer.Option("--ranked")] = False,
    chat: OneChat = None,
    sender: str | None = None,
    since: str | None = None,
    until: str | None = None,
    around: AnId = None,
    thread: AnId = None,
    limit: Annotated[int, typer.Option(min=1, max=1000000)] = 20,
    as_json: AsJson = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Search what was said in the listed chats.

    :param words: All of them must match.
    :param ranked: Instead: the best answers to them, as a question.
    :param sender: An id, an @username, or any name that they have had.
    :param since: A day or a minute, such as 2025-12-31 18:30.
    :param until: The last day or minute.
    :param around: Instead: this message id's neighbours.
    :param thread: Instead: this message id's reply thread.
    :param limit: The most messages to print.
    """
    from tuppence.archive.searching import search as find
    from tuppence.archive.searching import search_index
    from tuppence.archive.searching.recall import recall

    if sum(map(bool, (around, thread, words or sender or since or until))) > 1:
        raise refusal("search-alone")
    if ranked and not words:
        raise refusal("search-no words")
    with opened(config) as archive:
        db = archive.db
        with progress_bars() as bars:
            search_index.catch_up(db, bars.track)

        def found_in(chat: int) -> find.Found:
            if thread:
                return find.thread(db, find.Query(chat), thread, limit)
            if around:
                return find.around(db, find.Query(chat), around, limit)
            zone = archive.served.zone(chat)
            senders = find.members(db, chat, printable(sender)) if sender else None
            query = find.Query(
                chat, " ".join(words or ()), senders, *find.period(since, until, zone)
            )
            if ranked:
                return recall(db, query, limit, datetime.now(zone))
            return find.search(db, query, limit)

        by_chat = list(map(found_in, archive.chats(chat)))
        # Each chat's first, then each one's second: scores do not compare across chats.
        found = list(filter(None, chain(*zip_longest(*(each.messages for each in by_chat)))))
        shown = found[:limit] if ranked else sorted(found, key=lambda one: one.date)[-limit:]
        for message in shown:
            print(_as_json(message) if as_json else archive.line(message))
    if not found:
        typer.echo("Nothing found.", err=True)
    elif not ranked and (found[limit:] or any(each.left_out for each in by_chat)):
        typer.echo("More were left out; raise --limit.", err=True)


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


def backup(
    file: Annotated[str | None, typer.Argument()] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write all but the secrets to one zip file.

    It holds the archive, settings, personas and workspaces.

    To restore one, stop the bot and unzip the file into an empty folder. Copy your .env there, and
    mend each REDACTED in tuppence.toml. Put that folder in the old one's place, and start the bot.

    :param file: A file or a folder. Unset: the configuration's folder.
    """
    from tuppence.archive.searching import search_index
    from tuppence.owner.backup import back_up

    exit_on_signals()
    with opened(config) as archive:
        target = Path(file or archive.config.folder)
        if target.is_dir() or str(file).endswith("/"):
            target /= time.strftime("tuppence-%Y%m%d-%H%M%S.zip")
        back_up(archive.db, archive.config, target)
        # A backup leaves the index out, since it is made from the archive.
        if not search_index.check(archive.db):
            say("index-damaged")
    say("backup-written", file=target)
