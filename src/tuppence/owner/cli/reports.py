"""The owner's reports. They need no token or key, and work beside a running bot."""

import re
import time
from dataclasses import asdict
from textwrap import indent
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from tuppence.core.chat import Place
from tuppence.core.terminal import printable, printable_json, printable_lines
from tuppence.owner.cli.common import (
    DEFAULT_CONFIG,
    AnId,
    Archive,
    AsJson,
    ConfigPath,
    OneChat,
    load_config,
    opened,
)
from tuppence.owner.words import refusal, say
from tuppence.services.reports.money import money

if TYPE_CHECKING:
    from tuppence.services.reports.status import Figures

SHOWN = 10  # of the chats' caps, and of the contexts. JSON has them all.
LONGEST_LINE = 140  # characters, of a message that `why` quotes


def status(as_json: AsJson = False, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Show what was spent, against the caps.

    It covers today and all time, and how well the cache works.
    """
    from tuppence.archive.figures import reports
    from tuppence.services.caps import Caps
    from tuppence.services.reports.status import figures

    with opened(config) as archive:
        now = time.time()
        caps = Caps(archive.db, archive.config.settings, archive.served)
        today = figures(archive.db, since=caps.midnight(now))
        ever = figures(archive.db)
        repeated = (cap for chat in (None, *archive.served) for cap in caps.shared(chat, now))
        limits = list(dict.fromkeys(repeated))
        contexts = reports.contexts(archive.db, None)
    if as_json:
        record = {
            **asdict(ever),
            "today": asdict(today),
            "caps": [cap._asdict() for cap in limits],
            "contexts": [each._asdict() for each in contexts],
        }
        print(printable_json(record))
        return
    todays_column = _column(today, "Today")
    for label, value in _column(ever, "All time").items():
        print(f"{label:<18}{todays_column.get(label, '$0'):>16}{value:>16}")
    if ever.hit_rate_estimated:
        say("status-estimate")
    say("status-caps")
    # The deployment's own two come before those of the chats.
    for cap in sorted(limits, key=lambda cap: (bool(cap.chat), -cap.spent))[: 2 + SHOWN]:
        print(f"  {money(cap.spent)} of {cap.setting}")
    say("status-contexts" if contexts else "status-no contexts")
    for context in contexts[:SHOWN]:
        say("status-context", **context._asdict())


def _column(figures: "Figures", title: str) -> dict[str, str]:
    return {
        "": title,
        "Spent": money(figures.dollars),
        **{f"  {purpose}": money(dollars) for purpose, dollars in figures.by_purpose.items()},
        "Replies": f"{figures.replies:,}",
        "Per reply": money(figures.dollars_per_reply),
        "Cache hit rate": figures.hits,
        "Calls per turn": f"{figures.calls_per_turn:.2f}" if figures.calls_per_turn else "-",
        "Calls (failed)": f"{figures.calls:,} ({figures.failures:,})",
        "Decider (failed)": f"{figures.decider_calls:,} ({figures.decider_failures:,})",
        "Tokens read": f"{figures.prompt_tokens:,}",
        "Tokens written": f"{figures.output_tokens:,}",
    }


def why(
    message: Annotated[str | None, typer.Argument()] = None,
    chat: OneChat = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 5,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Explain why the bots spoke or kept quiet. It also says why the cache missed.

    :param message: A message's id or t.me link. Unset: the latest few.
    :param limit: How many of each chat's latest.
    """
    from tuppence.archive.talk import links

    with opened(config) as archive:
        if not message:
            for each in archive.chats(chat):
                _explain(archive, each, None, limit)
        elif found := links.message_at(archive.db, message):
            _explain(archive, archive.listed(found.chat), found.id, limit)
        elif not re.fullmatch(r"\d{1,9}", message):
            raise refusal("why-no message")
        elif chat or len(archive.served) == 1:
            _explain(archive, archive.chats(chat)[0], int(message), limit)
        else:
            raise refusal("why-which chat")


def _explain(archive: Archive, chat: int, asked: int | None, limit: int) -> None:
    """Explains one message, or else the chat's latest, and then the cache misses."""
    from tuppence.archive.figures import calls
    from tuppence.archive.figures.scope import Scope
    from tuppence.archive.searching.search import Query, search
    from tuppence.archive.talk import messages
    from tuppence.context.lines import moment
    from tuppence.owner.panel.wording import words_of
    from tuppence.services.reports.why import explain, turns_of

    db = archive.db
    if asked is None:
        ids = [each.id for each in search(db, Query(chat), limit).messages]
        made = calls.misses(db, Scope(chat), limit)[::-1]
    else:
        ids = [asked]
        made = [call for turn in turns_of(db, chat, asked) for call in calls.of_turn(db, turn)]
    if not ids:
        say("why-unheard", chat=chat)
    said = messages.get(db, chat, ids)
    chatty = bool(archive.served.listeners(Place(chat)))
    for id in ids:
        print(archive.line(said[id])[:LONGEST_LINE] if id in said else f"{chat}/{id}")
        print(indent(printable_lines(explain(db, chat, id, "en", chatty=chatty)), "  "))
    for call in made:
        if call.miss:
            say(
                "why-miss extra" if call.extra else "why-miss",
                when=moment(call.at, archive.served.zone(chat)),
                cause=words_of("en")[f"miss-{call.miss}"],
                tokens=call.prompt - (call.cached or 0),
                cost=money(call.dollars),
                extra=money(call.extra),
            )


def reminders(
    chat: OneChat = None,
    cancel: AnId = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """List everyone's reminders, or cancel one.

    :param cancel: Cancel the reminder with this number.
    """
    from tuppence.archive.figures.reports import name_of
    from tuppence.archive.work.reminders import of, remove
    from tuppence.bot.reminders.wording import schedule

    with opened(config) as archive:
        usual = ZoneInfo(archive.config.settings.defaults.timezone)
        found = of(archive.db, chat and archive.served.current_id(chat))
        found = [reminder for reminder in found if cancel in (None, reminder.id)]
        if cancel and not found:
            raise refusal("reminders-no such", number=cancel)
        for reminder in found:
            name = name_of(archive.db, reminder.chat, reminder.member)
            is_served = reminder.chat in archive.served
            when = schedule(reminder, archive.served.zone(reminder.chat) if is_served else usual)
            print(printable(f"{reminder.id}  {when}  {reminder.chat}  {name}: {reminder.text}"))
        if cancel:
            remove(archive.db, found[0])
            print("Cancelled.")
        elif not found:
            print("There are no reminders.")


def panel(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8722,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Show where the money goes, on a private web page. It only reads.

    :param port: On 127.0.0.1; 0 takes any free one.
    """
    from tuppence.owner.panel.server import serve

    serve(load_config(config), port)
