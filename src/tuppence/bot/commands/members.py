"""What anyone may ask for. Each function runs within a transaction, and returns the answer."""

import re

from tuppence.archive import chats, erasure, hiding, ledger, messages, pins, reports
from tuppence.bot.commands.context import CommandContext
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.services.reports.why import explain

MOST_PINS, PIN_CHARACTERS = 10, 200
GOAL_CHARACTERS = 80


def status(context: CommandContext) -> str:
    db, caps, chat, now = (
        context.db,
        context.deployment.caps,
        context.conversation.chat,
        context.deployment.clock(),
    )
    today = figures(db, chat=chat, since=caps.midnight(now))
    tokens = next(
        (each.tokens for each in reports.contexts(db, chat) if each[:3] == context.conversation), 0
    )
    cap, ever = caps.shared(chat, now)[-1].dollars, ledger.spent(db, chat, "")
    lines = [
        context.words("status-spent", today=money(today.dollars), cap=money(cap), ever=money(ever)),
        context.words(
            "status-replies",
            replies=today.replies,
            each=money(today.dollars_per_reply),
            hits=today.hits,
        ),
        context.words("status-decider", calls=today.decider_calls, failures=today.decider_failures),
        context.words("status-context", tokens=tokens),
    ]
    if chats.state(db, chat).paused:
        lines.append(context.words("paused"))
    for task in context.catalog.tasks.running(chat):
        name, minutes = reports.name_of(db, chat, task.member), int(now - task.started) // 60
        lines.append(
            context.words(
                "status-task", name=name, minutes=minutes, goal=task.goal[:GOAL_CHARACTERS]
            )
        )
    return "\n".join(lines)


def why(context: CommandContext) -> str:
    """Of the message that it replies to, or else of the one before it."""
    deployment, db, asked = context.deployment, context.db, context.message
    target = asked.reply_to or next(
        (m.id for m in messages.newest(db, asked.place, 1, before=asked.id)), 0
    )
    own = deployment.served[asked.chat]
    chatty = deployment.served.is_chatty(asked.chat)
    return explain(db, asked.chat, target, own.language, chatty=chatty, now=deployment.clock())


def ignore_me(context: CommandContext) -> str:
    """Not a toggle: whoever repeats it for want of an answer must stay hidden."""
    on = context.argument.lower() != "off"
    hiding.ignore(
        context.db, context.conversation.chat, context.message.sender.id, by_admin=False, on=on
    )
    if not on and hiding.is_ignored(
        context.db, context.conversation.chat, context.message.sender.id
    ):
        return context.words("ignoreme-still")
    return context.words("ignoreme-on" if on else "ignoreme-off")


def remember(context: CommandContext) -> str:
    db, chat, member, text = (
        context.db,
        context.conversation.chat,
        context.message.sender.id,
        context.argument,
    )
    pinned = pins.of(db, chat, member)
    if not text:
        listed = "\n".join(f"{number}. {words}" for number, words in enumerate(pinned.values(), 1))
        return (
            context.words("remember-list", pins=listed)
            if pinned
            else context.words("remember-none")
        )
    if removal := re.fullmatch(r"remove\s+(\d{1,9}|all)", text, re.IGNORECASE):
        doomed = [
            pin
            for number, pin in enumerate(pinned, 1)
            if removal[1].lower() in (str(number), "all")
        ]
        for pin in doomed:
            pins.remove(db, chat, pin)
        return context.words("remember-removed" if doomed else "remember-no such")
    if len(text) > PIN_CHARACTERS:
        return context.words("remember-too long", most=PIN_CHARACTERS)
    if text not in pinned.values():
        if len(pinned) >= MOST_PINS:
            return context.words("remember-full", most=MOST_PINS)
        pins.add(db, chat, member, text)
    return context.words("remember-kept")


def forget_me(context: CommandContext) -> str:
    """It is written down at once, so that the next start finishes what a crash cuts short."""
    if context.argument.lower() not in ("yes", "确认"):
        return context.words("forgetme-confirm")
    chat, member = context.conversation.chat, context.message.sender.id
    context.catalog.tasks.stop(chat, member)
    erasure.begin(context.db, chat, member, context.deployment.clock())
    context.deployment.background.spawn(_finish_erasing(context))
    return context.words("forgetme-begun")


async def _finish_erasing(context: CommandContext) -> None:
    async with context.erasing:
        await erasure.finish(context.db)
    context.follow_up(context.words("forgetme-done"))


def stop(context: CommandContext) -> str:
    stopped = context.catalog.tasks.stop(
        context.conversation.chat, None if context.by_admin else context.message.sender.id
    )
    return context.words("stop-done", count=stopped) if stopped else context.words("stop-none")
