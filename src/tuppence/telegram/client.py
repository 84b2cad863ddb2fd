"""One bot's account on Telegram. It tries everything once: the caller paces and retries."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, Self, TypeVar

import httpx2
from cachetools import TTLCache

from tuppence.core.chat import FileHandle, Media, Place, Sender, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import (
    LARGEST_DOWNLOAD,
    ChatFacts,
    Delivered,
    File,
    Outcome,
    Part,
    Reaction,
    Refused,
    Text,
    TimeStamp,
    Unavailable,
    Upload,
)
from tuppence.telegram.api import Api, BadToken, RequestFailed, given
from tuppence.telegram.files import read_file
from tuppence.telegram.markdown.writer import from_markdown, from_plain
from tuppence.telegram.messages import UNREADABLE, read_message, read_party
from tuppence.telegram.reactions import ALL_REACTIONS, nearest_reaction
from tuppence.telegram.requests import pack, request_for
from tuppence.telegram.safeguards import safeguard, unformatted
from tuppence.telegram.splitting import split
from tuppence.telegram.updates import is_in, may_post
from tuppence.telegram.words import Json

T = TypeVar("T")

TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")
BAD_ENTITIES = re.compile(r"(?i)entit|\burl|user not found|access to the user")
REACTIONS_KEPT = 600  # seconds, like the next
OWN_RANK_KEPT = 60
STRANGE_ANSWER = "Telegram's answer could not be read"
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


class Telegram:
    """A `Messenger`. Make one with `connect`."""

    def __init__(self, api: Api, me: Json) -> None:
        self.api = api
        self.me = read_party(me)
        self.reads_all_messages = bool(me.get("can_read_all_group_messages"))  # privacy mode is off
        self._reactions = TTLCache[int, Sequence[str]](1000, REACTIONS_KEPT)
        self._is_admin_in = TTLCache[int, bool](1000, OWN_RANK_KEPT)

    @classmethod
    async def connect(
        cls,
        token: str,
        *,
        api_url: str = "https://api.telegram.org",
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
            return cls(api, await api.call("getMe"))
        except BaseException as problem:
            await api.close()
            if isinstance(problem, BadToken):
                bot = f"bot {token.partition(':')[0]}"
                raise OwnerError(REJECTED_TOKEN.format(bot=bot) + token_hint) from None
            if isinstance(problem, UNREADABLE):
                raise Unavailable(STRANGE_ANSWER) from None
            raise

    async def ask(self, method: str, read: Callable[[Any], T], /, **parameters: Any) -> T:
        """Calls a method and reads its result. Raises `Unavailable`."""
        try:
            return read(await self.api.call(method, **parameters))
        except UNREADABLE:
            raise Unavailable(STRANGE_ANSWER) from None

    async def close(self) -> None:
        await self.api.close()

    def last_response(self) -> TimeStamp | None:
        """The time on the server's last response, if it tells the time."""
        return self.api.last_response

    async def webhook(self) -> str:
        """The URL of the bot's webhook, or "" if it has none. Raises `Unavailable`."""
        return await self.ask("getWebhookInfo", lambda info: str(info["url"]))

    async def set_commands(
        self,
        commands: Sequence[tuple[str, str]],
        chat: int | None = None,
        *,
        whose: Literal["everyone", "admins"] | int = "everyone",
        language: str | None = None,
    ) -> None:
        """Sets a menu of (name, description)s, in one chat or in all. Raises `Unavailable`.

        A user sees the narrowest menu that is theirs; an empty one is none. `whose` may be one
        member of the chat. `language`, such as "zh", is that of the user's app.
        """
        scope: Json = {"type": SCOPES.get((whose, bool(chat)), "chat_member"), "chat_id": chat}
        scope["user_id"] = whose if isinstance(whose, int) else None
        menu = [{"command": name, "description": description} for name, description in commands]
        await self.api.call(
            "setMyCommands", commands=menu, scope=given(scope), language_code=language
        )

    def compose(self, text: str, *, markdown: bool) -> list[Text]:
        return list(split(safeguard(from_markdown(text) if markdown else from_plain(text))))

    def pack(self, files: Sequence[File]) -> list[Upload]:
        return pack(files)

    async def reaction(self, chat: int, emoji: str, message: int) -> Reaction:
        if chat not in self._reactions:
            with suppress(Unavailable, *UNREADABLE):
                listed = (await self._chat(chat)).get("available_reactions")
                plain = [each["emoji"] for each in listed or () if "emoji" in each]
                self._reactions[chat] = ALL_REACTIONS if listed is None else plain
        allowed = self._reactions.get(chat, ALL_REACTIONS)
        if nearest := nearest_reaction(emoji, allowed):
            return Reaction(nearest, message)
        takes = " ".join(allowed[:20]) or "none"
        raise Unavailable(f"this chat does not take that reaction; it takes {takes}")

    async def post(self, place: Place, part: Part, reply_to: int | None) -> Outcome:
        if isinstance(part, Text) and part.only_for and not await self._may_whisper(place.chat):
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
                read = map(read_message, result if isinstance(result, list) else [result])
                poll = result["poll"]["id"] if method == "sendPoll" else None
                return Delivered(tuple(each.message for each in read if each), poll)
        return Delivered()

    async def _may_whisper(self, chat: int) -> bool:
        """Whether the bot may post what only one member sees. An admin of a group may."""
        if (is_admin := self._is_admin_in.get(chat)) is None:
            is_admin = not is_private(chat) and await self.is_admin(chat, self.me.id)
            self._is_admin_in[chat] = is_admin
        return is_admin

    async def show_typing(self, place: Place) -> None:
        if not self.api.slots.locked():  # Posts come first.
            with suppress(Unavailable):
                where = {"chat_id": place.chat, "message_thread_id": place.topic or None}
                await self.api.call("sendChatAction", action="typing", **where)

    async def answer_press(self, press: str, text: str) -> None:
        with suppress(Unavailable):  # Telegram takes an answer only for a short while.
            await self.api.call("answerCallbackQuery", callback_query_id=press, text=text or None)

    async def download(self, file_id: str) -> bytes:
        size, path = await self.ask(
            "getFile", lambda file: (file.get("file_size", 0), file["file_path"]), file_id=file_id
        )
        # A self-hosted server would hand over gigabytes.
        if size > LARGEST_DOWNLOAD or len(content := await self.api.fetch(path)) > LARGEST_DOWNLOAD:
            raise Unavailable("the file is larger than the 20 MB that a bot may download")
        return content

    async def sticker_set(self, name: str) -> list[tuple[Media, FileHandle]]:
        return await self.ask(
            "getStickerSet",
            lambda found: [read_file("sticker", each) for each in found["stickers"]],
            name=name,
        )

    async def hears_all(self, chat: int) -> bool:
        return self.reads_all_messages or is_private(chat) or await self.is_admin(chat, self.me.id)

    async def is_admin(self, chat: int, user: int) -> bool:
        with suppress(Unavailable, *UNREADABLE):
            return (await self._member(chat, user))["status"] in ("creator", "administrator")
        return False

    async def is_shut_out(self, chat: int, user: int) -> bool:
        with suppress(Unavailable, *UNREADABLE):
            member = await self._member(chat, user)
            if is_in(member) or member["status"] == "kicked":
                return not is_in(member)
            # People write in a channel's comments without joining its group.
            details = await self._chat(chat)
            return "linked_chat_id" not in details or "join_to_send_messages" in details
        return False

    async def facts(self, chat: int) -> ChatFacts | None:
        with suppress(Unavailable, *UNREADABLE):
            details = await self._chat(chat)
            username = details.get("username")
            return ChatFacts(
                bool(username or details.get("has_visible_history")),
                username,
                read_message(details["pinned_message"]) if "pinned_message" in details else None,
                max(int(details.get("message_auto_delete_time", 0)), 0),
            )
        return None

    async def admins(self, chat: int) -> list[Sender]:
        return await self.ask(
            "getChatAdministrators",
            lambda members: [read_party(each["user"]) for each in members],
            chat_id=chat,
        )

    async def can_post(self, chat: int) -> bool | None:
        try:
            member = await self._member(chat, self.me.id)
            if member["status"] != "member" or is_private(chat):
                return may_post(member)
            everyone = (await self._chat(chat)).get("permissions", {})
            return bool(everyone.get("can_send_messages", True))
        except RequestFailed as failure:
            return False if isinstance(failure.outcome, Refused) and failure.outcome.muted else None
        except (Unavailable, *UNREADABLE):
            return None

    async def _chat(self, chat: int) -> Json:
        return await self.ask("getChat", dict, chat_id=chat)

    async def _member(self, chat: int, user: int) -> Json:
        return await self.ask("getChatMember", dict, chat_id=chat, user_id=user)
