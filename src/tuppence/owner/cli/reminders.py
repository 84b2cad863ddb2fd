"""`tuppence reminders`."""

from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable
from tuppence.owner.cli.common import DEFAULT_CONFIG, ConfigPath, OneChat, an_id, opened


def reminders(
    chat: OneChat = None,
    cancel: Annotated[
        int | None, typer.Option(callback=an_id, help="Cancel the reminder with this number.")
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """List everyone's reminders, or cancel one."""
    from tuppence.archive.figures.reports import name_of
    from tuppence.archive.reminders import of, remove
    from tuppence.bot.reminders.wording import schedule

    with opened(config) as archive:
        usual = ZoneInfo(archive.config.settings.defaults.timezone)
        found = of(archive.db, chat and archive.served.current_id(chat))
        found = [reminder for reminder in found if cancel in (None, reminder.id)]
        if cancel and not found:
            raise OwnerError(f"There is no reminder {cancel}; `tuppence reminders` lists them.")
        for reminder in found:
            name = name_of(archive.db, reminder.chat, reminder.member)
            is_served = reminder.chat in archive.served
            when = schedule(reminder, archive.zone(reminder.chat) if is_served else usual)
            print(printable(f"{reminder.id}  {when}  {reminder.chat}  {name}: {reminder.text}"))
        if cancel:
            remove(archive.db, found[0])
            print("Cancelled.")
        elif not found:
            print("There are no reminders.")
