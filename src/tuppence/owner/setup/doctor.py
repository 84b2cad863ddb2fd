"""`tuppence doctor`. It never polls and takes no lock, so it works beside a running bot."""

import asyncio
import shutil
import time
from collections.abc import Iterator
from contextlib import closing

from tuppence.archive import upkeep
from tuppence.archive.connection import DamagedArchive
from tuppence.archive.database import FILE_NAME, Database
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.opening import for_a_command
from tuppence.archive.searching import search_index, vectors
from tuppence.bot.accounts import connected
from tuppence.bot.health.clock import CheckedClock, offset_in_words
from tuppence.bot.health.troubles import OVER_AFTER, Marker, Trouble
from tuppence.bot.jobs.embeddings import searched_chats
from tuppence.bot.tools.mcp import McpServers
from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import BotSettings
from tuppence.core.chat import HOUR, MINUTE, Place
from tuppence.core.messenger import Delivered, Text
from tuppence.models.roster import build_roster
from tuppence.models.types import ToolSpec
from tuppence.owner.setup.checkup import Checkup
from tuppence.owner.setup.probes import probe_models
from tuppence.owner.setup.workspace import trial_sandbox
from tuppence.owner.words import say, words
from tuppence.services.budget import Budget
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.telegram.client import Telegram

LEAST_FREE_MB = 300
CHATS_AT_ONCE = 8
# What only a running bot can see. Polling here would take its messages.
MET_WHILE_RUNNING = (Trouble.RIVAL, Trouble.DEAF, Trouble.JOB, Trouble.CLOCK)
STILL_THERE = 5 * MINUTE  # A trouble that was met longer ago is only a warning.


async def examine(config: Config) -> bool:
    """Runs every check and prints each finding as it comes. True if none is a failure."""
    settings = config.settings
    found = Checkup(config.secrets)
    began = time.time()
    config.personas({})  # A missing one ends it, as any fault of the settings does.
    with closing(for_a_command(config.data)) as db:
        served = Chats(db, settings)
        _check_archive(config, db, served, found)
        _check_files(config, found)
        for bot in settings.bots:
            with found.about(f"{bot.name} on Telegram"):
                await _check_bot(config, bot, served, found)
        mcp_tools = await _check_mcp(config, found) if settings.mcp else []
        with found.about("models"):
            roster = build_roster(settings, config.secrets)
            caps = Caps(db, settings, served)
            budget = Budget(db, served, caps, time.time)
            models = Models(roster, db, served, caps, budget, None, time.time)
            await probe_models(config, models, found, mcp_tools)
        if settings.workspace.enabled:
            with found.about("workspace"):
                async with trial_sandbox(config) as sandbox:
                    found.note(
                        "ok-workspace",
                        programs=", ".join(["a shell", *sandbox.programs, *sandbox.modules]),
                    )
        else:
            found.note("ok-no workspace")
        cost = money(figures(db, since=began).by_purpose.get(CallPurpose.DOCTOR, 0))
    say("doctor-done", failures=found.failures or "Nothing", cost=cost)
    return not found.failures


def _check_archive(config: Config, db: Database, served: Chats, found: Checkup) -> None:
    """Raises `ArchiveError` if it is unusable, since the other checks need it."""
    if damage := upkeep.damage_in(config.data / FILE_NAME):
        raise DamagedArchive(damage)
    db.try_writing()
    found.note("ok-archive")
    if not search_index.check(db):
        found.note("warn-index")
    if model := config.settings.models.embedding:
        unfinished = vectors.unfinished(db, model.model, searched_chats(served))
        if waiting := vectors.backlog(db, model.model, unfinished, time.time() - HOUR):
            found.note("warn-embedding", count=len(waiting))


def _check_files(config: Config, found: Checkup) -> None:
    settings = config.settings
    for trouble in MET_WHILE_RUNNING:
        if (ago := abs(time.time() - Marker(config.data, trouble).seen)) < OVER_AFTER:
            key = "FAIL-met" if ago < STILL_THERE else "warn-met"
            found.note(key, minutes=ago / MINUTE, trouble=words(f"met-{trouble}"))
    free = shutil.disk_usage(config.data).free >> 20
    found.check(free >= LEAST_FREE_MB, "disk", free=free, folder=config.data)
    env = config.folder / ".env"
    if env.exists() and env.stat().st_mode & 0o077:
        found.note("warn-env", file=env)
    found.check(settings.telegram.chats, "chats", file=config.path.name)
    for chat in config.document().get("chats", []):
        if chat["id"] not in settings.telegram.chats + settings.telegram.owners:
            found.note("warn-unserved", chat=chat["id"])
    if not settings.telegram.owners:
        found.note("warn-no owner")


async def _check_bot(config: Config, bot: BotSettings, served: Chats, found: Checkup) -> None:
    settings = config.settings
    hint = config.secrets.hint(bot.token_env)
    async with connected(config.token(bot), settings.telegram, hint) as account:
        name = account.me.username
        found.check(not await account.webhook(), "token", bot=name)
        if account.last_response():
            error = CheckedClock(time.time, account.last_response).error
            found.check(not error, "clock", offset=offset_in_words(error))
        else:
            found.note("warn-clock")
        chats = (chat for chat in served if bot in served.bots(chat))
        await asyncio.gather(*(_check_chats(account, chats, found) for _ in range(CHATS_AT_ONCE)))
        if bot == settings.bots[0]:
            alert = Text(phrase(settings.defaults.language, "alert-test"))
            for owner in settings.telegram.owners:
                outcome = await account.post(Place(owner), alert, None)
                found.check(isinstance(outcome, Delivered), "alert", owner=owner, bot=name)


async def _check_chats(account: Telegram, chats: Iterator[int], found: Checkup) -> None:
    """Checks that the bot may read and post in each chat. Several workers share `chats`."""
    for chat in chats:
        match await account.can_post(chat):
            case None:
                key = "warn-chat"
            case False:
                key = "FAIL-muted"
            case True:
                key = "ok-chat" if await account.hears_all(chat) else "FAIL-deaf"
        found.note(key, bot=account.me.username, chat=chat)


async def _check_mcp(config: Config, found: Checkup) -> list[ToolSpec]:
    """Starts each server. Returns the tools that a model would be offered."""
    tools = []
    with found.about("MCP"):
        servers = McpServers(config.settings.mcp, config.secrets)
        try:
            for problem in await servers.problems():
                found.note("FAIL-mcp", problem=problem)
            if tools := [tool.spec for tool in servers.tools()]:
                found.note("ok-mcp", tools=", ".join(tool.name for tool in tools))
        finally:
            await servers.close()
    return tools
