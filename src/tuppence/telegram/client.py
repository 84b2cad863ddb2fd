"""One bot's account on Telegram. It tries everything once: the caller paces and retries."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

import httpx2
from cachetools import TTLCache

from tuppence.core.chat import FileHandle, Media, Place, Sender, is_private
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import (
    LARGEST_DOWNLOAD,
    Delivered,
    Edit,
    Entity,
    File,
    Migrated,
    Outcome,
    Part,
    Poll,
    Reaction,
    Refused,
    Text,
    TimeStamp,
    Unavailable,
    Upload,
)
from tuppence.telegram.api import Api, BadToken, RequestFailed
from tuppence.telegram.attachments import read_file
from tuppence.telegram.markdown import parse
from tuppence.telegram.reactions import ALL_REACTIONS, nearest_reaction
from tuppence.telegram.requests import address, pack, request_for
from tuppence.telegram.safeguards import safeguard, without_entities
from tuppence.telegram.splitting import split
from tuppence.telegram.updates import UNREADABLE, may_post, read_message, read_user
from tuppence.telegram.words import Json

TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")
BAD_ENTITIES = re.compile(r"entit|\burl|user not found|access to the user", re.IGNORECASE)
REACTIONS_KEPT = 600  # seconds, like the next
OWN_RANK_KEPT = 60


def rejected_token(bot: str, hint: str = "") -> OwnerError:
    return OwnerError(
        f"Telegram rejected the token of {bot}; "
        f"get the current one from @BotFather and put it in .env.{hint}"
    )


@contextmanager
def _reading() -> Iterator[None]:
    """Turns the errors that an answer of the wrong shape causes into `Unavailable`."""
    try:
        yield
    except UNREADABLE:
        raise Unavailable("Telegram's answer could not be read") from None


class Telegram:
    """A `Messenger`. Make one with `connect`."""

    def __init__(self, api: Api, me: Json) -> None:
        self.api = api
        self.me = read_user(me)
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
            with _reading():
                return cls(api, await api.call("getMe"))
        except BaseException as problem:
            await api.close()
            if isinstance(problem, BadToken):
                raise rejected_token(f"bot {token.partition(':')[0]}", token_hint) from None
            raise

    async def close(self) -> None:
        await self.api.close()

    def last_response(self) -> TimeStamp | None:
        """The time on the server's last response, if it tells the time."""
        return self.api.last_response

    async def webhook(self) -> str:
        """The URL of the bot's webhook, or "" if it has none. Raises `Unavailable`."""
        with _reading():
            return str((await self.api.call("getWebhookInfo"))["url"])

    async def set_commands(
        self, commands: Sequence[tuple[str, str]], chat: int | None = None
    ) -> None:
        """Sets a chat's menu, or the default, to (name, description)s. Raises `Unavailable`."""
        menu = [{"command": name, "description": description} for name, description in commands]
        scope = {"type": "chat", "chat_id": chat} if chat else None
        await self.api.call("setMyCommands", {"commands": menu, "scope": scope})

    def compose(self, text: str, *, markdown: bool, mentions: Sequence[Entity] = ()) -> list[Text]:
        return split(safeguard(parse(text) if markdown else Text(text, tuple(mentions))))

    def pack(self, files: Sequence[File]) -> list[Upload]:
        return pack(files)

    async def reaction(self, chat: int, emoji: str, message: int) -> Reaction:
        allowed = await self._allowed_reactions(chat)
        if nearest := nearest_reaction(emoji, allowed):
            return Reaction(nearest, message)
        if not allowed:
            raise Unavailable("this chat takes no reactions")
        raise Unavailable(
            f"this chat does not take that reaction; it takes {' '.join(allowed[:20])}"
        )

    async def _allowed_reactions(self, chat: int) -> Sequence[str]:
        if chat not in self._reactions:
            with suppress(Unavailable), _reading():
                details = await self.api.call("getChat", {"chat_id": chat})
                if (listed := details.get("available_reactions")) is None:
                    self._reactions[chat] = ALL_REACTIONS
                else:
                    self._reactions[chat] = [each["emoji"] for each in listed if "emoji" in each]
        return self._reactions.get(chat, ALL_REACTIONS)

    async def post(self, place: Place, part: Part, reply_to: int | None) -> Outcome:
        if isinstance(part, Text) and part.only_for:
            if await self._may_post_for_one(place.chat):
                outcome = await self._post(place, part, reply_to)
                if not isinstance(outcome, Refused):
                    return outcome
            part = replace(part, only_for=None)
        return await self._post(place, part, reply_to)

    async def _may_post_for_one(self, chat: int) -> bool:
        """Whether the bot may post what only one member sees. An admin of a group may."""
        if (is_admin := self._is_admin_in.get(chat)) is None:
            is_admin = not is_private(chat) and await self.is_admin(chat, self.me.id)
            self._is_admin_in[chat] = is_admin
        return is_admin

    async def _post(self, place: Place, part: Part, reply_to: int | None) -> Outcome:
        method, parameters = request_for(place, part, reply_to)
        try:
            result = await self.api.call(method, parameters, upload=isinstance(part, Upload))
        except RequestFailed as failure:
            match failure.outcome, part:
                case Migrated(new=new), _:
                    return Migrated(place.chat, new)
                case Refused(reason), Text(entities=[_, *_]) if BAD_ENTITIES.search(reason):
                    return await self._post(place, without_entities(part), reply_to)
            return failure.outcome
        if isinstance(part, Edit):
            return Delivered()
        with suppress(*UNREADABLE):  # It was accepted: nothing may fail the send now.
            posted = map(read_message, result if isinstance(result, list) else [result])
            poll = str(result["poll"]["id"]) if isinstance(part, Poll) else None
            return Delivered(tuple(incoming.message for incoming in posted if incoming), poll)
        return Delivered()

    async def show_typing(self, place: Place) -> None:
        if not self.api.busy:  # Posts come first.
            with suppress(Unavailable):
                await self.api.call("sendChatAction", address(place) | {"action": "typing"})

    async def answer_press(self, press: str, text: str) -> None:
        with suppress(Unavailable):  # Telegram takes an answer only for a short while.
            answer = {"callback_query_id": press, "text": text or None}
            await self.api.call("answerCallbackQuery", answer)

    async def download(self, file_id: str) -> bytes:
        with _reading():
            file = await self.api.call("getFile", {"file_id": file_id})
            # A self-hosted server would hand over gigabytes.
            if file.get("file_size", 0) <= LARGEST_DOWNLOAD:
                content = await self.api.fetch(file["file_path"])
                if len(content) <= LARGEST_DOWNLOAD:
                    return content
        raise Unavailable("the file is larger than the 20 MB that a bot may download")

    async def sticker_set(self, name: str) -> list[tuple[Media, FileHandle]]:
        with _reading():
            found = await self.api.call("getStickerSet", {"name": name})
            return [read_file("sticker", sticker) for sticker in found["stickers"]]

    async def hears_all(self, chat: int) -> bool:
        return self.reads_all_messages or is_private(chat) or await self.is_admin(chat, self.me.id)

    async def is_admin(self, chat: int, user: int) -> bool:
        with suppress(Unavailable), _reading():
            member = await self.api.call("getChatMember", {"chat_id": chat, "user_id": user})
            return member["status"] in ("creator", "administrator")
        return False

    async def is_shut_out(self, chat: int, user: int) -> bool:
        with suppress(Unavailable), _reading():
            member = await self.api.call("getChatMember", {"chat_id": chat, "user_id": user})
            if member["status"] == "left" or member.get("is_member") is False:
                # People write in a channel's comments without joining its group.
                details = await self.api.call("getChat", {"chat_id": chat})
                return "linked_chat_id" not in details or "join_to_send_messages" in details
            return bool(member["status"] == "kicked")
        return False

    async def auto_delete_timer(self, chat: int) -> int | None:
        with suppress(Unavailable), _reading():
            details = await self.api.call("getChat", {"chat_id": chat})
            return max(int(details.get("message_auto_delete_time", 0)), 0)
        return None

    async def admins(self, chat: int) -> list[Sender]:
        with _reading():
            members = await self.api.call("getChatAdministrators", {"chat_id": chat})
            return [read_user(member["user"]) for member in members]

    async def can_post(self, chat: int) -> bool | None:
        try:
            member = await self.api.call("getChatMember", {"chat_id": chat, "user_id": self.me.id})
            if member["status"] != "member" or is_private(chat):
                return may_post(member)
            everyone = (await self.api.call("getChat", {"chat_id": chat})).get("permissions", {})
            return bool(everyone.get("can_send_messages", True))
        except RequestFailed as failure:
            return False if isinstance(failure.outcome, Refused) and failure.outcome.muted else None
        except UNREADABLE:
            return None
