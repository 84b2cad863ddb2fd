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

from tuppence.archive.database import SEARCHES, Database, in_thread
from tuppence.archive.memory import documents
from tuppence.archive.work import outside
from tuppence.bot.tools.context import Output, Tool, ToolContext
from tuppence.core.errors import ToolFailure
from tuppence.models.types import Answer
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
        """Raises `ToolFailure` if outside text may have told the model to make this link up."""
        if not (address := address_of(link)):
            raise ToolFailure("that is not a valid URL")
        turn = context.charge.turn
        has_read = (
            context.follows_outside_text or not turn or outside.was_read_in_chat(self.db, turn)
        )
        if has_read and not outside.was_found(self.db, context.archive.slot, address):
            look = partial(authors, chat=context.conversation.chat, link=link)
            by_member, names_host = await in_thread(SEARCHES, self.db, look)
            # A post that outside text dictated may live on in a summary.
            if not by_member and (names_host or not _starts_afresh(context)):
                raise ToolFailure(MADE_UP)

    def note_visit(self, context: ToolContext, host: str) -> None:
        outside.note_visit(self.db, context.charge.turn, host)

    def note_read(self, context: ToolContext) -> None:
        """Call it before outside text is handed to the model or a script."""
        outside.note_read(self.db, context.charge.turn)

    async def note_result(
        self, context: ToolContext, text: str, *, asked: str, links: Iterable[str] = ()
    ) -> None:
        """Lets `links` be fetched, and the text's addresses at hosts that were not `asked` for."""
        found = await asyncio.to_thread(_unprompted_addresses, text, asked.lower())
        self._note(context, found.union(filter(None, map(address_of, links))), is_found=True)

    def watched(self, tool: Tool) -> Tool:
        """A server's tool, with its calls and results recorded."""

        async def run(context: ToolContext, arguments: Mapping[str, Any]) -> Output:
            asked = _as_text(arguments)
            # The server may store them, and give them back in another call.
            self._note(context, await asyncio.to_thread(addresses_in, asked), is_found=False)
            self.note_visit(context, tool.spec.name)
            self.note_read(context)  # Its errors are its own words too.
            output = await tool.run(context, arguments)
            await self.note_result(context, f"{output.text}\n{_as_text(output.data)}", asked=asked)
            return output

        return replace(tool, run=run)

    def _note(self, context: ToolContext, addresses: set[str], *, is_found: bool) -> None:
        outside.note_addresses(
            self.db, context.archive.slot, addresses, context.clock(), is_found=is_found
        )


def authors(db: Database, chat: int, link: str) -> tuple[bool, bool]:
    """Whether a member or a document has the link, and if not, whether our posts name its host."""
    address = address_of(link) or ""
    if address in addresses_in(documents.words_with(db, chat, host_of(link))):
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


def _starts_afresh(context: ToolContext) -> bool:
    """Whether the model has seen only what members wrote: these are its epoch's first calls.

    Outside text may be in a document.
    It may have dictated a task's goal, a reminder, or any of our posts.
    """
    speaker, index = context.turn_speaker, context.line_index
    if not speaker or context.follows_outside_text or index.notes_for or index.documents:
        return False
    shown = context.archive.get(index.shown_after(0)).values()
    calling = [step for step in speaker.epoch.steps if isinstance(step, Answer) and step.calls]
    return len(calling) == 1 and all(message.sender.kind != "bot" for message in shown)


def _unprompted_addresses(text: str, asked: str) -> set[str]:
    return {address for address in addresses_in(text) if host_of(address) not in asked}


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\\n", " ")
