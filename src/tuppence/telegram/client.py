"""One bot's account on Telegram. It tries everything once: the caller paces and retries."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Self

import httpx2

from tuppence.core.chat import FileHandle, Media, Place, Sender, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import (
    LARGEST_DOWNLOAD,
    ChatFacts,
    Delivered,
    Outcome,
    Part,
    Reaction,
    Refused,
    Text,
    TimeStamp,
    Unavailable,
)
from tuppence.telegram.api import Api, BadToken, RequestFailed, given
from tuppence.telegram.markdown.writer import from_markdown, from_plain
from tuppence.telegram.messages import read_file, read_message, read_party
from tuppence.telegram.raw import UNREADABLE, Raw
from tuppence.telegram.reactions import ALL_REACTIONS, nearest_reaction
from tuppence.telegram.requests import pack, request_for
from tuppence.telegram.safeguards import safeguard, unformatted
from tuppence.telegram.splitting import split
from tuppence.telegram.updates import is_in, may_post

TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")
BAD_ENTITIES = re.compile(r"(?i)entit|\burl|user not found|access to the user")
REJECTED_TOKEN = (
    "Telegram rejected the token of {bot}; get the current one from @BotFather and put it in .env."
)
# Telegram's name for whom a menu is for, by their role and by whether it is for one chat.
SCOPES: dict[tuple[object, bool], str] = {
    ("everyone", False): "default",
    ("everyone", True): "chat",
    ("admins", False): "all_chat_administrators",
    ("admins", True): "chat_administrators",
}


@dataclass
class Telegram:
    """A `Messenger`. Make one with `connect`."""

    api: Api
    me: Sender
    reads_all_messages: bool = True  # Its privacy mode is off.

    pack = staticmethod(pack)

    @classmethod
    async def connect(
        cls,
        token: str,
        *,
        api_url: str,
        proxy: str | None = None,
        token_hint: str = "",
    ) -> Self:
        """Logs in. Raises `Unavailable` if a retry may help.

        A bad token raises `OwnerError`, whose words end with `token_hint`.
        """
        if not TOKEN.fullmatch(token):
            raise OwnerError(
                "That is not a bot token; "
                f"copy all of it from @BotFather (digits, a colon, then letters).{token_hint}"
            )
        try:
            api = await asyncio.to_thread(Api, token, api_url.rstrip("/"), proxy)
        except (ValueError, httpx2.InvalidURL):
            raise OwnerError(
                "Telegram's proxy is unusable; set `telegram.proxy` to http://… or socks5://…."
            ) from None
        try:
            me = await api.call("getMe")
        except BaseException as problem:
            await api.close()
            if isinstance(problem, BadToken):
                bot = f"bot {token.partition(':')[0]}"
                raise OwnerError(REJECTED_TOKEN.format(bot=bot) + token_hint) from None
            raise
        return cls(api, read_party(me), bool(me.can_read_all_group_messages))

    async def close(self) -> None:
        await self.api.close()

    def last_response(self) -> TimeStamp | None:
        """The time on the server's last response, if it tells the time."""
        return self.api.last_response

    async def webhook(self) -> str:
        """The URL of the bot's webhook, or "" if it has none. Raises `Unavailable`."""
        return (await self.api.call("getWebhookInfo")).url or ""

    async def set_commands(
        self,
        commands: Sequence[tuple[str, str]],
        chat: int | None,
        whose: Literal["everyone", "admins"] | int,
    ) -> None:
        """Sets a menu of (name, description)s, in one chat or in all. Raises `Unavailable`.

        A user sees the narrowest menu that is theirs; an empty one is none. `whose` may be one
        member of the chat.
        """
        kind = SCOPES.get((whose, bool(chat)), "chat_member")
        member = whose if isinstance(whose, int) else None
        scope = given({"type": kind, "chat_id": chat, "user_id": member})
        menu = [{"command": name, "description": description} for name, description in commands]
        await self.api.call("setMyCommands", commands=menu, scope=scope)

    def compose(self, text: str, *, markdown: bool) -> list[Text]:
        return list(split(safeguard(from_markdown(text) if markdown else from_plain(text))))

    async def reaction(self, chat: int, emoji: str, message: int) -> Reaction:
        listed = (await self._look_up("getChat", chat)).available_reactions
        allowed = ALL_REACTIONS if listed is None else [each.emoji for each in listed if each.emoji]
        if nearest := nearest_reaction(emoji, allowed):
            return Reaction(nearest, message)
        takes = " ".join(allowed[:20]) or "none"
        raise Unavailable(f"this chat does not take that reaction; it takes {takes}")

    async def post(self, place: Place, part: Part, reply_to: int | None) -> Outcome:
        # Only an admin may post what only one member sees.
        if isinstance(part, Text) and part.only_for and not await self._is_admin(place.chat):
            part = replace(part, only_for=None)
        method, parameters = request_for(place, part, reply_to)
        try:
            result = await self.api.call(method, **parameters)
        except RequestFailed as failure:
            match failure.outcome, part:
                case Refused(reason), Text() if BAD_ENTITIES.search(reason):
                    if (plain := unformatted(part)) != part:
                        return await self.post(place, plain, reply_to)
                case Refused(is_closed=False), Text(only_for=int()):
                    return await self.post(place, replace(part, only_for=None), reply_to)
            return failure.outcome
        if method.startswith("send") and not parameters.get("ephemeral_message_parameters"):
            with suppress(*UNREADABLE):  # It was accepted: nothing may fail the send now.
                posts = result if isinstance(result, list) else [result]
                messages = tuple(read.message for read in map(read_message, posts) if read)
                return Delivered(messages, result.poll.id if method == "sendPoll" else None)
        return Delivered()

    async def show_typing(self, place: Place) -> None:
        with suppress(Unavailable):
            await self.api.call(
                "sendChatAction",
                action="typing",
                chat_id=place.chat,
                message_thread_id=place.topic or None,
            )

    async def answer_press(self, press: str, text: str) -> None:
        with suppress(Unavailable):  # Telegram takes an answer only for a short while.
            await self.api.call("answerCallbackQuery", callback_query_id=press, text=text or None)

    async def download(self, file_id: str) -> bytes:
        file = await self.api.call("getFile", file_id=file_id)
        is_small = (file.file_size or 0) <= LARGEST_DOWNLOAD  # A self-hosted server has no limit.
        if not is_small or len(content := await self.api.fetch(file.file_path)) > LARGEST_DOWNLOAD:
            raise Unavailable("the file is larger than the 20 MB that a bot may download")
        return content

    async def sticker_set(self, name: str) -> list[tuple[Media, FileHandle]]:
        found = await self.api.call("getStickerSet", name=name)
        return [read_file("sticker", each) for each in found.stickers]

    async def hears_all(self, chat: int) -> bool:
        return self.reads_all_messages or is_private(chat) or await self._is_admin(chat)

    async def is_shut_out(self, chat: int, user: int) -> bool:
        member = await self._look_up("getChatMember", chat, user)
        if is_in(member) or member.status == "kicked":
            return not is_in(member)
        # People write in a channel's comments without joining its group.
        details = await self._look_up("getChat", chat)
        return bool(details and (details.join_to_send_messages or not details.linked_chat_id))

    async def facts(self, chat: int) -> ChatFacts | None:
        if not (details := await self._look_up("getChat", chat)):
            return None
        return ChatFacts(
            bool(details.username or details.has_visible_history),
            details.username,
            details.pinned_message and read_message(details.pinned_message),
            details.message_auto_delete_time or 0,
        )

    async def admins(self, chat: int) -> list[Sender]:
        members = await self.api.call("getChatAdministrators", chat_id=chat)
        return [read_party(each.user) for each in members]

    async def can_post(self, chat: int) -> bool | None:
        try:
            member = await self.api.call("getChatMember", chat_id=chat, user_id=self.me.id)
        except RequestFailed as failure:
            return False if isinstance(failure.outcome, Refused) and failure.outcome.muted else None
        if member.status != "member":
            return may_post(member)
        everyone = (await self._look_up("getChat", chat)).permissions
        return not everyone or everyone.can_send_messages is not False

    async def _is_admin(self, chat: int) -> bool:
        member = await self._look_up("getChatMember", chat, self.me.id)
        return member.status in ("creator", "administrator")

    async def _look_up(self, method: str, chat: int, user: int | None = None) -> Raw:
        """Asks about a chat or one of its members. The answer is empty if none came."""
        with suppress(Unavailable):
            return Raw(await self.api.call(method, chat_id=chat, user_id=user))
        return Raw()
