"""Puts the console together."""

from tuppence.archive.database import Database
from tuppence.bot.console.changing import Changing
from tuppence.bot.console.console import Console
from tuppence.bot.console.editor import Editor
from tuppence.bot.console.keys import Keys
from tuppence.bot.console.live import LiveSettings
from tuppence.bot.console.menus import Menus
from tuppence.bot.console.remedies import Remedies
from tuppence.bot.console.trial import Trials
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.core.background import Background
from tuppence.core.chat import Clock
from tuppence.services.outbox import Outbox


def open_console(
    live: LiveSettings,
    db: Database,
    outbox: Outbox,
    catalog: ToolCatalog,
    reminders: ReminderScheduler,
    background: Background,
    clock: Clock,
) -> Console:
    """A console for the services whose settings `live` keeps."""
    keys = Keys(live.config, db, live.chats, live.bots, live.caps)
    menus = Menus(live.config, db, keys, clock)
    trials = Trials(db, keys, live.models, catalog, clock)
    editor = Editor(live.config, db, keys, live, reminders)
    changing = Changing(db, keys, editor, menus, trials, background)
    remedies = Remedies(live.caps, live.models, live, trials, background, clock)
    return Console(
        db, live.chats, live.bots, outbox, keys, menus, changing, remedies, background, clock
    )
