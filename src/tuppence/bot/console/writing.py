"""Reads and writes the places where settings are kept: tuppence.toml, personas and the archive."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tuppence.archive import chats
from tuppence.bot.console.dialog import Controls
from tuppence.bot.console.setting import Edits
from tuppence.config.editing import Address, value_at, with_values
from tuppence.config.files import Config, read_text
from tuppence.core.errors import OwnerError


def read(app: Controls, places: Edits) -> Edits:
    """What stands in these places now."""
    if paused := _named(places, "paused"):  # A pause works even while the file is broken.
        return {("paused", chat): app.chats.is_paused(chat) for chat in paused}
    document = app.config.document()
    found = {place: value_at(document, place) for place in places}
    for name in _named(places, "file"):
        path = app.config.persona_path(name)
        found["file", name] = read_text(path) if path.exists() else None
    return found


async def write(app: Controls, edits: Edits) -> None:
    """Puts the values in force. Raises `OwnerError`."""
    if paused := _named(edits, "paused"):
        with app.db.transaction():
            for chat in paused:
                app.reminders.set_paused(app.chats.current_id(chat), edits["paused", chat])
    else:
        await app.live.change(partial(texts, app.config, edits))


def remove_unused_files(config: Config, before: Edits) -> None:
    """Removes the personas that a change had made, once it has failed or is undone."""
    for name in _named(before, "file"):
        if before["file", name] is None and name not in config.settings.persona_files:
            with suppress(OSError):
                config.persona_path(name).unlink()


def adopt_old_chattiness(app: Controls) -> None:
    """Moves into the file the values that `/set` of version 0.1 kept in the archive."""
    stored = chats.old_chattiness(app.db)
    edits: Edits = {
        ("chats", app.chats[chat].id if chat in app.chats else chat, "chattiness"): value
        for chat, value in stored.items()
    }
    try:
        if edits:
            app.live.put_in_force(app.live.draft(texts(app.config, edits)))
            chats.forget_old_chattiness(app.db)
    except OwnerError as error:  # The next start tries again.
        app.live.tell("alert-chattiness", problem=error)


def texts(config: Config, edits: Edits) -> dict[Path, str]:
    """The files to write. A persona comes first, so the settings never name a missing one."""
    values = dict(edits)
    files = {
        config.persona_path(name): values.pop(("file", name)) for name in _named(edits, "file")
    }
    files[config.path] = with_values(read_text(config.path), values)
    return {path: text for path, text in files.items() if text is not None}


def _named(places: Iterable[Address], kind: str) -> list[Any]:
    return [place[1] for place in places if place[0] == kind]
