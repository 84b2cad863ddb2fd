"""Builds the batch that opens a turn: what was said since the last one, questions first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from tuppence.archive.database import Database
from tuppence.archive.memory import summaries
from tuppence.archive.talk import joins, messages, pins, places
from tuppence.archive.work import conversations, verdicts
from tuppence.archive.work.conversations import Epoch
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.bot.agent.speaker import audience
from tuppence.bot.attention.gates import COME_BACK_REACH
from tuppence.bot.desk.briefing import Briefing
from tuppence.bot.media.service import MediaService, TurnMedia
from tuppence.context import prompts
from tuppence.context.lines import LineWriter, moment, note
from tuppence.context.names import is_named
from tuppence.context.tokens import clip
from tuppence.core.chat import Clock, Message
from tuppence.models.types import Answer, ChatModel, Prompt
from tuppence.services.bots import Bots
from tuppence.services.inbox import DueWork, Inbox

MOST_MESSAGES = 1500  # more than a batch's tokens can hold
MOST_AT_A_DESK = 25  # beside the questions


@dataclass(frozen=True)
class Batches:
    db: Database
    bots: Bots
    inbox: Inbox
    media: MediaService
    briefing: Briefing
    clock: Clock

    def append(
        self,
        epoch: Epoch,
        model: ChatModel,
        due: DueWork,
        media: TurnMedia,
        passages: list[list[int]],
        turn: int,
        tokens: int,
    ) -> DueWork:
        """Appends the batch to the epoch. Returns the part of the work that the turn takes up."""
        conversation = epoch.conversation
        index = epoch.line_index
        unshown = [reply for reply in due.replies if reply.epoch != epoch.number]
        questions = [due.questions[r.question] for r in unshown if r.question is not None]
        if due.invitation:  # A turn since may have read these, under no number.
            unnumbered = [id for id in due.invitation.judged if not index.shows(id)]
            questions = list(messages.get(self.db, conversation.chat, unnumbered).values())
        shown, left_out = self._choose_messages(epoch, questions, tokens)
        postponed = {message.id for message in questions if message not in shown}
        due = replace(due, replies=sorted(r for r in due.replies if r.question not in postponed))

        reader = self.bots.reader(conversation, model)
        writer = LineWriter(index, reader, messages.parents(self.db, shown, index))
        self._write_place(writer, epoch)
        self._write_what_is_late(writer, epoch, media, shown)
        if left_out:
            writer.aside(note(f"{left_out} messages are left out here."))
        for message in shown:
            writer.chat(message, prompts.message_limit(tokens))
        if shown and (
            lapsed := verdicts.lapsed(self.db, conversation.chat, conversation.bot, shown[0].id)
        ):
            writer.aside(prompts.lapsed(index.numbers(lapsed & {message.id for message in shown})))
        self._write_pins(writer, epoch, shown)
        self.briefing.add_to_batch(writer, epoch, passages, turn, tokens // 2)
        for reply in unshown:
            if reply.note is not None:
                writer.aside(clip(reply.note, tokens // 2))
                index.notes_for.append(reply.member)
        for line in self.media.stickers.notes(conversation, index, shown):
            writer.aside(line)
        if writer.text():
            self._write_newcomers(writer, epoch, due, reader.zone)
            writer.now(self.clock())

        pictures = {
            id: image
            for id, image in media.images.items()
            if index.shows(id) and not epoch.holds(image)
        }
        if pictures:
            epoch.meter.pictures += sum(map(model.image_tokens, pictures.values()))
            writer.aside(prompts.pictures(index.numbers(pictures)))
        # A turn that was cut short goes on where it stopped, unless there is news.
        if writer.text() or not due.replies or isinstance(epoch.steps[-1], Answer):
            writer.aside(self._call_to_answer(epoch, due, shown, has_news=bool(writer.text())))

        epoch.cursor = max(epoch.cursor, messages.last_arrival(self.db, conversation.place))
        steps = [Prompt(writer.text(), tuple(pictures.values()))] if writer.text() else []
        epoch.meter.turns += len(steps)
        conversations.append(self.db, epoch, turn, steps)
        self.inbox.assign(conversation, due, epoch.number, turn)
        return due

    def _choose_messages(
        self, epoch: Epoch, questions: Sequence[Message], tokens: int
    ) -> tuple[list[Message], int]:
        """The messages to show, in order, and how many others did not fit."""
        conversation = epoch.conversation
        is_desk = self.briefing.chats.is_desk(conversation.place)
        most = MOST_AT_A_DESK if is_desk else MOST_MESSAGES
        arrived, more = messages.arrived(self.db, conversation.place, epoch.cursor, most)
        # A question is shown in the turn that answers it. An edit to one is shown at once.
        unseen = [message.id for message in arrived if not epoch.line_index.shows(message.id)]
        waiting = self.inbox.questions_among(conversation, unseen)
        new = {message.id: message for message in questions}
        for question in questions if is_desk else ():  # Its short window may have lost this.
            told = messages.last_answer(self.db, question, [conversation.bot], COME_BACK_REACH)
            if told and told.id not in epoch.line_index.shown_after(0):
                new[told.id] = told
        for message in arrived:
            # What the model sent itself is in the context already, as its tool call.
            is_own = message.sender.id == conversation.bot and epoch.line_index.shows(message.id)
            has_votes = is_own and message.edited
            if (has_votes or not is_own) and message.id not in waiting:
                new[message.id] = message
        shown = prompts.fit([new[id] for id in sorted(new)], tokens, first=questions)
        return shown, len(new) - len({*shown, *questions}) + more

    def _write_place(self, writer: LineWriter, epoch: Epoch) -> None:
        """Adds the topic's name and Telegram's pinned message, whenever they are news."""
        index = epoch.line_index
        place = epoch.conversation.place
        name = places.topic_names(self.db, place.chat).get(place.topic, "")
        if name and name != index.topic_name:
            index.topic_name = name
            writer.quote(prompts.TOPIC, name)
        pinned = places.pinned(self.db, place)
        if pinned and pinned.id != index.pinned:
            writer.aside(prompts.PINNED)
            writer.excerpt([pinned], prompts.PINNED_TOKENS)
        elif index.pinned and not pinned:
            writer.aside(prompts.UNPINNED)
        index.pinned = pinned.id if pinned else None

    def _write_newcomers(
        self, writer: LineWriter, epoch: Epoch, due: DueWork, zone: ZoneInfo
    ) -> None:
        """Says who may not hear the past: once, and each time while it is among the lines."""
        index = epoch.line_index
        chat = epoch.conversation.chat
        for member, message, date in joins.limiting(self.db, chat, audience(self.db, chat, due)):
            if message not in index.joins or message > (index.oldest or message):
                index.joins = sorted({*index.joins, message})
                _, label = index.labels.get(member, ("", "The member who asked"))
                writer.aside(prompts.newcomer(label, moment(date, zone)))

    def _write_what_is_late(
        self, writer: LineWriter, epoch: Epoch, media: TurnMedia, shown: Sequence[Message]
    ) -> None:
        """Adds the lore, summary and descriptions that the epoch lacks. That keeps the cache."""
        index = epoch.line_index
        chat = epoch.conversation.chat
        if lore := [entry for entry in pins.lore(self.db, chat) if entry.id not in index.pins]:
            index.pins += [entry.id for entry in lore]
            index.notes_for += [entry.admin for entry in lore]
            writer.quote(prompts.LORE, *(entry.text for entry in lore))
        place = epoch.conversation.place
        owed = index.summary_owed_through
        if owed is not None and summaries.progress(self.db, place).through >= owed:
            index.summary_owed_through = None
            if summary := summaries.show(self.db, place, index, index.oldest):
                writer.quote(prompts.SUMMARY, *summary)
        wanted = messages.get(self.db, chat, {*index.awaited, *media.wanted})
        index.awaited = [id for id, message in wanted.items() if not message.description]
        for id, message in wanted.items():
            if message.description and id in index.placeholders and message not in shown:
                writer.described(message)

    def _write_pins(self, writer: LineWriter, epoch: Epoch, shown: Sequence[Message]) -> None:
        """Adds the notes of those who speak or are named, once in an epoch."""
        index = epoch.line_index
        speakers = {message.sender.id for message in shown}
        talk = "\n".join(message.text for message in shown)
        for id, member, words in pins.everyones(self.db, epoch.conversation.chat):
            if id not in index.pins and (member.id in speakers or is_named(member, talk)):
                index.pins.append(id)
                index.notes_for.append(member.id)
                writer.quote(prompts.own_notes(writer.label(member)), words)

    def _call_to_answer(
        self, epoch: Epoch, due: DueWork, shown: Sequence[Message], *, has_news: bool
    ) -> str:
        """The note that ends a batch, if it is not plain what the model should do."""
        index = epoch.line_index
        if due.invitation:
            return prompts.unprompted(
                index.numbers(id for id in due.invitation.judged if index.shows(id))
            )
        lines = index.numbers(reply.question for reply in due.replies)
        if len(lines) > 1:
            return prompts.awaiting(lines)
        if not has_news:
            return prompts.nudge(lines, has_posted=False)
        if not lines:
            return ""
        how = self.inbox.how_addressed(epoch.conversation, due.replies[0])
        if how in (AttentionReason.NAME, AttentionReason.FOLLOW_UP):
            return prompts.perhaps_meant(lines[0])
        if how is AttentionReason.HELP:
            return prompts.to_the_desk(lines[0])
        is_last = bool(shown) and due.replies[0].question == shown[-1].id
        return "" if is_last and how is not AttentionReason.REPLY else prompts.awaiting(lines)
