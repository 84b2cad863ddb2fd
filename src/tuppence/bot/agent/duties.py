"""What a conversation should answer now. The rest is written off here, each part with its reason."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.archive import chats, hiding, messages, pending, verdicts
from tuppence.archive.pending import PendingReply
from tuppence.archive.turns import TurnCause
from tuppence.archive.verdicts import AttentionReason
from tuppence.config.phrases import phrase
from tuppence.core.chat import HOUR, ConversationId, Message
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

MUTE_RECHECK = 600


class Invitation(NamedTuple):
    """To speak unprompted."""

    message: int
    until: float


@dataclass(frozen=True)
class DueWork:
    """Either debts or an invitation."""

    debts: list[PendingReply]
    messages: dict[int, Message]  # those of the debts
    invitation: Invitation | None = None

    @property
    def payer(self) -> int | None:
        """A shared turn is charged to whoever asked last."""
        return self.debts[-1].member if self.debts else None

    @property
    def cause(self) -> TurnCause:
        return (
            TurnCause.UNPROMPTED
            if self.invitation
            else TurnCause.ADDRESSED
            if self.messages
            else TurnCause.NOTE
        )


def duties(
    deployment: Deployment, conversation: ConversationId, invitation: Invitation | None
) -> DueWork | None:
    """A question goes before an invitation, and a reply that could not be posted is not paid for."""
    due = _due_debts(deployment, conversation)
    if not invitation:
        return due
    if (
        not due
        and deployment.clock() < invitation.until
        and not deployment.blocked_reason(conversation)
    ):
        return DueWork([], {}, invitation)
    for verdict in verdicts.on(deployment.db, conversation.chat, invitation.message):
        if (verdict.bot, verdict.reason) == (
            conversation.bot,
            AttentionReason.JOINED,
        ):  # An edit may have made it a question.
            verdicts.revise(
                deployment.db,
                conversation.chat,
                invitation.message,
                conversation.bot,
                AttentionReason.BUSY,
            )
    return due


def _due_debts(deployment: Deployment, conversation: ConversationId) -> DueWork | None:
    db, now = deployment.db, deployment.clock()
    if not (owed := pending.owed(db, conversation)):
        return None
    asked = messages.get(
        db, conversation.chat, [debt.message for debt in owed if debt.message is not None]
    )
    hindered = deployment.blocked_reason(conversation)
    members = {debt.member for debt in owed if now - debt.date <= pending.LIFETIME}
    ignored = {member for member in members if hiding.is_ignored(db, conversation.chat, member)}
    capped = {member for member in members if not deployment.caps.may_ask(member, now)}
    due = []
    with db.transaction():
        for debt in owed:
            obstacles = (
                (AttentionReason.STALE, now - debt.date > pending.LIFETIME),
                (
                    AttentionReason.HIDDEN,
                    debt.member in ignored
                    or (debt.message is not None and debt.message not in asked),
                ),
                (hindered, hindered is not None),
                (AttentionReason.CAPPED, debt.member in capped),
            )
            match next((reason for reason, holds in obstacles if holds), None):
                case None:
                    due.append(debt)
                case AttentionReason.CAPPED:
                    announce(
                        deployment,
                        conversation,
                        [debt],
                        CapReached("member", "the member's hourly cap"),
                    )
                case reason:
                    write_off(deployment, conversation, [debt], reason)
    return (
        DueWork(
            due, {debt.message: asked[debt.message] for debt in due if debt.message is not None}
        )
        if due
        else None
    )


def write_off(
    deployment: Deployment,
    conversation: ConversationId,
    owed: Iterable[PendingReply],
    reason: AttentionReason,
) -> None:
    with deployment.db.transaction():
        for debt in owed:
            pending.write_off(deployment.db, debt)
            if debt.message is not None:
                verdicts.revise(
                    deployment.db, conversation.chat, debt.message, conversation.bot, reason
                )


def announce(
    deployment: Deployment,
    conversation: ConversationId,
    owed: Sequence[PendingReply],
    cap: CapReached,
) -> None:
    """One fixed notice for each cap and period, in place of an answer."""
    if not owed:
        return
    last, now = owed[-1], deployment.clock()
    kind = "daily" if cap.kind == "calls" else cap.kind
    once = {"member": f"{last.member} {now // HOUR}", "turn": f"debt {last.id}"}.get(
        kind, cap.period
    )
    with deployment.db.transaction():
        text = phrase(deployment.served[conversation.chat].language, f"capped-{kind}")
        deployment.outbox.notify(
            f"capped {conversation.chat} {kind} {once}", conversation, text, last.message
        )
        write_off(deployment, conversation, owed, AttentionReason.CAPPED)


async def recheck_mute(deployment: Deployment, conversation: ConversationId) -> None:
    """Telegram reports no end to a timed mute, nor a change in what all members may do. Asking is free."""
    muted = chats.standings(deployment.db, conversation.chat).get(conversation.bot)
    if muted is not None and deployment.clock() - muted > MUTE_RECHECK:
        can_post = await deployment.bots[conversation.bot].messenger.can_post(conversation.chat)
        chats.set_muted(
            deployment.db,
            conversation.chat,
            conversation.bot,
            None if can_post else deployment.clock(),
        )
