"""`tuppence import`. It needs no token or key, and works beside a running bot."""

import gc
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.core.chat import DAY, is_private
from tuppence.core.terminal import printable
from tuppence.owner.cli.common import DEFAULT_CONFIG, Archive, ConfigPath, opened, progress_bars
from tuppence.owner.words import refusal, say

if TYPE_CHECKING:
    from tuppence.telegram.exports.reader import ExportedChat


def import_(
    file: Annotated[Path, typer.Argument()],
    chat: Annotated[str | None, typer.Option(metavar="[EXPORTED=]LISTED")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Store the listed chats' past from an export. It is safe to interrupt and to repeat.

    :param file: A JSON export from Telegram Desktop: result.json, or its folder.
    :param chat: Store an exported chat as this listed one.
    """
    from tuppence.archive.erasing.erasure import admit_since
    from tuppence.archive.searching import search_index
    from tuppence.archive.talk.importing import import_messages
    from tuppence.telegram.exports.reader import read_export

    gc.set_threshold(50_000)  # It makes millions of short-lived objects, and few cycles.
    with opened(config) as archive, progress_bars() as bars:
        bar = bars.add_task("Importing", total=None)
        chats = read_export(file, lambda done, size: bars.update(bar, completed=done, total=size))
        targets = _targets(archive, chats, chat)
        redact = archive.config.secrets.redact
        days = archive.config.settings.archive.retention_days
        oldest = time.time() - days * DAY if days else 0
        if days:
            say("import-period", days=days)
        admit_since(archive.db, oldest)
        for exported in chats:
            if not (target := targets.get(exported.id)):
                say("import-skipped", chat=exported)
                continue
            messages = (
                message
                if (text := redact(message.text)) == message.text
                else replace(message, text=text)
                for message in exported.messages(archive.served.zone(target), target)
                if message.date >= oldest
            )
            read, stored = import_messages(archive.db, target, exported.id, messages)
            key = "import-known" if read > stored else "import-stored"
            say(key, chat=exported, stored=stored, known=read - stored)
        search_index.catch_up(archive.db, bars.track)
        _state_embedding_cost(archive)


def _targets(
    archive: Archive, chats: "list[ExportedChat]", mapping: str | None
) -> dict[int | None, int]:
    """Maps the ids that chats have in the export to the served chats that will hold them."""
    served = archive.served
    targets: dict[int | None, int] = {
        chat.id: served.current_id(chat.id)
        for chat in chats
        if chat.id and served.current_id(chat.id) in served
        # An account's private chat with someone has the id of that person's chat with the bot.
        if chat.alone or not is_private(chat.id)
    }
    listing = "".join(f"\n  {printable(str(chat))}" for chat in chats)
    if mapping:
        source, _, target = mapping.rpartition("=")
        meant = [chat for chat in chats if (str(chat.id) == source if source else chat.alone)]
        if source and not meant:
            raise refusal("import-no such", chat=source, chats=listing)
        if not meant or not re.fullmatch(r"-?\d+", target):
            raise refusal("import-bad mapping", chats=listing)
        targets[meant[0].id] = archive.listed(int(target))
    if not targets:
        raise refusal("import-none listed", chats=listing)
    return targets


def _state_embedding_cost(archive: Archive) -> None:
    from tuppence.archive.searching import vectors
    from tuppence.bot.jobs.embeddings import cost_of, searched_chats
    from tuppence.models.catalog import Facts
    from tuppence.services.reports.money import money

    if model := archive.config.settings.models.embedding:
        unfinished = vectors.unfinished(archive.db, model.model, searched_chats(archive.served))
        backlog = vectors.backlog(archive.db, model.model, unfinished)
        dollars = cost_of(backlog, Facts("models.embedding", model).price(time.time()))
        if backlog:
            say("import-embedding", count=len(backlog), model=model.model, cost=money(dollars))
