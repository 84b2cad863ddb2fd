"""The command that erases a member, a message, a chat or the past."""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable
from tuppence.owner.cli.common import DEFAULT_CONFIG, Archive, ConfigPath, an_id, opened

Plan = tuple[str, Callable[[], int | None]]
"""What is to be erased, in words, and the call that begins it and says how many went at once."""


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

    from tuppence.services.privacy.forgetting import finish_erasures

    with opened(config) as archive:
        chat = chat and archive.served.current_id(chat)
        if member and before is None:
            what, begin = _plan_member_or_message(archive, printable(member), chat)
        elif before and member is None and not chat:
            what, begin = _plan_past(archive, before)
        elif chat and member is None and before is None:
            what, begin = _plan_chat(archive, chat)
        else:
            raise OwnerError(
                "Name a member or a message's link, with or without --chat; "
                f"or give only --chat, or only --before.{_stored_chats(archive)}"
            )
        if not yes:
            typer.confirm(f"Erase {what}? It cannot be undone.", abort=True)
        erased = (begin() or 0) + asyncio.run(finish_erasures(archive.db))
        print(f"Erased {erased:,} messages. Any backups still hold them.")


def _plan_member_or_message(archive: Archive, who: str, chat: int | None) -> Plan:
    from tuppence.archive import links
    from tuppence.archive.chats import stored
    from tuppence.archive.searching.search import members
    from tuppence.services.privacy import forgetting

    db = archive.db
    if (message := links.message_at(db, who)) and chat in (None, message.chat):
        what = printable(f"the message of {message.sender.name}: {message.text[:60]!r}")
        return what, lambda: forgetting.drop_message(db, message.chat, message.id)[1]
    ids = {
        id
        for each in ([chat] if chat else stored(db))
        for id in members(db, each, who, partly=False)
    }
    if who.removeprefix("-").isdecimal() and 0 < abs(int(who)) < 2**63:
        ids = {int(who)}
    if len(ids) > 1:
        raise OwnerError(
            f"Several members have been called {who}; give one of their ids: {sorted(ids)}."
        )
    if not ids:
        raise OwnerError(
            f"No stored message is at {who}; `tuppence search` shows each as CHAT/MESSAGE."
            if "/" in who
            else f"Nobody is called {who}; `tuppence search --json` shows each sender's id."
        )
    [id] = ids

    def begin() -> None:
        forgetting.forget_member(db, chat, id, time.time())

    return f"all from {who!r} (id {id}) in {chat or 'every chat'}", begin


def _plan_past(archive: Archive, before: str) -> Plan:
    from tuppence.archive.erasing.erasure import begin_before
    from tuppence.archive.searching.search import period

    date, _ = period(before, None, ZoneInfo(archive.config.settings.defaults.timezone))
    if date > time.time():
        raise OwnerError(
            "--before lies in the future, so new messages would be lost too; give a past day."
        )
    what = f"everyone's messages before {before} in every chat"
    return what, partial(begin_before, archive.db, date)


def _plan_chat(archive: Archive, chat: int) -> Plan:
    from tuppence.archive import chats
    from tuppence.services.privacy.forgetting import forget_chat
    from tuppence.workspace.removal import remove_workspace

    if not chats.is_known(archive.db, chat):
        raise OwnerError(f"The archive has no chat {chat}.{_stored_chats(archive)}")
    state = chats.state(archive.db, chat)

    def begin() -> None:
        forget_chat(archive.db, chat, time.time())
        remove_workspace(archive.config.data / "workspaces" / str(state.slot))

    title = f" ({printable(state.title)})" if state.title else ""
    return f"all messages, pins, reminders and workspace files of chat {chat}{title}", begin


def _stored_chats(archive: Archive) -> str:
    from tuppence.archive.chats import stored

    lines = [
        f"\n  {id}  {printable(title)}{'' if id in archive.served else '  (not listed)'}"
        for id, title in stored(archive.db).items()
    ]
    return f" These chats are stored:{''.join(lines)}" if lines else ""
