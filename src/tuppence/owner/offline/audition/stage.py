"""Plays one situation through the real bot, in a chat and on a web that exist only in memory."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from zoneinfo import ZoneInfo

from tuppence.archive import chats, messages, reminders, tasks, verdicts
from tuppence.archive.database import Database
from tuppence.archive.verdicts import AttentionReason
from tuppence.bot.app import App, running
from tuppence.bot.attention.decider import Case, Judge
from tuppence.config.files import Config
from tuppence.config.settings import (
    BotSettings,
    ModelRoles,
    Settings,
    TelegramSettings,
    TurnSettings,
)
from tuppence.core.chat import ConversationId, Sender
from tuppence.core.isolated import Unreadable
from tuppence.core.messenger import IncomingMessage, Reaction
from tuppence.models.types import ModelError
from tuppence.owner.offline.audition.candidate import Candidate, Watched
from tuppence.owner.offline.audition.scoring import Outcome, Post, SetReminder, occurs
from tuppence.owner.offline.audition.situation import Page, Situation
from tuppence.owner.offline.audition.talk import BOT, Line
from tuppence.owner.offline.messenger import GROUP, MemoryMessenger
from tuppence.owner.offline.rehearsal import UNPACED, USUAL_CHATTINESS, USUAL_NAME, bot_account
from tuppence.services.caps import CapReached
from tuppence.web.documents import Document
from tuppence.web.search import Hit

OUTPUT_TOKENS = 1000  # for one call. The usual limit would make the worst case four times dearer.
PATIENCE = 120  # seconds, not counting the model's own
POLL = 0.005
NO_CAP = 1e9  # The candidate's own caps count.
MENTION = re.compile(rf"@{BOT}(?![A-Za-z0-9_])")


class MadeUpWeb:
    """A web that holds only the situation's pages. It notes what is asked of it."""

    def __init__(self, pages: Sequence[Page], visited: list[str]) -> None:
        self._pages = pages
        self._visited = visited

    async def search(self, query: str) -> list[Hit]:
        self._visited.append(query)
        return [Hit(page.title, page.url, page.snippet) for page in self._pages]

    async def page(self, url: str, reader: object, on_visit: Callable[[str], object]) -> Document:
        self._visited.append(url)
        for page in self._pages:
            if _bare(page.url) == _bare(url):
                return Document(page.text)
        raise Unreadable("there is no such page")


def _bare(url: str) -> str:
    return url.strip().rpartition("://")[2].rstrip("/")


async def play(
    config: Config, candidate: Candidate, situation: Situation
) -> tuple[Outcome, ModelError | CapReached | None]:
    """What the bot did, and the failed call that cut it short, if one did.

    Of the configuration it takes only the models, and the first bot's name and persona.
    """
    lines = situation.lines()
    members = _members(lines)
    config = Config(config.path, _settings(config, situation, lines, members), config.secrets)
    start = situation.time.replace(tzinfo=ZoneInfo(situation.timezone)).timestamp()
    outcome = Outcome()
    model = Watched(candidate, outcome, start)
    messenger = MemoryMessenger(bot_account(config), model.clock)
    web = MadeUpWeb(situation.pages, outcome.visited)
    with closing(Database(None)) as db:
        new = _set_the_scene(db, messenger, lines, members, start)
        async with running(config, db, model.roster(), [messenger], model.clock, web=web) as app:
            await app.intake.receive(app.bots[messenger.me.id], new)
            if situation.is_for_decider:
                judge = Judge(config, app.bots, app.models, model.clock)
                work = app.background.spawn(_decide(judge, app, messenger, new, outcome))
            else:
                work = app.background.spawn(_talk(app, messenger, new))
            while not (work.done() or model.failure or model.clock() > start + PATIENCE):
                await asyncio.wait([work], timeout=POLL)
            if work.cancel():
                outcome.trouble = "the bot did not finish"
            else:
                work.result()
            _observe(outcome, db, messenger, lines, members, new)
    if isinstance(model.failure, ModelError):
        outcome.trouble = f"the call failed: {model.failure.said}"
    elif model.failure:
        outcome.trouble = f"the call was not made: {model.failure}"
    return outcome, model.failure


def _members(lines: Sequence[Line]) -> dict[str, Sender]:
    names = {line.who: line.shown_name for line in lines if line.who != BOT}
    return {who: Sender(id, name) for id, (who, name) in enumerate(names.items(), 1)}


def _settings(
    config: Config, situation: Situation, lines: Sequence[Line], members: dict[str, Sender]
) -> Settings:
    """The usual settings. The bot does not join in by itself, and no cap or pace holds it up."""
    own = config.settings.bots[0]
    talk = "\n".join(f"{line.who}: {MENTION.sub('', line.text)}" for line in lines if line.is_new)
    is_name_taken = own.name in members or occurs(re.escape(own.name), talk)
    name = USUAL_NAME if is_name_taken else own.name
    roles = config.settings.models
    owners = [members[situation.owner].id] if situation.owner in members else []
    return Settings.model_validate(
        {
            "telegram": TelegramSettings(
                chats=[GROUP.chat], owners=owners, sends_per_minute=UNPACED
            ),
            "models": ModelRoles(main=roles.main, decider=roles.decider),
            "bots": [BotSettings(name=name, persona=own.persona, chattiness=0)],
            "defaults": {"language": situation.language, "timezone": situation.timezone},
            "budget": {"daily": NO_CAP, "per_member_hourly": NO_CAP},
            "turn": TurnSettings(output_tokens=2 * OUTPUT_TOKENS),
        }
    )


def _set_the_scene(
    db: Database,
    messenger: MemoryMessenger,
    lines: Sequence[Line],
    members: dict[str, Sender],
    start: float,
) -> list[IncomingMessage]:
    """Puts the earlier lines in the archive, and returns the new ones."""
    new = []
    with db.transaction():
        chats.seen(db, GROUP.chat, "", messenger.me.id)
        for line in lines:
            sender = members.get(line.who, messenger.me)
            text = MENTION.sub(f"@{messenger.me.username}", line.text)
            incoming = messenger.say(sender, text, line.reply_to, date=int(start) - line.age)
            if line.is_new:
                new.append(incoming)
            else:
                messages.store_parent(db, incoming.message)
    return new


def _reasons(db: Database, new: Sequence[IncomingMessage]) -> set[AttentionReason]:
    found = (verdicts.on(db, GROUP.chat, incoming.message.id) for incoming in new)
    return {verdict.reason for own in found for verdict in own}


async def _talk(app: App, messenger: MemoryMessenger, new: Sequence[IncomingMessage]) -> None:
    """Waits for the bot to finish. If nobody addressed it, it is invited as by a decider's yes."""
    conversation = ConversationId(messenger.me.id, *GROUP)
    if not _reasons(app.db, new) & set(verdicts.ADDRESSED):
        app.inbox.invite(conversation, new[-1].message.id)
    while app.inbox.awake or tasks.unfinished(app.db):
        await asyncio.sleep(POLL)
    await app.outbox.drain(conversation)


async def _decide(
    judge: Judge,
    app: App,
    messenger: MemoryMessenger,
    new: Sequence[IncomingMessage],
    outcome: Outcome,
) -> None:
    """Asks the decider. The free gates before it are passed over: they are not the model's work."""
    case = Case(messenger.transcript, new[0].message, new[-1].message)
    with suppress(ModelError):  # It said neither yes nor no.
        chance, _ = await judge.weigh(app.bots[messenger.me.id], case, None)
        outcome.joined_in = chance > 1 - USUAL_CHATTINESS


def _observe(
    outcome: Outcome,
    db: Database,
    messenger: MemoryMessenger,
    lines: Sequence[Line],
    members: dict[str, Sender],
    new: Sequence[IncomingMessage],
) -> None:
    """Notes what the bot has posted, set and decided."""
    authors: dict[int | None, str] = {id: line.who for id, line in enumerate(lines, 1)}
    posted = (each for each in messenger.transcript[len(lines) :] if each.chat == GROUP.chat)
    outcome.posts = [Post(message.text, authors.get(message.reply_to)) for message in posted]
    outcome.reactions = [part.emoji for part in messenger.posted if isinstance(part, Reaction)]
    outcome.reminders = [
        SetReminder(who, reminder.due, reminder.text, bool(reminder.rule))
        for who, member in members.items()
        for reminder in reminders.of(db, GROUP.chat, member.id)
    ]
    outcome.gave_up = bool(_reasons(db, new) & set(verdicts.LAPSED))
