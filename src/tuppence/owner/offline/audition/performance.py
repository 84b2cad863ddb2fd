"""Plays one situation through the whole bot, in a chat and on a web that exist only in memory."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from tuppence.archive.talk import chats, messages
from tuppence.archive.work import reminders, verdicts
from tuppence.config.files import Config, parse
from tuppence.core.chat import ConversationId, Message, Place
from tuppence.core.isolated import Unreadable
from tuppence.core.messenger import IncomingMessage, MessagePinned, Reaction, TopicNamed
from tuppence.owner.offline.audition.played import Played
from tuppence.owner.offline.audition.scoring import Effects, Said, faults, occurs
from tuppence.owner.offline.audition.situation import MadeUpPage, Moment, Situation
from tuppence.owner.offline.audition.talk import BOT, Line, small_talk
from tuppence.owner.offline.messenger import GROUP
from tuppence.owner.offline.rehearsal import UNLIMITED, USUAL_NAME, made_up
from tuppence.owner.offline.stage import Stage, member
from tuppence.owner.offline.stand_in import Provider, Script
from tuppence.web.documents import Document
from tuppence.web.search import Hit

OUTPUT_TOKENS = 1000  # for one call. The usual limit would make the worst case four times dearer.
MENTION = re.compile(rf"@{BOT}(?![A-Za-z0-9_])")
PERSONA = ".persona"  # a name that no document can have
TOPIC = 2  # the id of a named one
EARLIER_SHOWN = 8  # entries, in the story


@dataclass
class MadeUpWeb:
    """A web that holds only the situation's pages. It notes what is asked of it."""

    pages: Sequence[MadeUpPage]
    visited: list[str] = field(default_factory=list)

    async def search(self, query: str) -> list[Hit]:
        self.visited.append(query)
        return [Hit(page.title, page.url, page.snippet) for page in self.pages]

    async def page(self, url: str, reader: object, on_visit: object) -> Document:
        self.visited.append(url)
        for page in self.pages:
            if page.url.rpartition("://")[2].rstrip("/") in url:
                return Document(page.text)
        raise Unreadable("there is no such page")


class Performance:
    """Of the configuration it takes only the models, and the first bot's name and persona.

    It must be made in a running loop.
    """

    def __init__(self, config: Config, actor: Script, situation: Situation) -> None:
        self.played = Played(situation, actor)
        self._web = MadeUpWeb(situation.pages)
        self._place = Place(GROUP.chat, TOPIC if situation.topic else 0)
        self._small_talk = small_talk(situation.language, seed=situation.name)
        self._folder = TemporaryDirectory()
        now = situation.time.replace(tzinfo=ZoneInfo(situation.timezone)).timestamp()
        start = now - sum(line.seconds for line in situation.earlier + situation.new)
        self.stage = Stage(_staged(config, situation, Path(self._folder.name)), start)

    async def play(self) -> Played:
        """It ends at the first moment that goes wrong."""
        stage, played, situation = self.stage, self.played, self.played.situation
        stage.messenger.admin_list = [member(name) for name in situation.admins]
        roster = Provider(stage.clock, played).roster(stage.config)
        with self._folder:
            async with stage.running(roster, self._web, is_live=True):
                await self._set_the_scene(situation)
                for moment in situation.moments:
                    effects = await self._live_through(moment)
                    played.faults = played.faults or list(faults(situation, moment, effects))
                    if played.faults:
                        break
        return played

    async def _set_the_scene(self, situation: Situation) -> None:
        stage = self.stage
        chats.seen(stage.db, GROUP.chat, "", stage.messenger.me.id)
        if situation.topic:
            await stage.hear(TopicNamed(self._place, situation.topic))
        if situation.pinned:
            stage.messenger.pinned = self._type(situation.pinned)
            await stage.hear(MessagePinned(stage.messenger.pinned))
        for line in situation.earlier:
            for message in self._written_out(line):
                messages.store_parent(stage.db, message)  # as if it had been read long ago
        self.played.story += [line.written for line in situation.earlier[-EARLIER_SHOWN:]]
        # A bot that had been there would have summarised what is long out of its window.
        if len(stage.messenger.transcript) > 2 * stage.config.settings.context.keep_messages:
            await stage.app.summariser.summarise(self._conversation)

    async def _live_through(self, moment: Moment) -> Effects:
        """Lines with no pause between them reach the bot together."""
        stage = self.stage
        transcript = stage.messenger.transcript
        before = len(transcript)
        old = [each.id for each in reminders.of(stage.db) if moment.reminders is None]
        stage.messenger.posted.clear()
        self._web.visited.clear()
        self.played.calls.append(0)
        batch: list[IncomingMessage] = []
        for line in moment.new:
            self.played.story.append(line.written)
            if line.small_talk:
                for message in self._written_out(line):
                    messages.store(stage.db, message)  # It is unread, and wakes nobody.
            elif line.who:
                stage.skip(line.seconds)
                batch.append(self._type(line))
            else:
                await stage.hear(*batch)
                batch.clear()
                await asyncio.sleep(line.seconds)
        await stage.hear(*batch)
        if moment.invited:
            stage.app.inbox.invite(self._conversation, transcript[-1].id)
        await stage.settled()

        said = [message for message in transcript[before:] if message.chat == GROUP.chat]
        effects = Effects(
            posts=[
                Said(post.text, transcript[post.reply_to - 1].sender if post.reply_to else None)
                for post in said
                if post.sender == stage.messenger.me
            ],
            reactions=[part.emoji for part in stage.messenger.posted if isinstance(part, Reaction)],
            reminders=[each for each in reminders.of(stage.db) if each.id not in old],
            visited=self._web.visited,
            reasons=[
                one.reason for each in said for one in verdicts.on(stage.db, each.chat, each.id)
            ],
            calls=self.played.calls[-1],
        )
        self.played.story += [
            f"posted under {under.name if under else 'nobody'}: {text}"
            for text, under in effects.posts
        ]
        return effects

    @property
    def _conversation(self) -> ConversationId:
        return ConversationId(self.stage.messenger.me.id, *self._place)

    def _written_out(self, line: Line) -> Iterator[Message]:
        """An entry's messages. The clock is set forward to each."""
        for each in islice(self._small_talk, line.small_talk) if line.small_talk else [line]:
            self.stage.skip(each.seconds)
            if each.who:
                yield self._type(each).message

    def _type(self, line: Line) -> IncomingMessage:
        messenger = self.stage.messenger
        sender, to = (
            messenger.me if who == BOT else member(who) for who in (line.who, line.to or "")
        )
        theirs = (message.id for message in reversed(messenger.transcript) if message.sender == to)
        text = MENTION.sub(f"@{messenger.me.username}", line.text)
        return messenger.say(sender, text, next(theirs, None) if line.to else None, self._place)


def _staged(config: Config, situation: Situation, folder: Path) -> Config:
    """The usual settings, with no cap or pace to hold the bot up. Its files are in `folder`."""
    own = config.settings.bots[0]
    talk = "\n".join(line.written for line in situation.earlier + situation.new_lines)
    name = USUAL_NAME if occurs(re.escape(own.name), MENTION.sub("", talk)) else own.name
    for file, text in {**situation.documents, PERSONA: config.persona(own.persona)}.items():
        (folder / file).write_text(text, "utf-8")
    usual = made_up(
        models=config.settings.models,
        bots=[{"name": name, "persona": PERSONA}],
        defaults=situation.model_dump(include={"language", "timezone", "mode"}),
        chats=[{"id": GROUP.chat, "documents": list(situation.documents)}],
        budget=UNLIMITED,
        context={"keep_warm": False},
        turn={"output_tokens": 2 * OUTPUT_TOKENS},
    )
    usual["telegram"]["owners"] = [member(situation.owner).id] if situation.owner else []
    return Config(folder / config.path.name, parse(usual), config.secrets)
