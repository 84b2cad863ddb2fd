"""`tuppence doctor`. It never polls and takes no lock, so it works beside a running bot."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tuppence.archive.ledger import CallPurpose
from tuppence.archive.opening import for_a_command
from tuppence.bot.accounts import connected
from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import BotSettings
from tuppence.core import extras
from tuppence.core.chat import Place
from tuppence.core.messenger import Delivered, Refused, Text
from tuppence.models.roster import build_roster
from tuppence.models.types import Roster
from tuppence.owner.setup.findings import Findings
from tuppence.owner.setup.health import check_clock, check_health, check_mcp
from tuppence.owner.setup.probes import probe_models
from tuppence.services.alerts import NoAlerts
from tuppence.services.budget import Budget
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.telegram.client import Telegram

LEAST_FREE_MB = 300
CHATS_AT_ONCE = 8
WEBHOOK_FAULT = "a webhook takes its messages; stop its program and call Telegram's deleteWebhook."
PRIVACY_FAULT = (
    "privacy mode hides most messages from it; make it an admin there, "
    "or send /setprivacy to @BotFather, choose Disable, then remove it and add it again."
)


async def examine(config: Config) -> bool:
    """Runs every check and prints each finding as it comes. True if none is a failure."""
    settings = config.settings
    found = Findings(config.secrets)
    began = time.time()
    config.personas({})  # A missing one ends it, as any fault of the settings does.
    with closing(for_a_command(config.data)) as db:
        check_health(config, db, found)
        served = Chats(db, settings)
        _check_files(config, found)
        for bot in settings.bots:
            with found.about(f"{bot.name} on Telegram"):
                await _check_bot(config, bot, served, found)
        mcp_tools = await check_mcp(config, found)
        with found.about("models"):
            roster = build_roster(settings, config.secrets)
            _check_video_extra(config, roster, found)
            caps = Caps(db, settings, served)
            budget = Budget(db, served, caps, time.time)
            models = Models(roster, db, served, caps, budget, NoAlerts(), time.time)
            await probe_models(config, models, found, mcp_tools)
        with found.about("workspace"):
            found.ok("workspace", await _try_workspace(config))
        cost = money(figures(db, since=began).by_purpose.get(CallPurpose.DOCTOR, 0))
    print(f"\n{found.failures or 'Nothing'} to mend. The checks cost {cost}.")
    return not found.failures


def _check_files(config: Config, found: Findings) -> None:
    free = shutil.disk_usage(config.data).free >> 20
    fault = f"only {free} MB free; make room in {config.data}."
    found.check(free >= LEAST_FREE_MB, "disk", f"{free:,} MB free", fault)

    env = config.folder / ".env"
    if env.exists() and env.stat().st_mode & 0o077:
        found.warn(".env", f"other users may read it; run `chmod 600 {env}`.")

    settings = config.settings
    fault = "`telegram.chats` is empty; say /addgroup to the bot in private."
    found.check(settings.telegram.chats, config.path.name, "valid", fault)
    written = {chat["id"] for chat in config.document().get("chats", [])}
    for chat in written - {chat.id for chat in settings.chats}:
        found.warn(f"[[chats]] {chat}", "it is not served; mend the id, or delete the entry.")


def _check_video_extra(config: Config, roster: Roster, found: Findings) -> None:
    """Only warns, since the bot works without it."""
    perceives = roster.vision or roster.transcriber or any(m.sees for m in roster.chat_models)
    if perceives and config.settings.media.mode != "off" and not extras.is_installed("video"):
        needed: list[extras.Extra] = ["video", "mcp"] if config.settings.mcp else ["video"]
        fault = (
            "without the `video` extra the bot sees only the thumbnail of a video, and hears no "
            f"video message; run `{extras.command_to_add(*needed)}`."
        )
        found.warn("videos", fault)


async def _check_bot(config: Config, bot: BotSettings, served: Chats, found: Findings) -> None:
    settings = config.settings
    token = config.token(bot)
    async with connected(token, settings.telegram, config.secrets.hint(bot.token_env)) as account:
        handle = f"@{account.me.username}"
        found.ok(handle, "Telegram accepts the token")
        check_clock(account, found)
        found.check(not await account.webhook(), handle, "no webhook", WEBHOOK_FAULT)
        chats = (chat for chat in served if bot in served.bots(chat))
        await asyncio.gather(*(_check_chats(account, chats, found) for _ in range(CHATS_AT_ONCE)))
        if bot == settings.bots[0]:
            await _check_alerts(config, account, found)


async def _check_chats(account: Telegram, chats: Iterator[int], found: Findings) -> None:
    """Checks that the bot may read and post in each chat. Several workers share `chats`."""
    for chat in chats:
        subject = f"@{account.me.username} in {chat}"
        can_post = await account.can_post(chat)
        if can_post is None:
            fault = "Telegram would not say; if it is now a supergroup, run the bot to follow it."
            found.warn(subject, fault)
        elif not can_post:
            fault = "it cannot post; add or unmute it there, or mend the id in `telegram.chats`."
            found.fail(subject, fault)
        else:
            fine = "it may post, and privacy mode is not in the way"
            found.check(await account.hears_all(chat), subject, fine, PRIVACY_FAULT)


async def _check_alerts(config: Config, account: Telegram, found: Findings) -> None:
    """Sends each owner a test alert."""
    settings = config.settings
    if not settings.telegram.owners:
        fault = "they reach only the log; put your user id in `telegram.owners`."
        found.warn("alerts", fault)
    alert = Text(phrase(settings.defaults.language, "alert-test"))
    for owner in settings.telegram.owners:
        outcome = await account.post(Place(owner), alert, None)
        fix = "try again"
        if isinstance(outcome, Refused):
            fix = f"they must open https://t.me/{account.me.username} and press Start"
        fault = f"one did not reach owner {owner}; {fix}."
        found.check(isinstance(outcome, Delivered), "alerts", f"one reached owner {owner}", fault)


async def _try_workspace(config: Config) -> str:
    """Starts the sandbox, and says what it offers. Raises `OwnerError` if it does not run."""
    if not config.settings.workspace.enabled:
        return "off"
    from tuppence.workspace import Workspaces

    # A running bot has its proxy in the usual folder.
    with tempfile.TemporaryDirectory(dir=config.data) as root:
        workspaces = await Workspaces.open(config.settings.workspace, Path(root))
        await workspaces.close()
    found = ", ".join(workspaces.programs + workspaces.modules)
    return f"the sandbox runs, with {found or 'a shell alone'}"
