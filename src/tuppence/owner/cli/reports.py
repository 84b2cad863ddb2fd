"""The owner's reports. They need no token or key, and work beside a running bot."""

import re
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.core.chat import Place
from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable, printable_json
from tuppence.owner.cli.common import (
    DEFAULT_CONFIG,
    Archive,
    AsJson,
    ConfigPath,
    OneChat,
    load_config,
    opened,
)
from tuppence.services.reports.money import money

if TYPE_CHECKING:
    from tuppence.services.reports.status import Figures

SHOWN = 10  # of the chats' caps, and of the contexts. JSON has them all.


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
        print("≈ is an estimate: the provider reports no cache figures.")
    print("\nSpent against the caps")
    # The deployment's own two come before those of the chats.
    for cap in sorted(limits, key=lambda cap: (bool(cap.chat), -cap.spent))[: 2 + SHOWN]:
        print(f"  {money(cap.spent)} of {cap.setting}")
    print("\nLargest contexts" if contexts else "\nNo conversation is open.")
    for bot, chat, topic, epoch, tokens in contexts[:SHOWN]:
        print(f"  {tokens:,} tokens in chat {chat} (topic {topic}, bot {bot}, epoch {epoch})")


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
    message: Annotated[
        str | None, typer.Argument(help="A message's id or t.me link. Unset: the latest few.")
    ] = None,
    chat: OneChat = None,
    limit: Annotated[
        int, typer.Option(min=1, max=1000, help="How many of each chat's latest.")
    ] = 5,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Explain why the bots spoke or kept quiet. It also says why the cache missed."""
    with opened(config) as archive:
        chat, asked = _locate(archive, message, chat) if message else (chat, None)
        for each in archive.chats(chat):
            _explain_chat(archive, each, asked, limit)


def _explain_chat(archive: Archive, chat: int, asked: int | None, limit: int) -> None:
    """Explains one message, or else the chat's latest, and then the cache misses."""
    from tuppence.archive import messages
    from tuppence.archive.figures import calls, reports
    from tuppence.archive.figures.scope import Scope
    from tuppence.context.lines import moment
    from tuppence.owner.panel.wording import words_of
    from tuppence.services.reports.why import explain, turns_of

    db = archive.db
    if asked is None:
        ids = reports.latest(db, chat, limit)
        made = calls.misses(db, Scope(chat), limit)[::-1]
    else:
        ids = [asked]
        made = [call for turn in turns_of(db, chat, asked) for call in calls.of_turn(db, turn)]
    if not ids:
        print(f"Nothing has been heard in chat {chat}.")
    said = messages.get(db, chat, ids)
    for id in ids:
        print(archive.line(said[id], 80) if id in said else f"{chat}/{id}")
        chatty = bool(archive.served.listeners(Place(chat)))
        for line in explain(db, chat, id, "en", chatty=chatty).splitlines():
            print(f"  {printable(line)}")
    for call in made:
        if call.miss:
            extra = f" The miss added {money(call.extra)} of that." if call.extra else ""
            print(
                moment(call.at, archive.zone(chat)),
                " Cache miss:",
                words_of("en")[f"miss-{call.miss}"],
                f"{call.prompt - (call.cached or 0):,} tokens were read afresh,",
                f"and the call cost {money(call.dollars)}.{extra}",
            )


def _locate(archive: Archive, message: str, chat: int | None) -> tuple[int, int]:
    """The chat and the id of the message that an id or a link names."""
    from tuppence.archive import links

    if found := links.message_at(archive.db, message):
        return found.chat, found.id
    if not re.fullmatch(r"\d{1,9}", message):
        raise OwnerError("No stored message is there. Name one by its id, or by its link.")
    if chat is None and len(archive.served) != 1:
        raise OwnerError("Say which chat that message is in with --chat.")
    return chat or next(iter(archive.served)), int(message)


def panel(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")
    ] = 8722,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Show where the money goes, on a private web page. It only reads."""
    from tuppence.owner.panel.server import serve

    serve(load_config(config), port)
