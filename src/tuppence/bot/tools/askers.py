"""Finds whose request a call serves. A reminder or a task is one member's; a turn may be many's."""

from tuppence.bot.tools.context import ToolContext
from tuppence.core.errors import ToolFailure
from tuppence.services.inbox import PendingReply


def askers(context: ToolContext) -> list[PendingReply]:
    """The questions of this turn, oldest first."""
    if not (found := context.speaker.askers):
        raise ToolFailure("only a member who addresses you can ask for that")
    return found


def asker_of(context: ToolContext, words: str) -> tuple[PendingReply, str]:
    """The question that a call serves, and the call's words.

    Only when there is a doubt must the words begin with a line number, which is taken off them.
    An argument for it would be paid for in every request.
    """
    index = context.line_index
    by_line = {str(index.numbers([asker.question])[0]): asker for asker in askers(context)}
    line, _, rest = words.partition(": ")
    if line in by_line:
        return by_line[line], rest
    *others, last = by_line.values()
    if any(other.member != last.member for other in others):
        forms = " or ".join(f'"{number}: "' for number in list(by_line)[-8:])
        how = "Call again, starting the words with the request's line"
        raise ToolFailure(f"not done: whose is it? {how}: {forms}")
    return last, words
