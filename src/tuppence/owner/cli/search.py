"""`tuppence search`. It needs no token or key, and works beside a running bot."""

from datetime import datetime
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.core.chat import Message
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable, printable_json
from tuppence.owner.cli.common import (
    DEFAULT_CONFIG,
    Archive,
    AsJson,
    ConfigPath,
    OneChat,
    an_id,
    opened,
)

if TYPE_CHECKING:
    from tuppence.archive.searching.search import Found, Query


def search(
    words: Annotated[list[str] | None, typer.Argument(help="All of them must match.")] = None,
    ranked: Annotated[
        bool,
        typer.Option("--ranked", help="Instead: the best answers to them, as a question."),
    ] = False,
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
    from tuppence.archive.searching import search as find

    if sum([around is not None, thread is not None, bool(words or sender or since or until)]) > 1:
        raise OwnerError(
            "--around and --thread each stand alone; leave out the words and the other filters."
        )
    if ranked and not words:
        raise OwnerError("--ranked needs a question or some words.")
    with opened(config) as archive:
        update_index(archive)
        db = archive.db
        queries = {
            each: find.Query(
                " ".join(words or ()),
                find.members(db, each, printable(sender)) if sender else None,
                *find.period(since, until, archive.zone(each)),
            )
            for each in archive.chats(chat)
        }
        if ranked:
            found = _best(archive, queries, limit)
        elif thread is not None:
            found = _newest([find.thread(db, each, thread, limit) for each in queries], limit)
        elif around is not None:
            found = _newest([find.around(db, each, around, limit) for each in queries], limit)
        else:
            found = _newest([find.search(db, *each, limit) for each in queries.items()], limit)
        for message in found.messages:
            print(_as_json(message) if as_json else archive.line(message))
    if found.left_out:
        typer.echo(f"{found.rest} left out; raise --limit.", err=True)
    elif not found.messages:
        typer.echo("Nothing found.", err=True)


def _newest(by_chat: "list[Found]", limit: int) -> "Found":
    from tuppence.archive.searching.search import Found

    messages = [message for found in by_chat for message in found.messages]
    messages.sort(key=lambda message: message.date)
    left_out = len(messages[:-limit]) + sum(found.left_out for found in by_chat)
    return Found(messages[-limit:], left_out)


def _best(archive: Archive, queries: "dict[int, Query]", limit: int) -> "Found":
    """Each chat's best message, then each one's second best: scores do not compare across chats."""
    from tuppence.archive.searching.recall import Circumstances, recall
    from tuppence.archive.searching.search import Found

    by_chat = [
        recall(archive.db, chat, query, Circumstances(datetime.now(archive.zone(chat))), limit)
        for chat, query in queries.items()
    ]
    ranks = zip_longest(*(found.messages for found in by_chat))
    return Found([message for rank in ranks for message in rank if message][:limit])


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


def update_index(archive: Archive) -> None:
    """Brings the search index up to date, with a progress bar on a terminal."""
    from rich.console import Console
    from rich.progress import track

    from tuppence.archive.searching import search_index

    console = Console(stderr=True)
    is_hidden = not console.is_terminal
    bar = partial(track, description="Indexing", console=console, transient=True, disable=is_hidden)
    search_index.catch_up(archive.db, bar)
