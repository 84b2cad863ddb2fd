"""What admins and owners may ask for. Each function runs within a transaction, and returns the answer."""

import re

from tuppence.archive import chats, conversations, hiding, summaries
from tuppence.bot.commands.context import CommandContext


def pause(context: CommandContext) -> str:
    chats.set_paused(context.db, context.conversation.chat, True)
    return context.words("paused")


def resume(context: CommandContext) -> str:
    chats.set_paused(context.db, context.conversation.chat, False)
    return context.words("resumed")


def ignore(context: CommandContext) -> str:
    if not context.parent or context.parent.sender.id in context.deployment.bots:
        return context.words("ignore-how")
    on = context.argument.lower() != "off"
    hiding.ignore(
        context.db, context.conversation.chat, context.parent.sender.id, by_admin=True, on=on
    )
    return context.words("ignore-on" if on else "ignore-off")


def drop(context: CommandContext) -> str:
    if context.message.reply_to is None:
        return context.words("drop-how")
    hiding.hide(
        context.db,
        context.conversation.chat,
        [context.message.reply_to],
        "an admin dropped a message",
    )
    return context.words("drop-done")


def compact(context: CommandContext) -> str:
    context.deployment.background.spawn(_compact(context))
    return context.words("compact-begun")


async def _compact(context: CommandContext) -> None:
    if summarised := await context.agent.summariser.summarise(context.conversation):
        _end_epochs(context, "an owner sent /compact")
    context.follow_up(context.words("compact-done" if summarised else "compact-failed"))


def reset(context: CommandContext) -> str:
    summaries.put(context.db, context.conversation.place, summaries.Summary())
    _end_epochs(context, "an owner sent /reset")
    return context.words("reset-done")


def _end_epochs(context: CommandContext, reason: str) -> None:
    """A place's bots share its summary."""
    for bot in context.deployment.bots:
        conversations.end_epoch(context.db, context.conversation._replace(bot=bot), reason)


def set_chattiness(context: CommandContext) -> str:
    if not (
        found := re.fullmatch(
            r"chattiness\s+(?:default|(0|0?\.\d+|1|1\.0+))", context.argument.lower()
        )
    ):
        return context.words("set-how")
    chats.set_chattiness(
        context.db, context.conversation.chat, float(found[1]) if found[1] else None
    )
    return (
        context.words("set-done", value=float(found[1]))
        if found[1]
        else context.words("set-default")
    )
