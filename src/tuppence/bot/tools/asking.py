"""Whose request a call serves. A reminder or a task is one member's, though a turn may answer several."""

from typing import NamedTuple

from tuppence.archive import pending
from tuppence.bot.tools.context import ToolContext, ToolError


class Asker(NamedTuple):
    member: int
    message: int
    date: float


def askers(context: ToolContext) -> list[Asker]:
    """Oldest first. Notes do not count, or a task's result or a reminder could start the next, without end."""
    found = [
        Asker(debt.member, debt.message, debt.date)
        for debt in pending.owed(context.deployment.db, context.conversation)
        if debt.message is not None and debt.turn is not None and debt.turn == context.charge.turn
    ]
    if not found:
        raise ToolError("only a member who addresses you can ask for that")
    return found


def asker_of(context: ToolContext, words: str) -> tuple[Asker, str]:
    """Only when there is a doubt must the words begin with a line number, which is taken off them.

    An argument for it would be paid for in every request.
    """
    by_line = {str(context.line_index.number(asker.message)): asker for asker in askers(context)}
    line, _, rest = words.partition(": ")
    if line in by_line:
        return by_line[line], rest
    *others, last = by_line.values()
    if any(other.member != last.member for other in others):
        forms = " or ".join(f'"{number}: "' for number in list(by_line)[-8:])
        raise ToolError(
            f"not done: whose is it? Call again, starting the words with the request's line: {forms}"
        )
    return last, words
