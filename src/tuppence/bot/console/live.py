"""Keeps the running bot in step with `tuppence.toml`, `.env` and the personas.

Nothing is stopped or rebuilt. The services take the new values between two steps of the event loop,
so a call, task or post that is under way simply ends with what it began with.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tuppence.archive.database import StorageError
from tuppence.bot.console.problems import told_as
from tuppence.bot.tokens import token_of
from tuppence.config import editing, logs
from tuppence.config.files import Config, load, read_env, read_text
from tuppence.config.locating import line_of, unreadable_line
from tuppence.config.mistakes import in_language
from tuppence.config.restarts import waiting_variables, without_restart
from tuppence.config.settings import Language, Settings
from tuppence.core.errors import OwnerError
from tuppence.models.roster import build_roster, load_libraries
from tuppence.models.types import Roster
from tuppence.services.alerts import OwnerAlerts
from tuppence.services.bots import Bots
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox
from tuppence.services.models import Models

log = logging.getLogger(__name__)

WATCH_INTERVAL = 1.5  # seconds

Texts = Mapping[Path, str]
Stamps = dict[Path, tuple[int, ...]]


class Draft(NamedTuple):
    """A checked configuration that is not in force yet."""

    config: Config
    personas: Mapping[str | None, str]  # by file
    roster: Roster
    waiting: list[str]  # the changed keys and variables that need a restart
    unwritten: Texts


@dataclass
class LiveSettings:
    config: Config
    chats: Chats
    bots: Bots
    caps: Caps
    models: Models
    inbox: Inbox
    alerts: OwnerAlerts
    check_tools: Callable[[Config], object]  # raises `OwnerError` for tools that cannot work

    def __post_init__(self) -> None:
        self._env = self.config.folder / ".env"
        self._env_at_start = read_env(self._env)
        self._watched = {self.config.path, self._env}
        self._lock = asyncio.Lock()
        self._problem = ""
        self._waiting: list[str] = []

    async def watch(self) -> None:
        """Takes up each edit once the files have stood still, since an editor may save in parts."""
        taken = before = None
        while True:
            if taken is not None and taken == before:
                await self._wait_for_edit(taken)
            else:
                await asyncio.sleep(WATCH_INTERVAL)
            stamps = self._stamps()
            if stamps == before and stamps != taken:
                with suppress(StorageError):
                    await self._take_up_edit()
                    taken = stamps
            before = stamps

    async def _wait_for_edit(self, stamps: Stamps) -> None:
        """Looks from a thread of its own, so that an idle bot's event loop can sleep."""
        loop = asyncio.get_running_loop()
        edited = asyncio.Event()
        given_up = threading.Event()

        def look() -> None:
            while not given_up.wait(WATCH_INTERVAL):
                if self._stamps() != stamps:
                    with suppress(RuntimeError):  # The loop has just closed.
                        loop.call_soon_threadsafe(edited.set)
                    return

        threading.Thread(target=look, name="settings", daemon=True).start()
        try:
            await edited.wait()
        finally:
            given_up.set()

    async def preview(self, edit: Callable[[], Texts]) -> Draft:
        """What the files would give with the texts that `edit` makes. Raises `OwnerError`."""
        draft = await asyncio.to_thread(lambda: self._draft(edit()))
        self.check_tools(draft.config)
        return draft

    async def change(self, edit: Callable[[], Texts] = dict) -> None:
        """Checks the texts, writes them and puts them in force. Raises `OwnerError`."""
        async with self._lock:
            while True:
                stamps = self._stamps()
                draft = await self.preview(edit)
                if stamps.items() <= self._stamps().items():  # Else someone else has written.
                    break
            for path, text in draft.unwritten.items():
                with told_as("unwritable", path=path):
                    editing.write(path, text)
            self._put_in_force(draft)

    async def _take_up_edit(self) -> None:
        try:
            await self.change()
        except StorageError:
            raise
        except Exception as error:  # Whatever a file holds, the watching goes on.
            problem = self.config.secrets.redact(str(error))
            if problem != self._problem:
                file, line = await asyncio.to_thread(self._locate, problem)
                key = "alert-broken line" if line else "alert-broken"
                self._tell(key, file=file.name, line=line, problem=partial(self._worded, error))
            self._problem = problem
        else:
            if self._problem:
                self._tell("alert-mended")
            self._problem = ""

    def _worded(self, error: Exception, language: Language) -> str:
        return self.config.secrets.redact(in_language(error, language))

    def _locate(self, problem: str) -> tuple[Path, int | None]:
        """The file and the line that a problem is about, where that can be told."""
        with suppress(OwnerError):
            if "in .env" in problem and (line := unreadable_line(read_text(self._env))):
                return self._env, line
            return self.config.path, line_of(problem, read_text(self.config.path))
        return self.config.path, None

    def _draft(self, unwritten: Texts) -> Draft:
        """Runs in a thread: a new model may have to load its provider's library."""
        running = self.config
        wanted = load(running.path, unwritten.get(running.path))
        running.secrets.share_with(wanted.secrets)
        for bot in wanted.settings.bots:
            token_of(wanted, bot)
        settings, waiting = without_restart(wanted.settings, running.settings)
        waiting += waiting_variables(settings, self._env_at_start, read_env(self._env))
        config = Config(running.path, settings, wanted.secrets)
        files = filter(None, settings.persona_files)
        self._watched = {running.path, self._env, *map(config.persona_path, files)}
        personas = config.personas(unwritten)
        roster = self.models.roster  # It has connections, and has learnt what its servers take.
        same_keys = config.secrets.has_variables_of(running.secrets)
        if not same_keys or _models_in(settings) != _models_in(running.settings):
            roster = build_roster(settings, config.secrets)
            load_libraries(roster)
        return Draft(config, personas, roster, waiting, unwritten)

    def _put_in_force(self, draft: Draft) -> None:
        settings = draft.config.settings
        has_new_models = draft.roster is not self.models.roster
        if has_new_models or (settings, draft.personas) != (
            self.config.settings,
            self.bots.personas,
        ):
            if settings.log != self.config.settings.log:
                logs.set_level(settings.log.level)
            self.chats.reconfigure(settings)
            self.bots.reconfigure(settings, draft.personas)
            self.caps.reconfigure(settings)
            if has_new_models:
                self.models.reconfigure(draft.roster)
            self.config.become(draft.config)
            log.info("the changed settings are in force")
            self.wake_the_waiting()
        if draft.waiting and draft.waiting != self._waiting:
            self._tell("alert-restart", keys=", ".join(draft.waiting))
        self._waiting = draft.waiting

    def wake_the_waiting(self) -> None:
        """Has every conversation in which an answer is owed try now."""
        for conversation in self.inbox.waiting_conversations():
            if conversation.bot in self.bots:
                self.inbox.wake(conversation)

    def _tell(self, key: str, **blanks: object) -> None:
        """Alerts the owners, once for each edit of the files."""
        edited = max((stamp[0] for stamp in self._stamps().values() if stamp), default=0)
        self.alerts.tell(f"{key} {edited} {blanks.get('line')}", key, **blanks)

    def _stamps(self) -> Stamps:
        return {path: _stamp(path) for path in self._watched}


def _stamp(path: Path) -> tuple[int, ...]:
    """Something that changes whenever the file does."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return ()
    return found.st_ctime_ns, found.st_size, found.st_ino


def _models_in(settings: Settings) -> object:
    """All that a roster is built from, keys aside."""
    of_chats = {chat.id: chat.model for chat in settings.chats if chat.model}
    of_bots = {bot.name: bot.model for bot in settings.bots if bot.model}
    return settings.models, settings.media.mode, of_chats, of_bots
