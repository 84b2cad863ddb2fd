"""What a conversation should answer now. The rest is written off here, each part with its reason."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuppence.archive import chats, debts, hiding, messages, verdicts
from tuppence.archive.debts import Debt
from tuppence.archive.turns import Cause
from tuppence.archive.verdicts import Reason
from tuppence.config.phrases import phrase
from tuppence.core.chat import HOUR, Message, Seat
from tuppence.services.caps import CapReached
from tuppence.services.deployment import Deployment

MUTE_RECHECK = 600


class Invitation(NamedTuple):
    """To speak unprompted."""

    message: int
    until: float


@dataclass(frozen=True)
class Duties:
    """Either debts or an invitation."""

    debts: list[Debt]
    messages: dict[int, Message]  # those of the debts
    invitation: Invitation | None = None

    @property
    def payer(self) -> int | None:
        """A shared turn is charged to whoever asked last."""
        return self.debts[-1].member if self.debts else None

    @property
    def cause(self) -> Cause:
        return Cause.UNPROMPTED if self.invitation else Cause.ADDRESSED if self.messages else Cause.NOTE


def duties(deployment: Deployment, seat: Seat, invitation: Invitation | None) -> Duties | None:
    """A question goes before an invitation, and a reply that could not be posted is not paid for."""
    due = _due_debts(deployment, seat)
    if not invitation:
        return due
    if not due and deployment.clock() < invitation.until and not deployment.hindrance(seat):
        return Duties([], {}, invitation)
    for verdict in verdicts.on(deployment.db, seat.chat, invitation.message):
        if (verdict.bot, verdict.reason) == (seat.bot, Reason.JOINED):  # An edit may have made it a question.
            verdicts.revise(deployment.db, seat.chat, invitation.message, seat.bot, Reason.BUSY)
    return due


def _due_debts(deployment: Deployment, seat: Seat) -> Duties | None:
    db, now = deployment.db, deployment.clock()
    if not (owed := debts.owed(db, seat)):
        return None
    asked = messages.get(db, seat.chat, [debt.message for debt in owed if debt.message is not None])
    hindered = deployment.hindrance(seat)
    members = {debt.member for debt in owed if now - debt.date <= debts.LIFETIME}
    ignored = {member for member in members if hiding.is_ignored(db, seat.chat, member)}
    capped = {member for member in members if not deployment.caps.may_ask(member, now)}
    due = []
    with db.transaction():
        for debt in owed:
            obstacles = (
                (Reason.STALE, now - debt.date > debts.LIFETIME),
                (Reason.HIDDEN, debt.member in ignored or (debt.message is not None and debt.message not in asked)),
                (hindered, hindered is not None),
                (Reason.CAPPED, debt.member in capped),
            )
            match next((reason for reason, holds in obstacles if holds), None):
                case None:
                    due.append(debt)
                case Reason.CAPPED:
                    announce(deployment, seat, [debt], CapReached("member", "the member's hourly cap"))
                case reason:
                    write_off(deployment, seat, [debt], reason)
    return Duties(due, {debt.message: asked[debt.message] for debt in due if debt.message is not None}) if due else None


def write_off(deployment: Deployment, seat: Seat, owed: Iterable[Debt], reason: Reason) -> None:
    with deployment.db.transaction():
        for debt in owed:
            debts.write_off(deployment.db, debt)
            if debt.message is not None:
                verdicts.revise(deployment.db, seat.chat, debt.message, seat.bot, reason)


def announce(deployment: Deployment, seat: Seat, owed: Sequence[Debt], cap: CapReached) -> None:
    """One fixed notice for each cap and period, in place of an answer."""
    if not owed:
        return
    last, now = owed[-1], deployment.clock()
    kind = "daily" if cap.kind == "calls" else cap.kind
    once = {"member": f"{last.member} {now // HOUR}", "turn": f"debt {last.id}"}.get(kind, cap.period)
    with deployment.db.transaction():
        text = phrase(deployment.served[seat.chat].language, f"capped-{kind}")
        deployment.outbox.notify(f"capped {seat.chat} {kind} {once}", seat, text, last.message)
        write_off(deployment, seat, owed, Reason.CAPPED)


async def recheck_mute(deployment: Deployment, seat: Seat) -> None:
    """Telegram reports no end to a timed mute, nor a change in what all members may do. Asking is free."""
    muted = chats.standings(deployment.db, seat.chat).get(seat.bot)
    if muted is not None and deployment.clock() - muted > MUTE_RECHECK:
        can_post = await deployment.bots[seat.bot].messenger.can_post(seat.chat)
        chats.set_muted(deployment.db, seat.chat, seat.bot, None if can_post else deployment.clock())
