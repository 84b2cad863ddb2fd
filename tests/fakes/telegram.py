"""A Telegram on loopback that enforces the Bot API's documented rules. Its people and chats are made up.

    async with FakeTelegram() as telegram:
        bot = telegram.add_bot("Mochi", "mochi_bot")  # point the product at telegram.url, with bot.token
        question = telegram.say("@mochi_bot lunch?")  # Ana, in GROUP
        [answer] = await telegram.wait_for_posts(1)
        assert answer.reply_to == question["message_id"]

Chats are named by id, people by `person(...)` dicts, and messages by the Bot API dicts that the helpers return.
Every bot is a member of every group until `kick`. Unlike the real one, it numbers a basic group's messages alike
for all bots.
"""

import asyncio
import hashlib
import itertools
import json
import math
import re
import time
from collections import defaultdict, deque
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from io import BytesIO

from aiohttp import web
from PIL import Image

from tests.fakes.server import serve

GROUP = -1001234567890
"""A supergroup that is there from the start."""
MB = 1024 * 1024
# As the Bot API lists them: none has U+FE0F.
REACTIONS = set(
    """❤ 👍 👎 🔥 🥰 👏 😁 🤔 🤯 😱 🤬 😢 🎉 🤩 🤮 💩 🙏 👌 🕊 🤡 🥱 🥴 😍 🐳 ❤\u200d🔥 🌚 🌭 💯 🤣 ⚡ 🍌 🏆 💔
    🤨 😐 🍓 🍾 💋 🖕 😈 😴 😭 🤓 👻 👨\u200d💻 👀 🎃 🙈 😇 😨 🤝 ✍ 🤗 🫡 🎅 🎄 ☃ 💅 🤪 🗿 🆒 💘 🙉 🦄 😘 💊
    🙊 😎 👾 🤷\u200d♂ 🤷 🤷\u200d♀ 😡""".split()  # noqa: SIM905
)
STRINGS = {"text", "question", "name", "file_id", "sticker", "action", "language_code"}  # of the parameters
SCOPES = {  # of a menu, with the fields that each needs
    **dict.fromkeys(("default", "all_private_chats", "all_group_chats", "all_chat_administrators"), frozenset()),
    **dict.fromkeys(("chat", "chat_administrators"), frozenset({"chat_id"})),
    "chat_member": {"chat_id", "user_id"},
}
SERVICE = re.compile("migrate_|new_chat_|left_chat_|forum_topic_|pinned_")
MARKED_UP = re.compile(
    r"(?P<url>https?://\S+)|(?<![\w/])(?P<bot_command>/[A-Za-z0-9_]+(?:@\w+)?)|(?<!\w)(?P<mention>@[A-Za-z]\w{2,})",
    re.ASCII,
)


def person(id, name, username=None):
    """A user. Their id is also that of their private chat."""
    return {"id": id, "is_bot": False, "first_name": name} | ({"username": username} if username else {})


ANA, BO, CY = person(101, "Ana", "ana"), person(102, "Bo", "bobo"), person(103, "Cy")


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def entities_in(text):
    """The entities that Telegram finds by itself."""
    return [
        {"type": found.lastgroup, "offset": units(text[: found.start()]), "length": units(found[0])}
        for found in MARKED_UP.finditer(text)
    ]


def present(**fields):
    """The Bot API leaves out an optional field that is false or empty."""
    return {key: value for key, value in fields.items() if value}


def entity(type, text, part, **more):
    """An entity that covers the first `part` of the text."""
    return {"type": type, "offset": units(text[: text.index(part)]), "length": units(part)} | more


def span(entity):
    return range(entity["offset"], entity["offset"] + entity["length"])


class Rejection(Exception):
    """An error as the Bot API words it. Put one in `faults` to have a send refused."""

    def __init__(self, code, description, **parameters):
        self.code, self.description, self.parameters = code, description, parameters

    def response(self):
        body = {"ok": False, "error_code": self.code, "description": self.description}
        return web.json_response(body | ({"parameters": self.parameters} if self.parameters else {}), status=self.code)


def bad_request(description, **parameters):
    return Rejection(400, f"Bad Request: {description}", **parameters)


def too_many_requests(seconds=1):
    return Rejection(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


@dataclass(eq=False)
class Bot:
    """Its fields may be changed at any time: set `revoked` for 401s, `webhook` for 409s."""

    id: int
    name: str
    username: str
    token: str
    privacy: bool = False  # if on, and it is no admin, it hears only commands, replies to it and service messages
    revoked: bool = False
    webhook: str = ""
    menus: dict = field(default_factory=dict)  # by (scope's type, chat, user, language): [(command, description)]
    updates: deque = field(default_factory=deque)  # not yet acknowledged
    next_update_id: int = 1000  # lower it to act out a week of silence
    allowed_updates: list = field(default_factory=list)
    known_users: set = field(default_factory=set)  # who has written to it in private
    poller: object = None

    @property
    def user(self):
        return {"id": self.id, "is_bot": True, "first_name": self.name, "username": self.username}

    @property
    def commands(self):
        """The menus for everyone, by chat id. None has the default one."""
        return {
            chat: menu
            for (scope, chat, _, language), menu in self.menus.items()
            if scope in ("default", "chat") and not language
        }


@dataclass(eq=False)
class Chat:
    """`telegram.chats[id]`. Its fields may be changed at any time."""

    id: int
    kind: str
    title: str
    admins: set = field(default_factory=set)  # ids of users and bots
    reactions: list | None = None  # None: all
    closed_topics: set = field(default_factory=set)
    topics: set = field(default_factory=set)
    messages: dict = field(default_factory=dict)  # by id; `del` one to delete it
    statuses: dict = field(default_factory=dict)  # by user or bot id: "restricted", "left" or "kicked"
    timer: int = 0  # seconds after which messages are deleted
    channel: int | None = None  # the one whose comments it holds
    username: str | None = None  # its public name
    shows_history: bool = False  # to newcomers. Only a bot that is an admin of a supergroup is told.
    description: str = ""
    pinned: int | None = None  # a message's id
    migrated_to: int | None = None
    last_id: int = 0

    @property
    def info(self):
        if self.kind == "private":
            return {"id": self.id, "type": "private", "first_name": self.title}
        info = {"id": self.id, "type": "group" if self.kind == "basic" else "supergroup", "title": self.title}
        return info | present(is_forum=self.kind == "forum", username=self.username)


@dataclass
class Post:
    """Something that a chat saw from a bot. An album is one post for each photo."""

    bot: Bot
    chat: int
    kind: str  # text, sticker, reaction, poll, photo, animation or document
    text: str = ""  # the text, a sticker's or reaction's emoji, or a file's name
    topic: int = 0
    reply_to: int | None = None  # for a reaction, its message
    entities: list = field(default_factory=list)
    content: bytes = b""
    message: dict | None = None  # to pass as `reply_to`; a reaction has none
    at: float = field(default_factory=time.monotonic)
    only_for: int | None = None  # the one member who sees it
    is_silent: bool = False
    is_deleted: bool = False

    @property
    def buttons(self):
        """Each button's data by its label, as the post now stands."""
        rows = self.message.get("reply_markup", {}).get("inline_keyboard", [])
        return {button["text"]: button["callback_data"] for row in rows for button in row}

    @property
    def pinged(self):
        """Whom it notifies: handles outside code, in lower case, and the ids of text mentions."""
        text = self.text.encode("utf-16-le")
        code = [span(entity) for entity in self.entities if entity["type"] in ("code", "pre")]
        handles = {
            text[2 * each["offset"] : 2 * span(each).stop].decode("utf-16-le").lower()
            for each in entities_in(self.text)
            if each["type"] == "mention" and not any(each["offset"] in one for one in code)
        }
        return handles | {entity["user"]["id"] for entity in self.entities if entity["type"] == "text_mention"}


@dataclass
class Call:
    bot: Bot
    method: str
    parameters: dict


class FakeTelegram:
    """`posts` is all that the chats saw from bots; `calls` is every request with a good token, such as sendChatAction.

    `faults` is a queue, of which each send takes one; `poll_faults` and `download_faults` are the same for getUpdates
    and for fetching a file's bytes. A fault is None (no fault), a `Rejection`, or one of:

        not carried out:  "429" (retry after 1 s), "502_before", "drop_before", "hang_before"
        carried out:      "502_after", "drop_after", "hang_after", "junk" (200, not JSON), "odd" (ok, a strange result)

    While `down` is set, every request gets a 502. With `flood_limits`, a bot gets a 429 past 20 posts a minute in a
    group or 30 a second in all; `flooded` counts those. Messages and responses are dated by `clock`.

    With `self_hosted` it serves no files. With a `local_folder` too, getFile gives a path in that, as under --local.
    """

    def __init__(self, *, flood_limits=False, clock=time.time):
        self.flood_limits, self.clock = flood_limits, clock
        self.bots, self.posts, self.calls = [], [], []
        self.chats, self.files, self.sticker_sets = {}, {}, {}
        self.faults, self.poll_faults, self.download_faults = deque(), deque(), deque()
        self.down = False
        self.self_hosted = False
        self.local_folder = None
        self.flooded = 0
        self.presses = {}  # by id: when it was pressed, and then the bot's answer, or None so far
        self._stickers = {}
        self._reactions = {}
        self._ballots = defaultdict(dict)  # by poll and voter: the options' numbers
        self._recent = defaultdict(deque)
        self._serial = itertools.count(1)
        self._changed = asyncio.Event()
        self._stack = AsyncExitStack()
        self.add_chat(id=GROUP)

    async def __aenter__(self):
        app = web.Application(client_max_size=120 * MB)
        app.router.add_route("*", "/bot{token}/{method}", self._answer)
        app.router.add_get("/file/bot{token}/files/{key}", self._serve_file)
        self.url = await self._stack.enter_async_context(serve(app))
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    # Setting the scene

    def add_bot(self, name="Mochi", username=None, *, privacy=False):
        id = 7000000001 + len(self.bots)
        token = f"{id}:AA{hashlib.sha256(str(id).encode()).hexdigest()[:33]}"
        self.bots.append(Bot(id, name, username or f"{name.lower()}_bot", token, privacy))
        return self.bots[-1]

    def add_chat(self, kind="supergroup", title="Lunch Club", *, id=None):
        """A "supergroup", "forum" or "basic" group; returns its id. A private chat begins with `say(chat=user_id)`."""
        id = id or (-4000000 if kind == "basic" else -1002000000000) - next(self._serial)
        self.chats[id] = Chat(id, kind, title)
        return id

    def add_topic(self, chat, name="Plans", *, sender=ANA):
        """Returns the id to pass as `topic`."""
        topic = self.chats[chat].last_id + 1
        self.chats[chat].topics.add(topic)
        self.say(chat=chat, sender=sender, topic=topic, forum_topic_created={"name": name, "icon_color": 7322096})
        return topic

    def rename_topic(self, chat, topic, name, *, sender=ANA):
        """The topic's first message keeps the old name."""
        self.say(chat=chat, sender=sender, topic=topic, forum_topic_edited={"name": name})

    def add_file(self, content):
        """The fields that all files have. Equal bytes share a `file_unique_id`; each bot sees its own `file_id`."""
        key = hashlib.sha256(content).hexdigest()[:16]
        self.files[key] = content
        return {"file_id": key, "file_unique_id": key, "file_size": len(content)}

    def add_sticker_set(self, name, stickers):
        """`stickers` is a list of (emoji, bytes)."""
        self.sticker_sets[name] = [self._sticker(content, emoji, set_name=name) for emoji, content in stickers]

    def mute(self, bot, chat=GROUP, *, announce=True):
        """With `announce=False` no my_chat_member update is sent, as if it had been missed."""
        self._set_status(bot, chat, "restricted", announce)

    def kick(self, bot, chat=GROUP, *, announce=True):
        """In a private chat, the user blocks the bot."""
        self._set_status(bot, chat, "kicked", announce)

    def admit(self, bot, chat=GROUP, *, announce=True, by=ANA):
        """Unmutes the bot, or lets it back in after `kick`. See `add_to_group` for a new chat."""
        self._set_status(bot, chat, "member", announce, by)

    def add_to_group(self, bot, chat, *, by=ANA, as_admin=False, code=None):
        """Someone adds the bot. A link's `code` follows as /start, except from an iPhone: leave it out for that."""
        self.chats[chat].statuses[bot.id] = "left"
        if as_admin:
            self.chats[chat].admins.add(bot.id)
        self._set_status(bot, chat, "member", True, by)
        self.say(chat=chat, sender=by, new_chat_members=[bot.user])
        if code:
            self.say(f"/start@{bot.username} {code}", chat=chat, sender=by)

    def set_timer(self, chat, seconds):
        """Sets the auto-delete timer, as an admin does. The fake deletes nothing."""
        self.chats[chat].timer = seconds
        self.say(chat=chat, message_auto_delete_timer_changed={"message_auto_delete_time": seconds})

    def migrate(self, chat, *, announce=True):
        """Turns a basic group into a supergroup, and returns the new id."""
        old = self.chats[chat]
        new = self.add_chat(title=old.title)
        self.chats[new].admins = old.admins
        if announce:
            self.say(chat=chat, migrate_to_chat_id=new)
            self.say(chat=new, migrate_from_chat_id=chat)
        old.migrated_to = new
        return new

    # What members do

    def join(self, *people, chat=GROUP, by=None):
        """People join, or are added `by` someone. Returns the service message."""
        for each in people:
            self.chats[chat].statuses.pop(each["id"], None)
        return self.say(chat=chat, sender=by or people[0], new_chat_members=list(people))

    def pin(self, message, *, sender=ANA):
        """Pins a message or a `Post`. No bot is told of an unpinning: for that, set the chat's `pinned` to None."""
        message = message.message if isinstance(message, Post) else message
        chat = self.chats[message["chat"]["id"]]
        chat.pinned = message["message_id"]
        return self.say(chat=chat.id, sender=sender, topic=topic_of(message), pinned_message=unlinked(message))

    def say(self, text=None, *, sender=ANA, chat=None, reply_to=None, topic=0, date=None, bot=None, **raw_fields):
        """Delivers a message and returns it, with entities for its mentions, links and commands.

        `reply_to` is a message, a `Post` or an id; `chat` and `topic` default to its own, else to GROUP.
        `chat=sender["id"]` is the private chat with `bot`, by default the first. `raw_fields` override anything.
        A reply to a post that only one member sees is seen only by that bot, and has the `message_id` 0.
        """
        if isinstance(reply_to, Post) and reply_to.only_for:
            return self._say_only_to_bot(reply_to, sender, self._words("text", text) | raw_fields, date)
        if isinstance(reply_to, Post):
            reply_to = reply_to.message
        if isinstance(reply_to, dict):
            chat, topic = chat or reply_to["chat"]["id"], topic or topic_of(reply_to)
            reply_to = reply_to["message_id"]
        chat = chat or GROUP
        if chat > 0:
            bot = bot or self.bots[0]
            bot.known_users.add(chat)
            self.chats.setdefault(chat, Chat(chat, "private", sender["first_name"]))
        fields = self._words("text", text) | raw_fields
        message = self._record(self.chats[chat], sender, fields, reply_to, topic, date)
        self._deliver("message", message, bot)
        return message

    def edit(self, message, text, *, date=None, bot=None, **raw_fields):
        """Replaces the text or the caption, and returns the message as it now is."""
        kept = {key: value for key, value in message.items() if not key.endswith("entities")}
        words = self._words("text" if "text" in message else "caption", text)
        edited = kept | words | {"edit_date": date or max(int(self.clock()), message["date"])} | raw_fields
        self.chats[message["chat"]["id"]].messages[message["message_id"]] = edited
        self._deliver("edited_message", edited, bot)
        return edited

    def send_photo(self, content, caption=None, *, width=800, height=600, **how):
        """Like the other `send_` helpers, it takes all of `say`'s keywords; `media_group_id="a"` makes an album."""
        return self._send_media(caption, how, photo=[self.add_file(content) | {"width": width, "height": height}])

    def send_sticker(self, content, emoji="😂", *, format="webp", set_name=None, thumbnail=None, **how):
        """`format` is webp, tgs or webm. A `thumbnail` is bytes."""
        return self.say(sticker=self._sticker(content, emoji, format, set_name, thumbnail), **how)

    def send_voice(self, content, caption=None, *, seconds=3, **how):
        voice = self.add_file(content) | {"duration": seconds, "mime_type": "audio/ogg"}
        return self._send_media(caption, how, voice=voice)

    def send_video(self, content, caption=None, *, kind="video", seconds=3, thumbnail=None, **how):
        """`kind` is video, video_note or animation (a GIF)."""
        video = self.add_file(content) | self._thumbnail(thumbnail) | {"duration": seconds}
        video |= {"length": 240} if kind == "video_note" else {"width": 320, "height": 240, "mime_type": "video/mp4"}
        return self._send_media(caption, how, **{kind: video}, **({"document": video} if kind == "animation" else {}))

    def send_document(self, content, name, caption=None, *, mime="application/octet-stream", **how):
        return self._send_media(caption, how, document=self.add_file(content) | {"file_name": name, "mime_type": mime})

    def send_poll(self, question, options, **how):
        return self.say(poll=self._poll(question, options), **how)

    def vote(self, message, *counts, close=False):
        """Sets a poll's counts. A bot is told of votes in its own polls, and of any poll that is closed by hand."""
        poll = message["poll"]
        for option, count in zip(poll["options"], counts, strict=True):
            option["voter_count"] = count
        poll.update(total_voter_count=sum(counts), is_closed=close)
        for bot in self.bots:
            if (close or message["from"]["id"] == bot.id) and "poll" in (bot.allowed_updates or ["poll"]):
                self.push(bot, poll=seen_by(bot, poll))

    def answer_poll(self, post, *options, sender=ANA):
        """A member votes for these options, counted from 0, in a bot's poll. None takes their vote back."""
        poll = post.message["poll"]
        assert not poll["is_closed"], "the poll is closed"
        ballots = self._ballots[poll["id"]]
        ballots[sender["id"]] = options
        if not poll["is_anonymous"] and "poll_answer" in (post.bot.allowed_updates or ["poll_answer"]):
            self.push(post.bot, poll_answer={"poll_id": poll["id"], "user": sender, "option_ids": list(options)})
        for number, option in enumerate(poll["options"]):
            option["voter_count"] = sum(number in chosen for chosen in ballots.values())
        poll["total_voter_count"] = sum(map(bool, ballots.values()))
        if "poll" in (post.bot.allowed_updates or ["poll"]):
            self.push(post.bot, poll=seen_by(post.bot, poll))

    def react(self, message, *emoji, sender=ANA):
        """Replaces a member's reactions. In a group only an admin hears it, and only if it has asked to."""
        chat = self.chats[message["chat"]["id"]]
        change = {"chat": chat.info, "message_id": message["message_id"], "user": sender, "date": int(self.clock())}
        key = chat.id, message["message_id"], sender["id"]
        change["old_reaction"] = self._reactions.get(key, [])
        change["new_reaction"] = self._reactions[key] = [{"type": "emoji", "emoji": each} for each in emoji]
        for bot in self.bots:
            if (bot.id in chat.admins or chat.kind == "private") and "message_reaction" in bot.allowed_updates:
                self.push(bot, message_reaction=change)

    def press(self, post, data, *, sender=ANA):
        """Presses a button and returns the id of the press. Like a real client, it can send any data."""
        id = str(4_000_000_000_000_000_000 + next(self._serial))
        self.presses[id] = self.clock(), None
        query = {"id": id, "from": sender, "message": seen_by(post.bot, post.message), "data": data}
        if "callback_query" in (post.bot.allowed_updates or ["callback_query"]):
            self.push(post.bot, callback_query=query | {"chat_instance": str(post.chat)})
        return id

    def push(self, bot, **update):
        """Queues any update at all, such as `push(bot, message={...})`."""
        bot.updates.append({"update_id": bot.next_update_id} | update)
        bot.next_update_id += 1
        self._notify()

    # Waiting

    async def until(self, condition, timeout=20):
        """Waits until `condition()`, which is looked at after every request, is true."""
        async with asyncio.timeout(timeout):
            while not condition():
                await self._changed.wait()

    async def acknowledged(self, *bots, timeout=20):
        """Waits until these bots, by default all, have acknowledged every update so far."""
        await self.until(lambda: not any(bot.updates for bot in bots or self.bots), timeout)

    async def wait_for_posts(self, count, timeout=20):
        """Waits until there are `count` posts in all, and returns all that there are."""
        try:
            await self.until(lambda: len(self.posts) >= count, timeout)
        except TimeoutError:
            raise AssertionError(f"expected {count} posts, saw {[post.text for post in self.posts]}") from None
        return list(self.posts)

    def called(self, method):
        """The parameters of each call of a method so far."""
        return [call.parameters for call in self.calls if call.method == method]

    def menu(self, bot, user, chat=GROUP, language="en"):
        """The names in the menu that a user sees: that of the narrowest scope, in their language if it has one."""
        is_admin = user["id"] in self.chats[chat].admins if chat < 0 else False
        scopes = [
            ("chat_member", chat, user["id"]),
            *[("chat_administrators", chat, None)] * is_admin,
            ("chat", chat, None),
            *[("all_chat_administrators", None, None)] * is_admin,
            ("all_group_chats" if chat < 0 else "all_private_chats", None, None),
            ("default", None, None),
        ]
        menus = (bot.menus.get((*scope, code)) for scope in scopes for code in (language, ""))
        return [name for name, _ in next(filter(None, menus), [])]

    # The chats' side

    def _notify(self):
        self._changed.set()
        self._changed = asyncio.Event()

    def _words(self, key, text):
        if text is None:
            return {}
        entities = entities_in(text)
        return {key: text} | ({"entities" if key == "text" else "caption_entities": entities} if entities else {})

    def _send_media(self, caption, how, **media):
        return self.say(**self._words("caption", caption) | media | how)

    def _thumbnail(self, content):
        return {"thumbnail": self.add_file(content) | {"width": 128, "height": 128}} if content else {}

    def _sticker(self, content, emoji, format="webp", set_name=None, thumbnail=None):
        sticker = self.add_file(content) | self._thumbnail(thumbnail) | {"type": "regular", "width": 512, "height": 512}
        sticker |= {"is_animated": format == "tgs", "is_video": format == "webm"}
        sticker |= {key: value for key, value in {"emoji": emoji, "set_name": set_name}.items() if value}
        self._stickers[sticker["file_unique_id"]] = sticker
        return sticker

    def _record(self, chat, sender, fields, reply_to, topic, date=None):
        chat.last_id += 1
        message = {"message_id": chat.last_id, "from": sender, "chat": chat.info, "date": int(date or self.clock())}
        if parent := chat.messages.get(reply_to or topic):
            message["reply_to_message"] = unlinked(parent)
            if chat.kind == "supergroup":
                message["message_thread_id"] = parent.get("message_thread_id", reply_to)
        if topic:
            message |= {"message_thread_id": topic, "is_topic_message": True}
        chat.messages[chat.last_id] = message = message | fields
        return message

    def _ephemeral(self, chat, message, receiver):
        """Takes a message that has just been recorded out of the chat, where it uses up no id."""
        del chat.messages[message["message_id"]]
        chat.last_id -= 1
        message |= {"message_id": 0, "ephemeral_message_id": next(self._serial), "receiver_user": receiver}
        return message

    def _say_only_to_bot(self, post, sender, fields, date):
        assert sender["id"] == post.only_for, "nobody else sees that post"
        chat = self.chats[post.chat]
        message = self._ephemeral(chat, self._record(chat, sender, fields, None, post.topic, date), post.bot.user)
        message["reply_to_message"] = unlinked(post.message)
        self.push(post.bot, message=seen_by(post.bot, message))
        return message

    def _deliver(self, kind, message, private_bot):
        chat = self.chats[message["chat"]["id"]]
        for bot in [private_bot or self.bots[0]] if chat.kind == "private" else self.bots:
            if self._hears(bot, chat, message) and (not bot.allowed_updates or kind in bot.allowed_updates):
                self.push(bot, **{kind: seen_by(bot, message)})

    def _hears(self, bot, chat, message):
        if chat.statuses.get(bot.id) == "kicked" or message["from"]["id"] == bot.id:
            return False
        if not bot.privacy or chat.kind == "private" or bot.id in chat.admins:
            return True
        return bool(
            re.match(rf"/\w+(@{bot.username})?(\s|$)", message.get("text", ""), re.IGNORECASE)
            or message.get("reply_to_message", {}).get("from", {}).get("id") == bot.id
            or any(map(SERVICE.match, message))
        )

    def _member(self, chat, user):
        status = chat.statuses.get(user["id"], "member")
        if status == "restricted":
            return {"user": user, "status": status, "is_member": True, "can_send_messages": False}
        return {"user": user, "status": "administrator" if status == "member" and user["id"] in chat.admins else status}

    def _set_status(self, bot, chat, status, announce, by=ANA):
        chat = self.chats[chat]
        old = self._member(chat, bot.user)
        chat.statuses[bot.id] = status
        if announce and (not bot.allowed_updates or "my_chat_member" in bot.allowed_updates):
            change = {"old_chat_member": old, "new_chat_member": self._member(chat, bot.user)}
            self.push(bot, my_chat_member={"chat": chat.info, "from": by, "date": int(self.clock())} | change)

    # The Bot API's side

    def _authorised(self, request):
        token = request.match_info["token"]
        if not re.fullmatch(r"\d+:[\w-]+", token):
            raise Rejection(404, "Not Found")
        for bot in self.bots:
            if bot.token == token and not bot.revoked:
                return bot
        raise Rejection(401, "Unauthorized")

    async def _answer(self, request):
        name = request.match_info["method"]
        try:
            bot = self._authorised(request)
            if not (method := getattr(self, f"_api_{name}", None)):
                raise Rejection(404, "Not Found")
            parameters = await parameters_of(request)
            self.calls.append(Call(bot, name, parameters))

            async def carry_out():
                result = method(bot, parameters)
                result = await result if name == "getUpdates" else result
                date = {"date": formatdate(self.clock(), usegmt=True)}
                return web.json_response({"ok": True, "result": seen_by(bot, result)}, headers=date)

            is_send = name == "setMessageReaction" or (name.startswith("send") and name != "sendChatAction")
            faults = self.faults if is_send else self.poll_faults if name == "getUpdates" else None
            return await self._with_fault(request, faults, carry_out)
        except Rejection as rejection:
            return rejection.response()
        finally:
            self._notify()

    async def _serve_file(self, request):
        async def carry_out():
            return web.Response(body=self.files[request.match_info["key"]])

        try:
            if self.self_hosted:
                raise Rejection(404, "Not Found")
            self._authorised(request)
            return await self._with_fault(request, self.download_faults, carry_out)
        except Rejection as rejection:
            return rejection.response()

    async def _with_fault(self, request, faults, carry_out):
        fault = "502_before" if self.down else faults.popleft() if faults else None
        if fault is None:
            return await carry_out()
        if fault == "429" or isinstance(fault, Rejection):
            raise too_many_requests() if fault == "429" else fault
        if not fault.endswith("_before"):
            await carry_out()
        self._notify()
        match fault.partition("_")[0]:
            case "502":
                return web.Response(status=502, text="<html>502 Bad Gateway</html>", content_type="text/html")
            case "junk":
                return web.Response(text="<html>Welcome to the hotel's network</html>")
            case "odd":
                return web.json_response({"ok": True, "result": {"surprise": 1}})
            case "drop":
                request.transport.abort()
                return web.Response()
            case "hang":
                await asyncio.Event().wait()
        raise ValueError(f"no such fault: {fault}")

    async def _api_getUpdates(self, bot, parameters):
        if bot.webhook:
            raise Rejection(
                409, "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete it"
            )
        bot.allowed_updates = parameters.get("allowed_updates", bot.allowed_updates)
        offset = parameters.get("offset", 0)
        if offset <= bot.next_update_id:  # An offset from before the ids went down is ignored.
            while bot.updates and bot.updates[0]["update_id"] < offset:
                bot.updates.popleft()
        bot.poller = poller = object()
        self._notify()
        with suppress(TimeoutError):
            await self.until(lambda: bot.updates or bot.poller is not poller, min(parameters.get("timeout", 0), 50))
        if bot.poller is not poller:
            raise Rejection(
                409, "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"
            )
        return list(itertools.islice(bot.updates, min(parameters.get("limit", 100), 100)))

    def _api_getMe(self, bot, parameters):
        return bot.user | {"can_join_groups": True, "can_read_all_group_messages": not bot.privacy}

    def _api_getWebhookInfo(self, bot, parameters):
        return {"url": bot.webhook, "has_custom_certificate": False, "pending_update_count": len(bot.updates)}

    def _api_deleteWebhook(self, bot, parameters):
        bot.webhook = ""
        return True

    def _api_setMyCommands(self, bot, parameters):
        commands = [(entry["command"], entry["description"]) for entry in parameters["commands"]]
        if not all(re.fullmatch(r"[a-z0-9_]{1,32}", name) and 1 <= len(text) <= 256 for name, text in commands):
            raise bad_request("BOT_COMMAND_INVALID")
        scope, language = parameters.get("scope", {"type": "default"}), parameters.get("language_code", "")
        if SCOPES.get(scope["type"]) != scope.keys() - {"type"}:
            raise bad_request("can't parse BotCommandScope")
        if not re.fullmatch("([a-z]{2})?", language):
            raise bad_request("invalid language code specified")
        chat = self._chat(bot, scope) if "chat_id" in scope else None
        if chat and chat.kind == "private" and scope["type"] != "chat":
            raise bad_request("can't use specified scope in private chats")
        bot.menus[scope["type"], chat and chat.id, scope.get("user_id"), language] = commands
        return True

    def _api_getChat(self, bot, parameters):
        chat = self._chat(bot, parameters)
        info = chat.info | present(
            message_auto_delete_time=chat.timer,
            linked_chat_id=chat.channel,
            description=chat.description,
            pinned_message=unlinked(chat.messages.get(chat.pinned, {})),
            has_visible_history=chat.shows_history and chat.kind != "basic" and bot.id in chat.admins,
        )
        if chat.reactions is None:
            return info
        return info | {"available_reactions": [{"type": "emoji", "emoji": emoji} for emoji in chat.reactions]}

    def _api_getChatMember(self, bot, parameters):
        user = bot.user if parameters["user_id"] == bot.id else person(parameters["user_id"], "Someone")
        return self._member(self._chat(bot, parameters), user)

    def _api_getChatAdministrators(self, bot, parameters):
        chat = self._chat(bot, parameters)
        if chat.kind == "private":
            raise bad_request("there are no administrators in the private chat")
        known = {user["id"]: user for user in (ANA, BO, CY)}
        return [self._member(chat, known.get(id) or person(id, "Someone")) for id in sorted(chat.admins)]

    def _api_getStickerSet(self, bot, parameters):
        if (name := parameters["name"]) not in self.sticker_sets:
            raise bad_request("STICKERSET_INVALID")
        return {"name": name, "title": name, "sticker_type": "regular", "stickers": self.sticker_sets[name]}

    def _api_getFile(self, bot, parameters):
        key = self._file_key(bot, parameters["file_id"])
        path = f"files/{key}"
        if self.local_folder:
            path = self.local_folder / bot.token / "documents" / key
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.files[key])
        elif len(self.files[key]) > 20 * MB:
            raise bad_request("file is too big")
        return {"file_id": key, "file_unique_id": key, "file_size": len(self.files[key]), "file_path": str(path)}

    def _api_sendChatAction(self, bot, parameters):
        self._writable(bot, parameters)
        return True

    def _api_sendMessage(self, bot, parameters):
        text, entities = parameters.get("text", ""), parameters.get("entities", [])
        if not text.strip():
            raise bad_request("message text is empty")
        if units(text) > 4096:
            raise bad_request("message is too long")
        boundaries = {0, *itertools.accumulate(map(units, text))} if entities else ()
        for entity in entities:
            if entity["offset"] not in boundaries or entity["offset"] + entity["length"] not in boundaries:
                raise bad_request("can't parse entities: entity ends after the text or inside a UTF-16 symbol")
            if entity["type"] == "text_link" and not re.match(r"https?://[^/\s.]+\.[^/\s]", entity.get("url", "")):
                raise bad_request(f"entity URL '{entity.get('url')}' is invalid: Wrong HTTP URL")
            if entity["type"] == "text_mention" and not {"id", "is_bot", "first_name"} <= entity.get("user", {}).keys():
                raise bad_request("can't parse entities: can't parse MessageEntity: field \"user\" must be a User")
        quotes = [set(span(each)) for each in entities if each["type"].endswith("blockquote")]
        if any(one & other for one, other in itertools.combinations(quotes, 2)):
            raise bad_request("can't parse entities: blockquotes can't be nested")  # The wording is not documented.
        text = text.rstrip() if entities else text.strip()
        fields = {"text": text} | ({"entities": entities[:100]} if entities else {})
        if has_keyboard(parameters):
            fields["reply_markup"] = parameters["reply_markup"]
        return self._publish(bot, parameters, [("text", text, b"", fields)])[0]

    def _api_editMessageText(self, bot, parameters):
        chat = self._chat(bot, parameters)
        if not (message := chat.messages.get(parameters["message_id"])):
            raise bad_request("message to edit not found")
        if message["from"]["id"] != bot.id:
            raise bad_request("message can't be edited")
        if not 0 < units(parameters["text"].strip()) <= 4096:
            raise bad_request("MESSAGE_TOO_LONG" if parameters["text"].strip() else "message text is empty")
        if "reply_markup" in parameters and not has_keyboard(parameters):
            raise bad_request("inline keyboard expected")
        changed = {key: parameters.get(key) for key in ("text", "entities", "reply_markup")}
        if all(message.get(key) == value for key, value in changed.items()):
            raise bad_request("message is not modified")
        message.update(changed, edit_date=int(self.clock()))  # A `Post.message` shows it.
        for key in [key for key, value in changed.items() if value is None]:
            del message[key]
        return message

    def _api_deleteMessage(self, bot, parameters):
        chat = self._chat(bot, parameters)
        if not (message := chat.messages.get(parameters["message_id"])):
            raise bad_request("message to delete not found")
        is_old = self.clock() - message["date"] > 48 * 3600
        if is_old or (message["from"]["id"] != bot.id and chat.id < 0 and bot.id not in chat.admins):
            raise bad_request("message can't be deleted")
        del chat.messages[message["message_id"]]
        for post in self.posts:
            post.is_deleted |= post.message is message
        return True

    def _api_answerCallbackQuery(self, bot, parameters):
        id, text = str(parameters["callback_query_id"]), parameters.get("text", "")
        pressed, answer = self.presses.get(id, (0, None))
        if answer is not None or self.clock() - pressed > 60:  # The real limit is not documented.
            raise bad_request("query is too old and response timeout expired or query ID is invalid")
        if len(text) > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        self.presses[id] = pressed, text
        return True

    def _api_sendPoll(self, bot, parameters):
        question, options = parameters["question"], [option["text"] for option in parameters["options"]]
        if not 1 <= len(question) <= 300:
            raise bad_request("poll question length must not exceed 300")
        if not 1 <= len(options) <= 12:
            raise bad_request("poll can't have more than 12 options")
        if not all(1 <= len(option) <= 100 for option in options):
            raise bad_request("poll options length must not exceed 100")
        poll = self._poll(question, options, parameters.get("allows_multiple_answers", False))
        poll["is_anonymous"] = parameters.get("is_anonymous", True)
        if "close_date" in parameters or "open_period" in parameters:
            poll["close_date"] = parameters.get("close_date") or int(self.clock()) + parameters["open_period"]
            if not 5 <= poll["close_date"] - int(self.clock()) <= 2_628_000:
                raise bad_request("wrong poll close date")  # The wording is not documented.
        return self._publish(bot, parameters, [("poll", question, b"", {"poll": poll})])[0]

    def _poll(self, question, options, several=False):
        poll = {"id": f"poll{next(self._serial)}", "question": question, "total_voter_count": 0, "is_closed": False}
        poll |= {"is_anonymous": True, "type": "regular", "allows_multiple_answers": several}
        return poll | {"options": [{"text": option, "voter_count": 0} for option in options]}

    def _api_sendSticker(self, bot, parameters):
        if not (sticker := self._stickers.get(self._file_key(bot, parameters["sticker"]))):
            raise bad_request("type of file mismatch")
        content = self.files[sticker["file_unique_id"]]
        return self._publish(bot, parameters, [("sticker", sticker.get("emoji", ""), content, {"sticker": sticker})])[0]

    def _api_sendPhoto(self, bot, parameters):
        return self._publish(bot, parameters, [self._uploaded("photo", parameters["photo"])])[0]

    def _api_sendAnimation(self, bot, parameters):
        return self._publish(bot, parameters, [self._uploaded("animation", parameters["animation"])])[0]

    def _api_sendDocument(self, bot, parameters):
        return self._publish(bot, parameters, [self._uploaded("document", parameters["document"])])[0]

    def _api_sendMediaGroup(self, bot, parameters):
        if not 2 <= len(parameters["media"]) <= 10:
            raise bad_request("wrong number of messages in the album")
        album = {"media_group_id": str(next(self._serial))}
        files = [(item["type"], parameters[item["media"].removeprefix("attach://")]) for item in parameters["media"]]
        return self._publish(bot, parameters, [self._uploaded(kind, file, album) for kind, file in files])

    def _api_setMessageReaction(self, bot, parameters):
        chat = self._chat(bot, parameters)
        if not (message := chat.messages.get(parameters["message_id"])):
            raise bad_request("message to react not found")
        emoji = [reaction["emoji"] for reaction in parameters["reaction"]]
        if len(emoji) != 1 or emoji[0] not in (REACTIONS if chat.reactions is None else chat.reactions):
            raise bad_request("REACTION_INVALID")
        self.posts.append(Post(bot, chat.id, "reaction", emoji[0], topic_of(message), message["message_id"]))
        return True

    def _file_key(self, bot, file_id):
        owner, _, key = file_id.partition("-")
        if owner != str(bot.id) or key not in self.files:
            raise bad_request("wrong file identifier/HTTP URL specified")
        return key

    def _uploaded(self, kind, upload, extra=None):
        name, content = upload
        if not content:
            raise bad_request("file must be non-empty")
        if len(content) > 50 * MB:
            raise Rejection(413, "Request Entity Too Large")
        file = self.add_file(content)
        if kind == "photo":
            return kind, name, content, {"photo": [file | photo_size(content)]} | (extra or {})
        return kind, name, content, dict.fromkeys([kind, "document"], file | {"file_name": name})

    def _chat(self, bot, parameters):
        chat = self.chats.get(parameters["chat_id"])
        if not chat:
            raise bad_request("chat not found")
        if chat.kind == "private" and chat.id not in bot.known_users:
            raise Rejection(403, "Forbidden: bot can't initiate conversation with a user")
        if chat.migrated_to:
            raise bad_request("group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.migrated_to)
        if chat.statuses.get(bot.id) == "kicked":
            how = "blocked by the user" if chat.kind == "private" else f"kicked from the {chat.info['type']} chat"
            raise Rejection(403, f"Forbidden: bot was {how}")
        return chat

    def _writable(self, bot, parameters):
        chat = self._chat(bot, parameters)
        topic = parameters.get("message_thread_id", 0) if chat.kind == "forum" else 0  # Elsewhere it is ignored.
        if chat.statuses.get(bot.id) == "restricted":
            raise bad_request("not enough rights to send text messages to the chat")
        if topic and topic not in chat.topics:
            raise bad_request("message thread not found")
        if topic in chat.closed_topics:
            raise bad_request("TOPIC_CLOSED")
        return chat, topic

    def _count_against_limits(self, bot, chat):
        now = time.monotonic()
        limits = [(self._recent[bot], 30, 1)] + ([(self._recent[bot, chat], 20, 60)] if chat.id < 0 else [])
        for times, most, seconds in limits:
            if len(times) >= most and (wait := times[-most] + seconds - now) > 0:
                self.flooded += 1
                raise too_many_requests(math.ceil(wait))
        for times, _, _ in limits:
            times.append(now)

    def _publish(self, bot, parameters, items):
        chat, topic = self._writable(bot, parameters)
        reply = parameters.get("reply_parameters", {})
        reply_to = reply.get("message_id")
        if reply and reply_to not in chat.messages:
            if not reply.get("allow_sending_without_reply"):
                raise bad_request("message to be replied not found")
            reply_to = None
        if self.flood_limits:
            self._count_against_limits(bot, chat)
        only_for = parameters.get("ephemeral_message_parameters", {}).get("receiver_user_id")
        # Others may only answer a button or an ephemeral command so. The wording of this refusal is not documented.
        if only_for and (chat.kind == "private" or bot.id not in chat.admins or only_for < 0):
            raise bad_request("not enough rights to send an ephemeral message")
        messages = []
        for kind, text, content, fields in items:
            messages.append(message := self._record(chat, bot.user, fields, reply_to, topic))
            if only_for:
                self._ephemeral(chat, message, person(only_for, "Someone"))
            post = Post(bot, chat.id, kind, text, topic, reply_to, fields.get("entities", []), content, message)
            post.only_for, post.is_silent = only_for, parameters.get("disable_notification", False)
            self.posts.append(post)
        return messages


def has_keyboard(parameters):
    """Whether a post has inline buttons. It refuses those that Telegram would."""
    rows = parameters.get("reply_markup", {}).get("inline_keyboard", [])
    if any(len(row) > 8 for row in rows) or sum(map(len, rows)) > 100:
        raise bad_request("reply markup is too long")
    for button in itertools.chain(*rows):
        if not button["text"] or not 1 <= len(button.get("callback_data", "").encode()) <= 64:
            raise bad_request("BUTTON_DATA_INVALID")
    return bool(rows)


def unlinked(message):
    """A message as it is inside another: without the one that it replies to."""
    return {key: value for key, value in message.items() if key != "reply_to_message"}


def topic_of(message):
    return message["message_thread_id"] if message.get("is_topic_message") else 0


def seen_by(bot, value):
    """A copy in which every file id is this bot's own."""
    if isinstance(value, list):
        return [seen_by(bot, item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: seen_by(bot, item) for key, item in value.items()}
    return copy | {"file_id": f"{bot.id}-{copy['file_unique_id']}"} if "file_unique_id" in copy else copy


def photo_size(content):
    try:
        width, height = Image.open(BytesIO(content)).size
    except OSError:
        raise bad_request("IMAGE_PROCESS_FAILED") from None
    if len(content) > 10 * MB or width + height > 10_000 or max(width, height) > 20 * min(width, height):
        raise bad_request("PHOTO_INVALID_DIMENSIONS")
    return {"width": width, "height": height}


async def parameters_of(request):
    """JSON or a form, in which all but plain strings are JSON. An upload becomes (name, bytes)."""
    if request.content_type == "application/json":
        return await request.json()
    parameters = {}
    for key, value in {**request.query, **await request.post()}.items():
        if isinstance(value, web.FileField):
            with value.file:
                parameters[key] = (value.filename, value.file.read())
        else:
            parameters[key] = value if key in STRINGS else json.loads(value)
    return parameters
