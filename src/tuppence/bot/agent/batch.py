"""The batch that opens a turn: what was said since the last one, bounded, with addressed messages first."""

from collections.abc import Sequence

from tuppence.archive import conversations, files, messages, pending, pins, verdicts
from tuppence.archive.conversations import Epoch
from tuppence.archive.pending import PendingReply
from tuppence.bot.agent.duties import DueWork
from tuppence.bot.media.service import MediaService, TurnMedia
from tuppence.context import prompts
from tuppence.context.lines import note
from tuppence.context.tokens import clip
from tuppence.core.chat import Message
from tuppence.models.types import Answer, Prompt
from tuppence.services.deployment import Deployment

MOST_MESSAGES = 1500  # more than a batch's tokens can hold
MOST_NOTES = 3


def catch_up(
    deployment: Deployment,
    senses: MediaService,
    epoch: Epoch,
    due: DueWork,
    glimpse: TurnMedia,
    turn: int,
    tokens: int,
) -> list[PendingReply]:
    """Appends the batch, and returns the debts that the model has now been shown. The rest wait for the next turn."""
    db, conversation, line_index = deployment.db, epoch.conversation, epoch.line_index
    unshown = [debt for debt in due.debts if debt.epoch != epoch.number]
    asked = {
        debt.message: due.messages[debt.message] for debt in unshown if debt.message is not None
    }
    arrived, more = messages.arrived(db, conversation.place, epoch.cursor, MOST_MESSAGES)
    # What the model sent itself is in the context already, as its tool call.
    new = {
        m.id: m for m in arrived if not (m.sender.id == conversation.bot and line_index.shows(m.id))
    } | asked
    shown = prompts.fit([new[message] for message in sorted(new)], tokens, first=asked)
    noted = [debt for debt in unshown if debt.note][:MOST_NOTES]
    shown_ids = {message.id for message in shown}
    taken = [
        debt
        for debt in due.debts
        if debt.epoch == epoch.number or debt in noted or debt.message in shown_ids
    ]
    notes = [clip(debt.note, tokens // MOST_NOTES) for debt in noted if debt.note]
    notes += senses.sticker_notes(conversation, line_index, shown)
    batch = prompts.Batch(
        messages=shown,
        parents=messages.parents(db, shown, line_index),
        left_out=len(new) - len(shown) + more,
        described=_newly_described(deployment, epoch, glimpse, shown),
        lapsed=verdicts.lapsed(db, conversation.chat, conversation.bot, shown[0].id)
        if shown
        else (),
        pins=_unshown_pins(
            deployment, epoch, [message for message in shown if message.id in asked]
        ),
        notes=notes if due.debts else [*notes, prompts.UNPROMPTED],
    )
    text = prompts.batch(line_index, deployment.reader(conversation), batch, tokens)
    offered = {id: image for id, image in glimpse.images.items() if line_index.shows(id)}
    if pictures := {
        id: image
        for id, image in offered.items()
        if not files.is_attached(db, conversation, image.jpeg)
    }:
        epoch.meter.pictures += sum(
            map(deployment.model_for(conversation.chat).image_tokens, pictures.values())
        )
        lines = ", ".join(str(line_index.number(message)) for message in pictures)
        text = f"{text}\n{note(f'The pictures are those of lines: {lines}.')}".lstrip()
    if not text and isinstance(
        epoch.steps[-1], Answer
    ):  # The turn was cut short after its private words.
        text = prompts.NUDGE
    epoch.cursor = max(epoch.cursor, messages.last_arrival(db, conversation.place))
    epoch.meter.turns += 1
    conversations.append(db, epoch, turn, [Prompt(text, tuple(pictures.values()))] if text else [])
    pending.assign(db, taken, epoch.number, turn)
    return taken


def _newly_described(
    deployment: Deployment, epoch: Epoch, glimpse: TurnMedia, shown: Sequence[Message]
) -> list[Message]:
    """Media that a turn wanted to know about, was shown as a placeholder, and has been described since."""
    line_index = epoch.line_index
    awaited = messages.get(
        deployment.db, epoch.conversation.chat, {*line_index.awaited, *glimpse.wanted}
    )
    line_index.awaited = [message.id for message in awaited.values() if not message.description]
    fresh = {message.id for message in shown}
    return [
        m
        for m in awaited.values()
        if m.description and m.id in line_index.placeholders and m.id not in fresh
    ]


def _unshown_pins(
    deployment: Deployment, epoch: Epoch, asked: Sequence[Message]
) -> list[tuple[Message, str]]:
    found = []
    for message in asked:
        for pin, words in pins.of(deployment.db, message.chat, message.sender.id).items():
            if pin not in epoch.line_index.pins:
                epoch.line_index.pins.append(pin)
                found.append((message, words))
    return found
