"""`tuppence doctor`. It never polls and takes no lock, so it works beside a running bot."""

import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path

from rich.console import Console
from rich.text import Text as Styled

from tuppence.archive.database import Database
from tuppence.archive.served import Served
from tuppence.budget.caps import Caps
from tuppence.budget.door import Door
from tuppence.chat import Place, is_private
from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import BotSettings
from tuppence.errors import OwnerError
from tuppence.messenger import Delivered, Refused, Text, Unavailable
from tuppence.setup.findings import Finding, check
from tuppence.setup.meeting import connected
from tuppence.setup.probes import Probes
from tuppence.telegram.client import Telegram

COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "bold red"}
LEAST_FREE_MB = 300


async def examine(config: Config) -> bool:
    """Prints each finding as it comes. True if none is a failure."""
    settings, console, failures = config.settings, Console(soft_wrap=True), 0
    for persona in [bot.persona for bot in settings.bots] + [chat.persona for chat in settings.chats]:
        config.persona(persona)  # Like any other fault in the configuration, a missing one ends it here.
    with closing(Database(config.data)) as db:
        served = Served(db, settings)
        probes = Probes(config, Door(db, time.time, Caps(db, settings, served), lambda once, key, /, **blanks: None))
        parts = {
            "files": _files(config),
            **{bot.name + " on Telegram": _telegram(config, bot, served) for bot in settings.bots},
            "models": probes.findings(),
            "workspace": _workspace(config),
        }
        for title, findings in parts.items():
            async for grade, subject, text in _to_the_end(title, findings):
                line = config.secrets.redact(f"{subject}: {text}")
                console.print(Styled.assemble((f"{grade:6}", COLOURS[grade]), line))
                failures += grade == "FAIL"
    print(f"\n{f'{failures} to mend' if failures else 'Nothing to mend'}. The checks cost ${probes.dollars:.4f}.")
    return not failures


async def _to_the_end(title: str, findings: AsyncIterator[Finding]) -> AsyncIterator[Finding]:
    """What stops one part of the examination does not stop the next."""
    try:
        async for finding in findings:
            yield finding
    except OwnerError as error:
        yield Finding("FAIL", title, str(error))
    except Unavailable as error:
        yield Finding("FAIL", title, f"{error}; check the network, `telegram.api_url` and `telegram.proxy`.")


async def _files(config: Config) -> AsyncIterator[Finding]:
    free = shutil.disk_usage(config.data).free >> 20
    yield check(free >= LEAST_FREE_MB, "disk", f"{free:,} MB free", f"only {free} MB free; make room in {config.data}.")
    if (env := config.folder / ".env").exists() and env.stat().st_mode & 0o077:
        yield Finding("warn", ".env", f"other users may read it; run `chmod 600 {env}`.")
    chats = config.settings.telegram.chats
    yield check(chats, config.path.name, "valid", "`telegram.chats` is empty; say /addgroup to the bot in private.")


async def _telegram(config: Config, bot: BotSettings, served: Served) -> AsyncIterator[Finding]:
    settings = config.settings
    token = config.secrets.require(bot.token_env, f"{bot.name}'s token from @BotFather")
    async with connected(token, settings.telegram) as account:
        handle = f"@{account.me.username}"
        yield Finding("ok", handle, "Telegram accepts the token")
        fault = "a webhook takes its messages; stop the program that set it and call Telegram's deleteWebhook."
        yield check(not await account.webhook(), handle, "no webhook", fault)
        for chat in served:
            if bot in served.bots(chat):
                yield await _standing(account, chat)
        if bot != settings.bots[0]:
            return
        if not settings.telegram.owners:
            yield Finding("warn", "alerts", "they reach only the log; put your user id in `telegram.owners`.")
        for owner in settings.telegram.owners:
            outcome = await account.post(Place(owner), Text(phrase(settings.defaults.language, "alert-test")), None)
            fix = f"they must open https://t.me/{account.me.username} and press Start"
            fault = f"one did not reach owner {owner}; {fix if isinstance(outcome, Refused) else 'try again'}."
            yield check(isinstance(outcome, Delivered), "alerts", f"one reached owner {owner}", fault)


async def _standing(account: Telegram, chat: int) -> Finding:
    subject, can_post = f"@{account.me.username} in {chat}", await account.can_post(chat)
    if can_post is None:
        return Finding("warn", subject, "Telegram would not say; if it is now a supergroup, run the bot to follow it.")
    if not can_post:
        return Finding("FAIL", subject, "it cannot post; add or unmute it there, or mend the id in `telegram.chats`.")
    return check(
        account.reads_all_messages or is_private(chat) or await account.is_admin(chat, account.me.id),
        subject,
        "it may post, and privacy mode is not in the way",
        "privacy mode hides most messages from it; make it an admin there, "
        "or send /setprivacy to @BotFather, choose Disable, then remove it and add it again.",
    )


async def _workspace(config: Config) -> AsyncIterator[Finding]:
    if not config.settings.workspace.enabled:
        yield Finding("ok", "workspace", "off")
        return
    from tuppence.workspace import Workspaces

    with tempfile.TemporaryDirectory(dir=config.data) as root:  # A running bot has its proxy in the usual one.
        workspaces = await Workspaces.open(config.settings.workspace, Path(root))
        await workspaces.close()
    yield Finding("ok", "workspace", f"the sandbox runs, with {', '.join(workspaces.programs) or 'a shell alone'}")
