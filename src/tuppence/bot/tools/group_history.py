"""`group_history`: searches a group from the private chat of an owner who has picked it."""

from dataclasses import replace

from tuppence.archive.chat_archive import ChatArchive
from tuppence.archive.database import Database
from tuppence.archive.talk.chats import note_search
from tuppence.bot.tools.context import Output, Tool, ToolContext
from tuppence.bot.tools.history import LISTED, history_tool
from tuppence.bot.tools.tool import tool
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import contain
from tuppence.context.names import plain_name
from tuppence.context.tokens import clip
from tuppence.core.errors import ToolFailure
from tuppence.services.chats import Chats

DESCRIPTION = "Search the talk of your owner's group. since, until: YYYY-MM-DD."
MESSAGE_TOKENS = 100


def group_history_tool(db: Database, chats: Chats) -> Tool:
    history = history_tool(None)

    @tool(DESCRIPTION, in_scripts=False, needs_epoch=True)
    async def group_history(
        context: ToolContext, query: str = "", sender: str = "", since: str = "", until: str = ""
    ) -> Output:
        owner = context.conversation.chat
        if not (group := chats.searched_from(owner)):
            raise ToolFailure("no group is open to this chat")
        note_search(db, group, owner)  # From now on, hiding a message there ends this epoch.
        # Its lines get no numbers, since nothing in this chat can reply to them.
        in_group = replace(
            context,
            archive=ChatArchive(db, group),
            line_index=LineIndex(),
            turn_speaker=None,
            in_script=True,
        )
        wanted = {"query": query, "sender": sender, "since": since, "until": until}
        found = (await history.run(in_group, wanted)).data["messages"]
        lines = [
            f"[{each['date'][:16]}] {plain_name(each['sender'])}: "
            + contain(clip(each["text"], MESSAGE_TOKENS))
            for each in found[-LISTED:]
        ]
        heading = f"In {contain(chats.title(group))}:"
        return Output("\n".join([heading, *(lines or ["nothing found"])]))

    return group_history
