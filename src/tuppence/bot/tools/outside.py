"""Keeps a chat's words from leaving in a web address.

Outside text may tell the model to fetch `their.site/?q=` followed by what was said. So once it has
seen any, it may fetch only addresses that somebody else wrote: a member, a result or a page.
"""

import asyncio
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tuppence.archive import outside
from tuppence.archive.database import Database
from tuppence.archive.threads import SEARCHES, in_thread
from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.web.links import address_of, addresses_in, host_of

MADE_UP = (
    "after outside text, only an address copied exactly from a member's message, a result or a "
    "page can be read; search for it, or ask for the link"
)


@dataclass(frozen=True)
class OutsideText:
    """What each chat has read from outside, and so where it may go next."""

    db: Database

    async def admit(self, context: ToolContext, link: str) -> None:
        """Raises `ToolError` if outside text may have told the model to make this link up."""
        if not (address := address_of(link)):
            raise ToolError("that is not a valid URL")
        if outside.was_found(self.db, context.archive.slot, address):
            return
        turn = context.charge.turn
        if context.follows_outside_text or not turn or outside.was_read_in_chat(self.db, turn):
            look = partial(authors, chat=context.conversation.chat, link=link)
            by_member, names_host = await in_thread(SEARCHES, self.db, look)
            # A post that outside text dictated may live on in a summary.
            if not by_member and (names_host or self._is_in_sight(context)):
                raise ToolError(MADE_UP)

    def note_visit(self, context: ToolContext, host: str) -> None:
        if turn := context.charge.turn:
            outside.note_visit(self.db, turn, host)

    def note_read(self, context: ToolContext) -> None:
        """Call it before outside text is handed to the model or a script."""
        if turn := context.charge.turn:
            outside.note_read(self.db, turn)

    async def note_result(
        self, context: ToolContext, text: str, *, asked: str, links: Iterable[str] = ()
    ) -> None:
        """Lets `links` be fetched, and the text's addresses at hosts that were not `asked` for."""
        found = await asyncio.to_thread(_unprompted_addresses, text, asked.lower())
        self._note(context, found.union(filter(None, map(address_of, links))))

    def watched(self, tool: Tool) -> Tool:
        """A server's tool, with its calls and results recorded."""

        async def run(context: ToolContext, arguments: Mapping[str, Any]) -> Output:
            asked = _as_text(arguments)
            # The server may store them, and give them back in another call.
            written = await asyncio.to_thread(addresses_in, asked)
            self._note(context, written, is_found=False)
            self.note_visit(context, tool.spec.name)
            self.note_read(context)  # Its errors are its own words too.
            output = await tool.run(context, arguments)
            await self.note_result(context, f"{output.text}\n{_as_text(output.data)}", asked=asked)
            return output

        return replace(tool, run=run)

    def _is_in_sight(self, context: ToolContext) -> bool:
        """Whether the model may be following outside text, in a chat that has read some.

        Such text may have dictated a task's goal, or any of our posts, and those in turn the next.
        """
        turn = context.charge.turn
        if context.follows_outside_text or not turn or not context.turn_speaker:
            return True
        shown = context.archive.get(context.line_index.shown_after(0)).values()
        if any(message.sender.kind == "bot" for message in shown):
            return True
        return outside.is_in_epoch(self.db, context.conversation, turn)

    def _note(self, context: ToolContext, addresses: set[str], *, is_found: bool = True) -> None:
        outside.note_addresses(
            self.db, context.archive.slot, addresses, context.clock(), is_found=is_found
        )


def authors(db: Database, chat: int, link: str) -> tuple[bool, bool]:
    """Whether a member wrote the link, and, if not, whether one of our posts names its host."""
    address = address_of(link) or ""
    if address in addresses_in(outside.pinned_words(db, chat)):
        return True, False
    # Thousands of messages may link to one host, and this test is far quicker than reading them.
    plain_path = address.partition("/")[2].partition("%")[0]
    names_host = False
    for is_ours, words in outside.mentions(db, chat, host_of(link)):
        if is_ours:
            names_host = True
        elif plain_path in words and address in addresses_in(words):
            return True, names_host
    return False, names_host


def _unprompted_addresses(text: str, asked: str) -> set[str]:
    return {address for address in addresses_in(text) if host_of(address) not in asked}


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\\n", " ")
