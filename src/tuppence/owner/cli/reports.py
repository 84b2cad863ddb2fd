"""The owner's reports. They need no token or key, and work beside a running bot."""

import json
import re
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.core.errors import OwnerError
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

MESSAGE = re.compile(
    r"(?:(?:https?://)?t\.me/(?:c/(?P<chat>\d{1,13})|[a-zA-Z]\w+)/(?:\d+/)?)?(?P<id>\d{1,9})(?:\?.*)?"
)
MISSES = {
    "expired": "the cache had expired since the request before",
    "provider": "the provider's doing; the request extended the one before, within the cache's lifetime",
}
SHOWN = 10  # of the chats' caps, and of the contexts. JSON has them all.


def status(as_json: AsJson = False, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Show what was spent, against the caps. It covers today and all time, and how well the cache works."""
    from tuppence.archive import reports
    from tuppence.services.caps import Caps
    from tuppence.services.reports.status import figures

    with opened(config) as archive:
        db, now, caps = (
            archive.db,
            time.time(),
            Caps(archive.db, archive.config.settings, archive.served),
        )
        today, ever = figures(db, since=caps.midnight(now)), figures(db)
        limits = list(
            dict.fromkeys(cap for chat in (None, *archive.served) for cap in caps.shared(chat, now))
        )
        contexts = reports.contexts(db, None)
    if as_json:
        lists = {
            "caps": [cap._asdict() for cap in limits],
            "contexts": [each._asdict() for each in contexts],
        }
        print(json.dumps(asdict(ever) | {"today": asdict(today)} | lists))
        return
    first = _column(today)
    print(f"{'':<18}{'Today':>16}{'All time':>16}")
    for label, value in _column(ever).items():
        print(f"{label:<18}{first.get(label, money(0)):>16}{value:>16}")
    if ever.hit_rate_estimated:
        print(
            "≈ The provider reports no cache figures: this is what requests shared. Nothing is priced by it."
        )
    print(
        "\nSpent against the caps" + (" (the chats that spent most)" if limits[2 + SHOWN :] else "")
    )
    for cap in sorted(limits, key=lambda cap: (bool(cap.chat), -cap.spent))[: 2 + SHOWN]:
        print(f"  {money(cap.spent)} of {cap.setting}")
    print("\nLargest contexts" if contexts else "\nNo conversation is open.")
    for bot, chat, topic, epoch, tokens in contexts[:SHOWN]:
        print(
            f"  {tokens:,} tokens in chat {chat}{f', topic {topic}' if topic else ''} (bot {bot}, epoch {epoch})"
        )


def _column(figures: "Figures") -> dict[str, str]:
    return {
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
    from tuppence.archive import charts, messages, reports
    from tuppence.context.lines import moment
    from tuppence.services.reports.why import explain, turns_of

    with opened(config) as archive:
        db, (chat, asked) = archive.db, _locate(archive, message, chat) if message else (chat, None)
        for each in archive.chats(chat):
            if asked is None:
                ids, calls = (
                    reports.latest(db, each, limit),
                    charts.misses(db, charts.Scope(each, 0), limit)[::-1],
                )
            else:
                ids, calls = (
                    [asked],
                    [
                        call
                        for turn in turns_of(db, each, asked)
                        for call in charts.calls_of(db, turn)
                    ],
                )
            if not ids:
                print(f"Nothing has been heard in chat {each}.")
            said, chatty = messages.get(db, each, ids), archive.served.is_chatty(each)
            for id in ids:
                heading = archive.line(said[id], 80) if id in said else f"{each}/{id}"
                print(heading, *explain(db, each, id, "en", chatty=chatty).splitlines(), sep="\n  ")
            for call in (call for call in calls if call["miss"]):
                when, cause = (
                    moment(call["at"], archive.zone(each)),
                    MISSES.get(call["miss"], call["miss"]),
                )
                cost = f"{call['fresh'] + call['written']:,} tokens were read afresh, and the call cost"
                print(f"{when}  Cache miss: {cause}. {cost} {money(call['dollars'])}.")


def _locate(archive: Archive, message: str, chat: int | None) -> tuple[int, int]:
    if not (found := MESSAGE.fullmatch(message)):
        raise OwnerError(
            "Name the message by its id, or by its link, such as https://t.me/c/1234567890/42."
        )
    chat = -(10**12) - int(found["chat"]) if found["chat"] else chat
    if chat is None and len(archive.served) != 1:
        raise OwnerError("Say which chat that message is in with --chat.")
    return chat or next(iter(archive.served)), int(found["id"])


def panel(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")
    ] = 8722,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Show where the money goes, on a private web page. It only reads."""
    from tuppence.owner.panel.server import serve

    serve(load_config(config), port)
