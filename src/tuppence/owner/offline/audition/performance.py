"""Plays one situation through the whole bot, in a chat and on a web that exist only in memory."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar
from zoneinfo import ZoneInfo

from tuppence.archive import chats, messages, reminders, verdicts
from tuppence.config.files import Config, parse
from tuppence.core.chat import ConversationId, Message, Place
from tuppence.core.isolated import Unreadable
from tuppence.core.messenger import IncomingMessage, MessagePinned, Reaction, TopicNamed
from tuppence.models.types import Answer, Failure, ModelError, Question, Request, Result
from tuppence.owner.offline.audition.scoring import Effects, Said, faults, occurs
from tuppence.owner.offline.audition.situation import MadeUpPage, Moment, Situation
from tuppence.owner.offline.audition.talk import BOT, Line, small_talk
from tuppence.owner.offline.messenger import GROUP
from tuppence.owner.offline.rehearsal import UNLIMITED, USUAL_NAME, made_up
from tuppence.owner.offline.stage import Stage, member
from tuppence.owner.offline.stand_in import Provider, Script
from tuppence.services.caps import CapReached
from tuppence.web.documents import Document
from tuppence.web.search import Hit

T = TypeVar("T")

OUTPUT_TOKENS = 1000  # for one call. The usual limit would make the worst case four times dearer.
MENTION = re.compile(rf"@{BOT}(?![A-Za-z0-9_])")
EARLIER_SHOWN = 8  # entries, in the story


@dataclass
class Played:
    """What came of a situation. With no faults, it is passed."""

    situation: Situation
    faults: list[str] = field(default_factory=list)
    story: list[str] = field(default_factory=list)  # what was said, written, called and posted
    calls: list[int] = field(default_factory=list)  # for each moment at which the bot took a turn
    seconds: float = 0  # spent waiting for the model
    dollars: float = 0
    failure: ModelError | CapReached | None = None  # which cut it short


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


class Performance(Script):
    """It stands between the bot and the `actor`, and notes what passes. Make it in a running loop.

    Of the configuration it takes only the models, and the first bot's name and persona.
    """

    def __init__(self, config: Config, actor: Script, situation: Situation) -> None:
        self.played = Played(situation)
        self._actor = actor
        self._calls = 0  # of turns, in the present moment
        self._web = MadeUpWeb(situation.pages)
        self._place = Place(GROUP.chat, topic=bool(situation.topic) * 2)
        self._small_talk = small_talk(situation.language, seed=situation.name)
        now = situation.time.replace(tzinfo=ZoneInfo(situation.timezone)).timestamp()
        start = now - sum(line.seconds for line in situation.earlier + situation.new)
        self.stage = Stage(_staged(config, situation), start)

    async def play(self) -> Played:
        """It ends at the first moment that goes wrong."""
        stage = self.stage
        played = self.played
        situation = played.situation
        stage.messenger.admin_list = [member(name) for name in situation.admins]
        roster = Provider(stage.clock, self).roster(stage.config)
        async with stage.running(roster, self._web, is_live=True):
            await self._set_the_scene(situation)
            for moment in situation.moments:
                effects = await self._live_through(moment)
                if failure := played.failure:
                    played.faults = [f"the call failed: {getattr(failure, 'said', failure)}"]
                else:
                    played.faults += faults(situation, moment, effects)
                if played.faults:
                    break
        return played

    # The members' part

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
        old_reminders = reminders.of(stage.db) if moment.reminders is None else []
        old_ids = [reminder.id for reminder in old_reminders]
        stage.messenger.posted.clear()
        self._web.visited.clear()
        self._calls = 0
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

        self.played.calls += [self._calls] * bool(self._calls)
        said = [message for message in transcript[before:] if message.chat == GROUP.chat]
        effects = Effects(
            posts=[
                Said(post.text, transcript[post.reply_to - 1].sender if post.reply_to else None)
                for post in said
                if post.sender == stage.messenger.me
            ],
            reactions=[part.emoji for part in stage.messenger.posted if isinstance(part, Reaction)],
            reminders=[each for each in reminders.of(stage.db) if each.id not in old_ids],
            visited=self._web.visited,
            reasons=[
                one.reason for each in said for one in verdicts.on(stage.db, each.chat, each.id)
            ],
            calls=self._calls,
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

    # The model's part

    async def answer(self, request: Request) -> Answer:
        story = self.played.story
        self._calls += bool(request.tools)
        if isinstance(last := request.steps[-1], Result):
            story.append(f"· {last.name} answered: {last.text}")
        answer = await self._ask(lambda: self._actor.answer(request), Answer("pass"))
        calls = (f"{call.name} {call.arguments}" for call in answer.calls)
        story.append(f"· the model wrote: {' '.join([answer.text, *calls]).strip()}")
        return answer

    async def probability(self, question: Question) -> float:
        chance = await self._ask(lambda: self._actor.probability(question), 0.0)
        self.played.story.append(f"· the decider's chance of yes: {chance:.0%}")
        return chance

    async def _ask(self, call: Callable[[], Awaitable[T]], silence: T) -> T:
        """A failure is kept from the bot, which would wait for the model to come back."""
        began = time.monotonic()
        try:
            return silence if self.played.failure else await call()
        except (ModelError, CapReached) as failure:
            if isinstance(failure, ModelError) and failure.kind is Failure.EMPTY:
                self.played.story.append(f"· the model's reply was no use: {failure.said}")
                raise
            self.played.failure = failure
            return silence
        finally:
            self.played.seconds += time.monotonic() - began


def _staged(config: Config, situation: Situation) -> Config:
    """The usual settings, with no cap or pace to hold the bot up."""
    own = config.settings.bots[0]
    talk = "\n".join(line.written for line in situation.earlier + situation.new_lines)
    is_name_taken = occurs(re.escape(own.name), MENTION.sub("", talk))
    usual = made_up(
        models=config.settings.models,
        bots=[{"name": USUAL_NAME if is_name_taken else own.name, "persona": own.persona}],
        defaults=situation.model_dump(include={"language", "timezone", "mode"}),
        budget=UNLIMITED,
        context={"keep_warm": False},
        turn={"output_tokens": 2 * OUTPUT_TOKENS},
    )
    usual["telegram"]["owners"] = [member(situation.owner).id] if situation.owner else []
    return replace(config, settings=parse(usual))
