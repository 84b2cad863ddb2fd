"""`doctor`'s checks of the archive, the clock, MCP servers, and what a running bot has met."""

import time

from tuppence.archive import soundness
from tuppence.archive.database import Database, StorageError
from tuppence.archive.searching import search_index, vectors
from tuppence.bot.health.clock import CheckedClock, offset_in_words
from tuppence.bot.health.troubles import OVER_AFTER, Marker, Trouble
from tuppence.bot.jobs.embeddings import searched_chats
from tuppence.bot.tools.mcp import McpServers
from tuppence.config.files import Config
from tuppence.core.chat import HOUR, MINUTE
from tuppence.core.errors import OwnerError
from tuppence.models.types import ToolSpec
from tuppence.owner.setup.findings import Findings
from tuppence.services.chats import Chats
from tuppence.telegram.client import Telegram

STILL_THERE = 5 * MINUTE  # A trouble that was met longer ago is only a warning.
CLOCK_FIX = "set it, for example with `sudo timedatectl set-ntp true`"
# What only a running bot can see. Polling here would take its messages.
MET = {
    Trouble.RIVAL: "another program polled with its token; stop it, or /revoke it at @BotFather",
    Trouble.DEAF: "it could not receive messages; its log says why",
    Trouble.JOB: "one of its jobs failed; its log says why",
    Trouble.CLOCK: f"this machine's clock was wrong; {CLOCK_FIX}",
}


def check_health(config: Config, db: Database, found: Findings) -> None:
    """Raises `OwnerError` if the archive is unusable, since the other checks need it."""
    if damage := soundness.damage_in(config.data):
        raise OwnerError(
            f"The archive in {config.data} is damaged ({damage}); "
            "stop the bot and restore a backup, as `tuppence backup --help` describes."
        )
    try:
        soundness.try_writing(db)
    except StorageError as error:
        raise OwnerError(
            f"The archive in {config.data} cannot be written ({error}); "
            "make room on the disk, and check who owns the folder."
        ) from None
    found.ok("archive", "it is whole, and can be written")
    if not search_index.check(db):
        found.warn("search index", "it was damaged; the bot makes it again by itself.")
    if model := config.settings.models.embedding:
        chats = searched_chats(Chats(db, config.settings))
        unfinished = vectors.unfinished(db, model.model, chats)
        if waiting := vectors.backlog(db, model.model, unfinished, time.time() - HOUR).messages:
            found.warn(
                "models.embedding",
                f"{waiting:,} older messages are not embedded, so only their words find them; "
                "if that stays so while the bot runs, its log says why.",
            )
    for trouble, words in MET.items():
        if (ago := abs(time.time() - Marker(config.data, trouble).seen)) < OVER_AFTER:
            text = f"{ago / MINUTE:.0f} min ago {words}."
            (found.fail if ago < STILL_THERE else found.warn)("the running bot", text)


def check_clock(account: Telegram, found: Findings) -> None:
    if not account.last_response():
        found.warn("clock", "this Bot API server does not tell the time; check it yourself.")
        return
    error = CheckedClock(time.time, account.last_response).error
    fault = f"this machine's is {offset_in_words(error)} from Telegram's; {CLOCK_FIX}."
    found.check(not error, "clock", "it agrees with Telegram's", fault)


async def check_mcp(config: Config, found: Findings) -> tuple[ToolSpec, ...]:
    """Starts each server. Returns the tools that a model would be offered."""
    if config.settings.mcp:
        with found.about("MCP"):
            servers = McpServers(config.settings.mcp, config.secrets)
            try:
                for problem in await servers.problems():
                    found.fail("MCP", f"{problem}; mend the server or its [[mcp]] table.")
                if tools := tuple(tool.spec for tool in servers.tools()):
                    found.ok("MCP", f"the bot has {', '.join(tool.name for tool in tools)}")
                return tools
            finally:
                await servers.close()
    return ()
