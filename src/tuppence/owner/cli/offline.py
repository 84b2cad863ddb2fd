"""The commands that need no Telegram token or configuration, and store nothing."""

import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from tuppence.core.chat import ORDINARY_MESSAGES_A_DAY
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.core.terminal import printable_json
from tuppence.owner.cli.common import DEFAULT_CONFIG, AsJson, ConfigPath, rates_in

if TYPE_CHECKING:
    from tuppence.config.files import Config


def _config(path: Path) -> "Config":
    """The configuration, or the defaults if none was named and the usual file is missing."""
    from tuppence.config import logs
    from tuppence.config.files import load
    from tuppence.owner.offline.rehearsal import unconfigured

    config = unconfigured(path) if path == DEFAULT_CONFIG and not path.exists() else load(path)
    logs.configure("warning", config.secrets)
    return config


def demo(
    stand_in: Annotated[bool, typer.Option("--stand-in")] = False,
    yes: Annotated[bool, typer.Option("--yes")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Watch a made-up group chat in the terminal. Join in, and see what each message costs.

    :param stand_in: Call no real model, even if there is a key.
    :param yes: Use a key from the environment without asking.
    """
    from tuppence.owner.offline.demo import play

    play(_config(config), stand_in=stand_in, may_spend=yes)


def audition(
    model: Annotated[list[str] | None, typer.Option(metavar="PROVIDER:NAME")] = None,
    price: Annotated[str | None, typer.Option(metavar="input=N,output=N")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="NAME")] = None,
    extra: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", exists=True, dir_okay=False)
    ] = None,
    failures: Annotated[bool, typer.Option("--failures")] = False,
    yes: Annotated[bool, typer.Option("--yes")] = False,
    as_json: AsJson = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Find out whether a model is good enough.

    It plays made-up situations through the real bot with your persona, and scores them by skill.
    It states the most that this can cost, and asks first. It posts nothing and reads no real chat.

    :param model: Try this model, not yours. It may be repeated.
    :param price: The price of each --model, if not known.
    :param only: Play only this skill, situation or file, such as zh.
    :param extra: A file of your own situations to add.
    :param failures: Show each failed exchange.
    :param yes: Do not ask before spending.
    """
    from tuppence.owner.offline.audition.command import ask_permission, play_and_print, trials_for
    from tuppence.owner.offline.audition.situation import chosen

    loaded = _config(config)
    log.setLevel(logging.ERROR)  # The report names each failed call.
    trials = trials_for(loaded, chosen(extra or (), only or ()), model or (), rates_in(price))
    if not ask_permission(trials, is_given=yes):
        raise typer.Abort
    if not play_and_print(trials, as_json=as_json, with_failures=failures):
        raise typer.Exit(1)


def forecast(
    file: Annotated[Path | None, typer.Argument(exists=True)] = None,
    messages_a_day: Annotated[
        int | None,
        typer.Option(
            min=1, max=20_000, help=f"The made-up group's size. Unset: {ORDINARY_MESSAGES_A_DAY}."
        ),
    ] = None,
    chat: str | None = None,
    wake_share: Annotated[float, typer.Option(min=0, max=1)] = 0.03,
    join_share: Annotated[float, typer.Option(min=0, max=1)] = 0.12,
    answer_tokens: Annotated[int, typer.Option(min=1, max=3000)] = 60,
    summary_tokens: Annotated[int, typer.Option(min=1, max=1200)] = 300,
    as_json: AsJson = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Print what a chat would cost.

    It replays the chat's past with a bot in it, and makes no call.

    :param file: A JSON export from Telegram Desktop, or a trace (.jsonl). Unset: a made-up group.
    :param chat: Which chat of a whole account's export, by name or id.
    :param wake_share: The share of messages that address the bot.
    :param join_share: How often the decider says yes.
    :param answer_tokens: An answer's length.
    :param summary_tokens: A digest's length.
    """
    from tuppence.owner.offline.forecast.comparison import forecasts
    from tuppence.owner.offline.forecast.ordinary import ordinary_past
    from tuppence.owner.offline.forecast.past import read_past
    from tuppence.owner.offline.forecast.replay import Assumptions
    from tuppence.owner.offline.forecast.report import report
    from tuppence.owner.offline.screen import plain_console

    if math.isnan(wake_share + join_share):
        raise OwnerError("A share must be a number from 0 to 1.")
    if file and messages_a_day:
        raise OwnerError("--messages-a-day is for the made-up group; leave it or the file out.")
    if chat and not file:
        raise OwnerError("--chat chooses a chat of an export; name the export's file too.")
    loaded = _config(config)
    assumed = Assumptions(wake_share, join_share, answer_tokens, summary_tokens)
    zone = ZoneInfo(loaded.settings.defaults.timezone)
    if file:
        past = read_past(file, chat, zone, loaded.settings.telegram.chats)
    else:
        past = ordinary_past(messages_a_day or ORDINARY_MESSAGES_A_DAY)
    if as_json:
        [found] = forecasts(loaded, past, assumed, compare=False)
        extent = {"messages": len(past.messages), "messages_in_file": past.total, "days": past.days}
        print(printable_json({**asdict(found), **extent, "assumptions": asdict(assumed)}))
        return
    console = plain_console()
    group = "the chat" if file else "a made-up group"
    console.print(f"Replaying {group} for each model…", style="dim")
    for part in report(forecasts(loaded, past, assumed, compare=True), past, assumed):
        console.print(part)
