"""`/stop`: ends a member's own tasks. An admin's ends everyone's."""

from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.tasks.queue import Tasks


def stop_rule(tasks: Tasks) -> CommandRule:
    def carry_out(context: CommandContext) -> str:
        stopped = tasks.stop(context.chat, None if context.by_admin else context.member)
        return context.words("stop-done" if stopped else "stop-none", count=stopped)

    return CommandRule("stop", carry_out, asks_if_admin=True, is_rare=True)
