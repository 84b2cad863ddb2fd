"""Keeps the running bot in step with `tuppence.toml`, `.env` and the personas.

Nothing is stopped or rebuilt. The services take the new values between two steps of the event loop,
so a call, task or post that is under way simply ends with what it began with.
"""

import asyncio
import io
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dotenv.parser import parse_stream

from tuppence.archive.talk import chats
from tuppence.config import editing, logs
from tuppence.config.editing import Edits
from tuppence.config.files import (
    Config,
    env_text,
    parse,
    read_env,
    read_secrets,
    read_table,
    read_text,
)
from tuppence.config.mistakes import in_language, line_of
from tuppence.config.restarts import waiting_variables, without_restart
from tuppence.config.settings import Settings
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.models.roster import build_roster, load_libraries
from tuppence.models.types import Roster
from tuppence.services.alerts import Alerts
from tuppence.services.bots import Bots
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models
from tuppence.web.client import Web

WATCH_INTERVAL = 1.5  # seconds


class Draft(NamedTuple):
    """A checked configuration that is not in force yet."""

    config: Config
    personas: Mapping[str | None, str]  # by file
    roster: Roster
    waiting: list[str]  # the changed keys and variables that need a restart
    unwritten: Mapping[Path, str]


@dataclass
class LiveSettings:
    config: Config
    chats: Chats
    bots: Bots
    caps: Caps
    models: Models
    inbox: Inbox
    alerts: Alerts

    def __post_init__(self) -> None:
        self._env_at_start = read_env(self.config.folder)
        self._watched = self._files_of(self.config.settings)
        self._lock = asyncio.Lock()
        self._problem = ""
        self._waiting: list[str] = []

    async def watch(self) -> None:
        """Takes up each edit. It looks from a thread, so that an idle bot's loop can sleep."""
        editing.remove_drafts(self._watched)
        await self._adopt_old_chattiness()
        loop = asyncio.get_running_loop()
        edited = asyncio.Event()
        stopped = threading.Event()

        def look() -> None:
            taken = before = None
            while not stopped.wait(WATCH_INTERVAL):
                stamps = self._stamps()
                if taken != stamps == before:  # They stand still: an editor may save in parts.
                    taken = stamps
                    with suppress(RuntimeError):  # The loop has just closed.
                        loop.call_soon_threadsafe(edited.set)
                before = stamps

        threading.Thread(target=look, name="settings", daemon=True).start()
        try:
            while await edited.wait():
                edited.clear()
                await self._take_up_edit()
        finally:
            stopped.set()

    async def change(self, edits: Edits) -> None:
        """Checks the files with these edits, writes them and puts them in force.

        Raises `OwnerError`, and has then changed nothing.
        """
        async with self._lock:
            while True:
                stamps = self._stamps()
                draft = await asyncio.to_thread(self._draft, edits)
                if stamps.items() <= self._stamps().items():  # Else someone else has written.
                    return self._put_in_force(draft)

    def change_at_once(self, edits: Edits) -> bool:
        """For a command in a group: whether it worked. Only the owners are told why not."""
        try:
            self._put_in_force(self._draft(edits))
        except OwnerError as error:
            self._tell("set-failed", problem=self.config.secrets.redact(str(error)))
            return False
        return True

    def _draft(self, edits: Edits) -> Draft:
        """It may be slow: a new model may have to load its provider's library."""
        running = self.config
        unwritten = editing.texts_with(running, edits) if edits else {}
        secrets = read_secrets(running.folder)
        running.secrets.known.update(secrets.known)
        secrets.known = running.secrets.known  # A replaced key stays a secret.
        wanted = parse(read_table(unwritten.get(running.path) or read_text(running.path)))
        Config(running.path, wanted, secrets).check_tokens()
        settings, waiting = without_restart(wanted, running.settings)
        waiting += waiting_variables(settings, self._env_at_start, read_env(running.folder))
        config = Config(running.path, settings, secrets)
        self._watched = self._files_of(settings)
        Web(settings.web, secrets)  # It raises for a search engine that cannot work.
        roster = self.models.roster  # It has connections, and has learnt what its servers take.
        if _roster_basis(config) != _roster_basis(running):
            roster = build_roster(settings, secrets)
            load_libraries(roster)
        return Draft(config, config.personas(unwritten), roster, waiting, unwritten)

    def _put_in_force(self, draft: Draft) -> None:
        for path, text in draft.unwritten.items():
            editing.write(path, text)
        settings = draft.config.settings
        running = self.config.settings, self.bots.personas, self.models.roster
        if (settings, draft.personas, draft.roster) != running:
            if settings.log != self.config.settings.log:
                logs.set_level(settings.log.level)
            self.chats.reconfigure(settings)
            self.bots.reconfigure(settings, draft.personas)
            self.caps.settings = settings
            if draft.roster is not self.models.roster:
                self.models.reconfigure(draft.roster)
            self.config.become(draft.config)
            log.info("the changed settings are in force")
            self.wake_the_waiting()
        if draft.waiting not in ([], self._waiting):
            self._tell("alert-restart", keys=", ".join(draft.waiting))
        self._waiting = draft.waiting

    def wake_the_waiting(self) -> None:
        """Has every conversation in which an answer is owed try now."""
        for conversation in self.inbox.waiting_conversations():
            if conversation.bot in self.bots:
                self.inbox.wake(conversation)

    def _tell(self, key: str, **blanks: object) -> None:
        """Alerts the owners, once for each edit of the files."""
        self.alerts.tell(f"{key} {max(self._stamps().values())}", key, **blanks)

    async def _adopt_old_chattiness(self) -> None:
        """Moves into the file the values that `/set` of version 0.1 kept in the archive."""
        db = self.models.db
        edits: Edits = {
            ("chats", self.chats[chat].id if chat in self.chats else chat, "chattiness"): value
            for chat, value in chats.old_chattiness(db).items()
        }
        try:
            if edits:
                await self.change(edits)
                chats.forget_old_chattiness(db)
        except OwnerError as error:  # The next start tries again.
            self._tell("alert-chattiness", problem=error)

    async def _take_up_edit(self) -> None:
        problem = ""
        try:
            await self.change({})
        except OwnerError as error:
            if (problem := str(error)) != self._problem:
                await self._tell_of(error)
        if self._problem and not problem:
            self._tell("alert-mended")
        self._problem = problem

    async def _tell_of(self, error: Exception) -> None:
        config = self.config
        file, line = config.path.name, None
        with suppress(OwnerError):
            line = await asyncio.to_thread(line_of, str(error), read_text(config.path))
            if "in .env" in str(error) and (skipped := _unreadable_lines(env_text(config.folder))):
                file, line = ".env", skipped[0]
        self._tell(
            "alert-broken line" if line else "alert-broken",
            file=file,
            line=line,
            problem=lambda language: config.secrets.redact(in_language(error, language)),
        )

    def _files_of(self, settings: Settings) -> list[Path]:
        names = filter(None, [".env", *settings.persona_files])
        return [self.config.path, *map(self.config.persona_path, names)]

    def _stamps(self) -> dict[Path, int]:
        """When each file last changed, or 0 if it is missing."""
        stamps = dict.fromkeys(self._watched, 0)
        for path in stamps:
            with suppress(OSError, ValueError):
                stamps[path] = path.stat().st_ctime_ns
        return stamps


def _unreadable_lines(env: str) -> list[int]:
    """The lines of `.env` that are skipped. The parser counts from the blank lines before each."""
    skipped = (binding.original for binding in parse_stream(io.StringIO(env)) if binding.error)
    return [line + len(text) - len(text.lstrip("\n")) for text, line in skipped]


def _roster_basis(config: Config) -> object:
    """All that a roster is built from."""
    return config.settings.all_models, config.settings.media.mode, config.secrets.variables
