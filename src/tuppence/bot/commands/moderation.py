"""What admins and owners may ask for. Each function runs within a transaction, and returns the answer."""

import re

from tuppence.archive import chats, conversations, hiding, summaries
from tuppence.bot.commands.context import Order


def pause(order: Order) -> str:
    chats.set_paused(order.db, order.seat.chat, True)
    return order.words("paused")


def resume(order: Order) -> str:
    chats.set_paused(order.db, order.seat.chat, False)
    return order.words("resumed")


def ignore(order: Order) -> str:
    if not order.parent or order.parent.sender.id in order.deployment.bots:
        return order.words("ignore-how")
    on = order.argument.lower() != "off"
    hiding.ignore(order.db, order.seat.chat, order.parent.sender.id, by_admin=True, on=on)
    return order.words("ignore-on" if on else "ignore-off")


def drop(order: Order) -> str:
    if order.message.reply_to is None:
        return order.words("drop-how")
    hiding.hide(order.db, order.seat.chat, [order.message.reply_to], "an admin dropped a message")
    return order.words("drop-done")


def compact(order: Order) -> str:
    order.deployment.background.spawn(_compact(order))
    return order.words("compact-begun")


async def _compact(order: Order) -> None:
    if summarised := await order.agent.summariser.summarise(order.seat):
        _end_epochs(order, "an owner sent /compact")
    order.follow_up(order.words("compact-done" if summarised else "compact-failed"))


def reset(order: Order) -> str:
    summaries.put(order.db, order.seat.place, summaries.Summary())
    _end_epochs(order, "an owner sent /reset")
    return order.words("reset-done")


def _end_epochs(order: Order, reason: str) -> None:
    """A place's bots share its summary."""
    for bot in order.deployment.bots:
        conversations.end_epoch(order.db, order.seat._replace(bot=bot), reason)


def set_chattiness(order: Order) -> str:
    if not (found := re.fullmatch(r"chattiness\s+(?:default|(0|0?\.\d+|1|1\.0+))", order.argument.lower())):
        return order.words("set-how")
    chats.set_chattiness(order.db, order.seat.chat, float(found[1]) if found[1] else None)
    return order.words("set-done", value=float(found[1])) if found[1] else order.words("set-default")
