"""The command that erases a member, a message, a chat or the past."""

import time
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable
from tuppence.owner.cli.common import DEFAULT_CONFIG, Archive, ConfigPath, an_id, opened


def forget(
    member: Annotated[
        str | None,
        typer.Argument(help="An id, an @username or a whole name. Instead: a message's link."),
    ] = None,
    chat: Annotated[
        int | None,
        typer.Option(callback=an_id, help="Only this chat, listed or not. Alone: all of it."),
    ] = None,
    before: Annotated[
        str | None, typer.Option(help="Instead: everyone's messages from before this day.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Erase a member, a message, a whole chat or the past, for good."""
    import asyncio

    from tuppence.archive import chats, links
    from tuppence.archive.erasing import erasure
    from tuppence.archive.searching.search import period
    from tuppence.services.privacy import forgetting
    from tuppence.workspace.removal import remove_workspace

    def confirm(what: str) -> None:
        if not yes:
            typer.confirm(printable(f"Erase {what}? It cannot be undone."), abort=True)

    with opened(config) as archive:
        db = archive.db
        chat = chat and archive.served.current_id(chat)
        erased = 0
        if member and before is None:
            who = printable(member)
            if (message := links.message_at(db, who)) and chat in (None, message.chat):
                confirm(f"the message of {message.sender.name}: {message.text[:60]!r}")
                _, erased = forgetting.drop_message(db, message.chat, message.id)
            else:
                id = _member(archive, who, chat)
                confirm(f"all from {who!r} (id {id}) in {chat or 'every chat'}")
                forgetting.forget_member(db, chat, id, time.time())
        elif before and member is None and not chat:
            date, _ = period(before, None, ZoneInfo(archive.config.settings.defaults.timezone))
            if date > time.time():
                raise OwnerError(
                    "--before lies in the future, so new messages would be lost too; "
                    "give a past day."
                )
            confirm(f"everyone's messages before {before} in every chat")
            erasure.begin_before(db, date)
        elif chat and member is None and before is None:
            if not chats.is_known(db, chat):
                raise OwnerError(f"The archive has no chat {chat}.{_stored_chats(archive)}")
            state = chats.state(db, chat)
            title = f" ({state.title})" if state.title else ""
            confirm(f"all messages, pins, reminders and workspace files of chat {chat}{title}")
            forgetting.forget_chat(db, chat, time.time())
            remove_workspace(archive.config.data / "workspaces" / str(state.slot))
        else:
            raise OwnerError(
                "Name a member or a message's link, with or without --chat; "
                f"or give only --chat, or only --before.{_stored_chats(archive)}"
            )
        erased += asyncio.run(forgetting.finish_erasures(db))
        print(f"Erased {erased:,} messages. Any backups still hold them.")


def _member(archive: Archive, who: str, chat: int | None) -> int:
    """The id of the one member whom `who` names. Raises `OwnerError` for none, or several."""
    from tuppence.archive.chats import stored
    from tuppence.archive.searching.search import members

    if who.removeprefix("-").isdecimal() and 0 < abs(int(who)) < 2**63:
        return int(who)
    chats = [chat] if chat else stored(archive.db)
    ids = sorted({id for each in chats for id in members(archive.db, each, who, partly=False)})
    if len(ids) > 1:
        raise OwnerError(f"Several members have been called {who}; give one of their ids: {ids}.")
    if not ids:
        raise OwnerError(
            f"No stored message is at {who}; `tuppence search` shows each as CHAT/MESSAGE."
            if "/" in who
            else f"Nobody is called {who}; `tuppence search --json` shows each sender's id."
        )
    return ids[0]


def _stored_chats(archive: Archive) -> str:
    from tuppence.archive.chats import stored

    lines = [
        f"\n  {id}  {printable(title)}{'' if id in archive.served else '  (not listed)'}"
        for id, title in stored(archive.db).items()
    ]
    return f" These chats are stored:{''.join(lines)}" if lines else ""
