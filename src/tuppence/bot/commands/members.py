"""What anyone may ask for. Each function runs within a transaction, and returns the answer."""

import re

from tuppence.archive import chats, erasure, hiding, ledger, messages, pins, reports
from tuppence.bot.commands.context import Order
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.services.reports.why import explain

MOST_PINS, PIN_CHARACTERS = 10, 200
GOAL_CHARACTERS = 80


def status(order: Order) -> str:
    db, caps, chat, now = order.db, order.deployment.caps, order.seat.chat, order.deployment.clock()
    today = figures(db, chat=chat, since=caps.midnight(now))
    context = next((each.tokens for each in reports.contexts(db, chat) if each[:3] == order.seat), 0)
    cap, ever = caps.shared(chat, now)[-1].dollars, ledger.spent(db, chat, "")
    lines = [
        order.words("status-spent", today=money(today.dollars), cap=money(cap), ever=money(ever)),
        order.words("status-replies", replies=today.replies, each=money(today.dollars_per_reply), hits=today.hits),
        order.words("status-decider", calls=today.decider_calls, failures=today.decider_failures),
        order.words("status-context", tokens=context),
    ]
    if chats.state(db, chat).paused:
        lines.append(order.words("paused"))
    for task in order.catalog.tasks.running(chat):
        name, minutes = reports.name_of(db, chat, task.member), int(now - task.started) // 60
        lines.append(order.words("status-task", name=name, minutes=minutes, goal=task.goal[:GOAL_CHARACTERS]))
    return "\n".join(lines)


def why(order: Order) -> str:
    """Of the message that it replies to, or else of the one before it."""
    deployment, db, asked = order.deployment, order.db, order.message
    target = asked.reply_to or next((m.id for m in messages.newest(db, asked.place, 1, before=asked.id)), 0)
    own = deployment.served[asked.chat]
    chatty = deployment.served.is_chatty(asked.chat)
    return explain(db, asked.chat, target, own.language, chatty=chatty, now=deployment.clock())


def ignore_me(order: Order) -> str:
    """Not a toggle: whoever repeats it for want of an answer must stay hidden."""
    on = order.argument.lower() != "off"
    hiding.ignore(order.db, order.seat.chat, order.message.sender.id, by_admin=False, on=on)
    if not on and hiding.is_ignored(order.db, order.seat.chat, order.message.sender.id):
        return order.words("ignoreme-still")
    return order.words("ignoreme-on" if on else "ignoreme-off")


def remember(order: Order) -> str:
    db, chat, member, text = order.db, order.seat.chat, order.message.sender.id, order.argument
    pinned = pins.of(db, chat, member)
    if not text:
        listed = "\n".join(f"{number}. {words}" for number, words in enumerate(pinned.values(), 1))
        return order.words("remember-list", pins=listed) if pinned else order.words("remember-none")
    if removal := re.fullmatch(r"remove\s+(\d{1,9}|all)", text, re.IGNORECASE):
        doomed = [pin for number, pin in enumerate(pinned, 1) if removal[1].lower() in (str(number), "all")]
        for pin in doomed:
            pins.remove(db, chat, pin)
        return order.words("remember-removed" if doomed else "remember-no such")
    if len(text) > PIN_CHARACTERS:
        return order.words("remember-too long", most=PIN_CHARACTERS)
    if text not in pinned.values():
        if len(pinned) >= MOST_PINS:
            return order.words("remember-full", most=MOST_PINS)
        pins.add(db, chat, member, text)
    return order.words("remember-kept")


def forget_me(order: Order) -> str:
    """It is written down at once, so that the next start finishes what a crash cuts short."""
    if order.argument.lower() not in ("yes", "确认"):
        return order.words("forgetme-confirm")
    chat, member = order.seat.chat, order.message.sender.id
    order.catalog.tasks.stop(chat, member)
    erasure.begin(order.db, chat, member, order.deployment.clock())
    order.deployment.background.spawn(_finish_erasing(order))
    return order.words("forgetme-begun")


async def _finish_erasing(order: Order) -> None:
    async with order.erasing:
        await erasure.finish(order.db)
    order.follow_up(order.words("forgetme-done"))


def stop(order: Order) -> str:
    stopped = order.catalog.tasks.stop(order.seat.chat, None if order.by_admin else order.message.sender.id)
    return order.words("stop-done", count=stopped) if stopped else order.words("stop-none")
