"""The command that erases a member, a message, a chat or the past."""

import re
import time
from collections.abc import Iterable
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tuppence.core.terminal import printable
from tuppence.owner.cli.common import DEFAULT_CONFIG, AnId, Archive, ConfigPath, opened
from tuppence.owner.words import refusal, say, words


def forget(
    member: Annotated[str | None, typer.Argument()] = None,
    chat: AnId = None,
    before: str | None = None,
    yes: Annotated[bool, typer.Option("--yes", "-y")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Erase a member, a message, a whole chat or the past, for good.

    :param member: An id, an @username or a whole name. Instead: a message's link.
    :param chat: Only this chat, listed or not. Alone: all of it.
    :param before: Instead: everyone's messages from before this day.
    :param yes: Do not ask first.
    """
    import asyncio

    from tuppence.archive.erasing import erasure
    from tuppence.archive.searching.search import period
    from tuppence.archive.talk import chats, links
    from tuppence.services.privacy import forgetting
    from tuppence.workspace.attachments import remove_workspace

    def confirm(key: str, **blanks: object) -> None:
        if not yes:
            typer.confirm(printable(words("erase-sure", what=words(key, **blanks))), abort=True)

    with opened(config) as archive:
        db = archive.db
        now = time.time()
        chat = chat and archive.served.current_id(chat)
        stored = chats.stored(db)
        erased = 0
        match member, chat, before:
            case str(), _, None if member:
                who = printable(member)
                if (message := links.message_at(db, who)) and chat in (None, message.chat):
                    confirm("erase-message", name=message.sender.name, text=message.text[:60])
                    _, erased = forgetting.drop_message(db, message.chat, message.id)
                else:
                    id = _member(archive, who, [chat] if chat else stored)
                    confirm("erase-member", name=who, id=id, chat=chat or "every chat")
                    forgetting.forget_member(db, chat, id, now)
            case None, None, str() if before:
                date, _ = period(before, None, ZoneInfo(archive.config.settings.defaults.timezone))
                if date > now:
                    raise refusal("erase-future")
                confirm("erase-before", day=before)
                erasure.begin_before(db, date)
            case None, int(chat), None if chats.is_known(db, chat):
                state = chats.state(db, chat)
                confirm("erase-chat", id=chat, title=state.title)
                forgetting.forget_chat(db, chat, now)
                remove_workspace(archive.config.data / "workspaces" / str(state.slot))
            case _:
                rows = (
                    words(
                        "erase-listed" if id in archive.served else "erase-unlisted",
                        id=id,
                        title=title,
                    )
                    for id, title in stored.items()
                )
                raise refusal("erase-usage", chats="".join(rows) or " none")
        say("erase-done", count=erased + asyncio.run(forgetting.finish_erasures(db)))


def _member(archive: Archive, who: str, chats: Iterable[int]) -> int:
    """The id of the one member whom `who` names. Raises `OwnerError` for none, or several."""
    from tuppence.archive.searching.search import members

    if re.fullmatch(r"-?[1-9]\d{0,17}", who):
        return int(who)
    ids = sorted({id for chat in chats for id in members(archive.db, chat, who, partly=False)})
    if len(ids) != 1:
        raise refusal("erase-several" if ids else "erase-nobody", name=who, ids=ids)
    return ids[0]
