"""Carries out a change of settings, and takes it back."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tuppence.archive import changes, chats
from tuppence.archive.changes import Change
from tuppence.archive.database import Database
from tuppence.bot.console.keys import Edits, Keys
from tuppence.bot.console.live import Draft, LiveSettings
from tuppence.bot.console.problems import told_as
from tuppence.bot.console.screens import Refusal
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.config.files import Config, read_text
from tuppence.config.toml_values import value_at, with_values

IN_THE_ARCHIVE = ("paused", "chattiness")


@dataclass(frozen=True)
class Editor:
    """Writes changes. A method that raises `Refusal` or `OwnerError` has changed nothing."""

    config: Config
    db: Database
    keys: Keys
    live: LiveSettings
    reminders: ReminderScheduler

    async def edits(self, change: Change) -> Edits:
        return await asyncio.to_thread(self.keys.edits, change.key, change.scope, change.typed)

    async def changes_anything(self, change: Change) -> bool:
        edits = await self.edits(change)
        return await self._read(edits) != edits

    async def preview(self, change: Change) -> Draft:
        return await self.live.preview(partial(self._texts, await self.edits(change)))

    async def apply(self, change: Change) -> Change:
        """Puts a change in force. What it replaces is stored first, so a crash loses nothing."""
        after = await self.edits(change)
        before = await self._read(after)
        if before != after:
            edits = [[place, before[place], after[place]] for place in after]
            stored = json.dumps(edits, ensure_ascii=False)
            if self.config.secrets.redact(stored) != stored:
                raise Refusal("set-holds a key")
            old = self.keys.value(change.key, change.scope)
            change = changes.update(self.db, change, old=old, edits=edits)
        elif not change.edits:  # Else it was written just before a crash.
            raise Refusal("set-same")
        await self._write(after)
        return changes.update(self.db, change, state="applied")

    async def undo(self, change: Change) -> Change:
        """Brings back the old values, unless something else has replaced the new ones since."""
        before = {tuple(place): value for place, value, _ in change.edits}
        after = {tuple(place): value for place, _, value in change.edits}
        if not self.keys.of(change.scope) or await self._read(after) not in (after, before):
            raise Refusal("undo-overtaken")
        await self._write(before)
        for (kind, *name), text in before.items():
            is_ours = kind == "file" and text is None
            if is_ours and name[0] not in self.config.settings.persona_files:
                with suppress(OSError):
                    self.config.persona_path(name[0]).unlink()
        return changes.update(self.db, change, state="undone")

    async def _read(self, places: Edits) -> Edits:
        """What stands in these places now."""
        is_stored = all(place[0] in IN_THE_ARCHIVE for place in places)
        document = {} if is_stored else await asyncio.to_thread(self.keys.document)
        return {place: self._value(place, document) for place in places}

    def _value(self, place: tuple[Any, ...], document: dict[str, Any]) -> Any:
        kind, name, *_ = place
        if kind in IN_THE_ARCHIVE:
            return getattr(chats.state(self.db, self.keys.chats.current_id(name)), kind)
        if kind == "file":
            path = self.config.persona_path(name)
            return read_text(path) if path.exists() else None
        return value_at(document, place)

    async def _write(self, edits: Edits) -> None:
        if any(place[0] not in IN_THE_ARCHIVE for place in edits):
            await self.live.change(partial(self._texts, edits))
        with self.db.transaction():
            for (kind, chat, *_), value in edits.items():
                if kind == "paused":
                    self.reminders.set_paused(self.keys.chats.current_id(chat), value)
                elif kind == "chattiness":
                    chats.set_chattiness(self.db, self.keys.chats.current_id(chat), value)

    def _texts(self, edits: Edits) -> dict[Path, str]:
        """The files to write. A persona comes first, so the settings never name a missing one."""
        texts = {
            self.config.persona_path(place[1]): text
            for place, text in edits.items()
            if place[0] == "file" and text is not None
        }
        elsewhere = ("file", *IN_THE_ARCHIVE)
        values = {place: value for place, value in edits.items() if place[0] not in elsewhere}
        old = read_text(self.config.path)
        with told_as("layout"):
            new = with_values(old, values)
        return texts if new == old else texts | {self.config.path: new}
