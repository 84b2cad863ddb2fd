"""Builds the batch that opens a turn: what was said since the last one, questions first."""

from collections.abc import Sequence

from tuppence.archive import conversations, files, messages, pins, summaries, verdicts
from tuppence.archive.conversations import Epoch
from tuppence.archive.database import Database
from tuppence.archive.verdicts import AttentionReason
from tuppence.bot.media.service import MediaService, TurnMedia
from tuppence.context import prompts
from tuppence.context.lines import note
from tuppence.context.tokens import clip
from tuppence.core.chat import Clock, Message
from tuppence.models.types import Answer, ChatModel, Image, Prompt
from tuppence.services.bots import Bots
from tuppence.services.inbox import DueWork, Inbox, PendingReply

MOST_MESSAGES = 1500  # more than a batch's tokens can hold


class Batches:
    def __init__(
        self, db: Database, bots: Bots, inbox: Inbox, media: MediaService, clock: Clock
    ) -> None:
        self._clock = clock
        self._db = db
        self._bots = bots
        self._inbox = inbox
        self._media = media

    def append(
        self, epoch: Epoch, model: ChatModel, due: DueWork, media: TurnMedia, turn: int, tokens: int
    ) -> list[PendingReply]:
        """Appends the batch to the epoch. Returns the pending replies that the turn takes up."""
        conversation = epoch.conversation
        unshown = [reply for reply in due.replies if reply.epoch != epoch.number]
        questions = [due.questions[r.question] for r in unshown if r.question is not None]
        shown, left_out = self._choose_messages(epoch, questions, tokens)
        shown_ids = {message.id for message in shown}
        did_not_fit = {message.id for message in questions} - shown_ids
        taken = sorted(reply for reply in due.replies if reply.question not in did_not_fit)
        notes = [clip(reply.note, tokens // 2) for reply in unshown if reply.note is not None]
        notes += self._media.sticker_notes(conversation, epoch.line_index, shown)
        epoch.line_index.notes_for += [reply.member for reply in unshown if reply.note is not None]
        batch = prompts.Batch(
            messages=shown,
            parents=messages.parents(self._db, shown, epoch.line_index),
            now=self._clock(),
            left_out=left_out,
            late_summary=self._late_summary(epoch),
            described=self._newly_described(epoch, media, shown_ids),
            lapsed=self._lapsed(epoch, shown),
            pins=self._unshown_pins(epoch, [m for m in questions if m.id in shown_ids]),
            notes=notes,
            lore=self._unshown_lore(epoch),
        )
        text = prompts.batch(epoch.line_index, self._bots.reader(conversation), batch, tokens)
        pictures = self._new_pictures(epoch, media)
        lines = [text] if text else []
        if pictures:
            epoch.meter.pictures += sum(map(model.image_tokens, pictures.values()))
            numbers = ", ".join(map(str, epoch.line_index.numbers(pictures)))
            lines.append(note(f"The pictures are those of lines: {numbers}."))
        # A turn that was cut short goes on where it stopped, unless there is news.
        is_retry = not lines and bool(taken) and not isinstance(epoch.steps[-1], Answer)
        last = shown[-1].id if shown else None
        if not is_retry and (call := self._call_to_answer(epoch, due, taken, last, bool(lines))):
            lines.append(call)
        epoch.cursor = max(epoch.cursor, messages.last_arrival(self._db, conversation.place))
        epoch.meter.turns += 1
        steps = [Prompt("\n".join(lines), tuple(pictures.values()))] if lines else []
        conversations.append(self._db, epoch, turn, steps)
        self._inbox.assign(conversation, taken, epoch.number, turn)
        return taken

    def _choose_messages(
        self, epoch: Epoch, questions: Sequence[Message], tokens: int
    ) -> tuple[list[Message], int]:
        """The messages to show, in order, and how many others did not fit."""
        conversation = epoch.conversation
        arrived, more = messages.arrived(self._db, conversation.place, epoch.cursor, MOST_MESSAGES)
        # A question is shown in the turn that answers it. An edit to one is shown at once.
        unseen = [message.id for message in arrived if not epoch.line_index.shows(message.id)]
        waiting = self._inbox.questions_among(conversation, unseen)
        new = {message.id: message for message in questions}
        for message in arrived:
            # What the model sent itself is in the context already, as its tool call.
            is_own = message.sender.id == conversation.bot and epoch.line_index.shows(message.id)
            has_votes = is_own and message.edited
            if (has_votes or not is_own) and message.id not in waiting:
                new[message.id] = message
        in_order = [new[id] for id in sorted(new)]
        shown = prompts.fit(in_order, tokens, first=questions)
        postponed = set(questions) - set(shown)
        return shown, len(new) - len(shown) - len(postponed) + more

    def _call_to_answer(
        self,
        epoch: Epoch,
        due: DueWork,
        taken: Sequence[PendingReply],
        last_shown: int | None,
        has_news: bool,
    ) -> str:
        """The note that ends a batch, if it is not plain what the model should do."""
        if due.invitation:
            return prompts.UNPROMPTED
        lines = epoch.line_index.numbers(reply.question for reply in taken)
        if len(lines) > 1:
            return prompts.awaiting(lines)
        if not has_news:
            return prompts.nudge(lines, has_posted=False)
        if not lines:
            return ""
        how = self._inbox.how_addressed(epoch.conversation, taken[0])
        if how is AttentionReason.NAME:
            return prompts.named(lines[0])
        is_plain = taken[0].question == last_shown and how is not AttentionReason.REPLY
        return "" if is_plain else prompts.awaiting(lines)

    def _late_summary(self, epoch: Epoch) -> str:
        """The summary that was not ready when the epoch opened, once it is."""
        needed = epoch.line_index.summary_owed_through
        if needed is None:
            return ""
        summary = summaries.get(self._db, epoch.conversation.place)
        if summary.through < needed:
            return ""
        epoch.line_index.summary_owed_through = None
        return summary.text

    def _newly_described(self, epoch: Epoch, media: TurnMedia, shown: set[int]) -> list[Message]:
        """Media that a turn wanted to know about, saw as a placeholder, and is described now."""
        index = epoch.line_index
        wanted = messages.get(self._db, epoch.conversation.chat, {*index.awaited, *media.wanted})
        index.awaited = [id for id, message in wanted.items() if not message.description]
        return [
            message
            for id, message in wanted.items()
            if message.description and id in index.placeholders and id not in shown
        ]

    def _lapsed(self, epoch: Epoch, shown: Sequence[Message]) -> set[int]:
        bot, chat, _ = epoch.conversation
        return verdicts.lapsed(self._db, chat, bot, shown[0].id) if shown else set()

    def _unshown_pins(self, epoch: Epoch, asked: Sequence[Message]) -> list[tuple[Message, str]]:
        found = []
        for message in asked:
            for pin, words in pins.of(self._db, message.chat, message.sender.id).items():
                if pin not in epoch.line_index.pins:
                    epoch.line_index.pins.append(pin)
                    found.append((message, words))
        return found

    def _unshown_lore(self, epoch: Epoch) -> list[str]:
        """The lore that the epoch lacks. It is appended like any news, which keeps the cache."""
        index = epoch.line_index
        entries = pins.lore(self._db, epoch.conversation.chat)
        unshown = [entry for entry in entries if entry.id not in index.pins]
        index.pins += [entry.id for entry in unshown]
        index.notes_for += [entry.admin for entry in unshown]
        return [entry.text for entry in unshown]

    def _new_pictures(self, epoch: Epoch, media: TurnMedia) -> dict[int, Image]:
        return {
            id: image
            for id, image in media.images.items()
            if epoch.line_index.shows(id)
            and not files.is_attached(self._db, epoch.conversation, image.jpeg)
        }
