"""Keeps each chat's passages in step with its documents.

A document is read whenever the state of its source differs from the one that was last tried. That
one rule covers a new setting, an edited file, a changed page, `/lore` and a restart in the middle.
"""

import asyncio
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tuppence.archive.database import COURTESY, UPKEEP, Database, StorageError, in_thread
from tuppence.archive.memory import documents
from tuppence.archive.memory.documents import StoredDocument
from tuppence.archive.searching import search_index
from tuppence.archive.talk import chats, messages
from tuppence.bot.desk import sources
from tuppence.config.files import Config
from tuppence.context.passages import Passage, split
from tuppence.context.tokens import estimate
from tuppence.core.background import Background, wait_for_event
from tuppence.core.chat import DAY, HOUR, Clock, ConversationId
from tuppence.core.errors import ToolFailure
from tuppence.core.isolated import Unreadable
from tuppence.services.alerts import Alerts
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.services.privacy import forgetting
from tuppence.web.client import Web
from tuppence.web.documents import read_document

MOST_TOKENS = 8_000_000  # in one chat: about 10,000 pages
MOST_CHARACTERS = 50_000_000  # that are read of one document, which is well past that
LARGEST_FILE = 200 << 20  # bytes
TOO_MUCH = "a chat's documents may have about 10,000 pages in all, and 200 MB in one file"
LOOK_INTERVAL = 30  # seconds between looks at the files
FIRST_READING = 10  # seconds that the start waits for it
PASSAGES_A_STEP = 200


@dataclass(frozen=True)
class Library:
    config: Config
    db: Database
    chats: Chats
    bots: Bots
    outbox: Outbox
    alerts: Alerts
    background: Background
    clock: Clock
    _locks: dict[int, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def open(self) -> None:
        """Starts the watching, and waits a little, so that the first answers have the documents."""
        was_read, changed = asyncio.Event(), asyncio.Event()
        self.config.on_change(changed.set)

        async def watch() -> None:
            while True:
                changed.clear()
                served = self.chats.with_owners()
                await asyncio.gather(*map(self._refresh, served))
                was_read.set()
                has_any = any(self.chats[chat].documents for chat in served)
                await wait_for_event(changed, LOOK_INTERVAL if has_any else HOUR)

        self.background.keep(watch)
        await wait_for_event(was_read, FIRST_READING)

    def add(self, document: StoredDocument) -> None:
        """Takes what an admin gave, within the command's transaction. They hear how it went."""
        documents.add(self.db, document)
        self.background.spawn(self._refresh(document.chat))

    async def _refresh(self, chat: int) -> None:
        async with self._locks[chat]:
            entries = self.chats[chat].documents
            listed = (
                await asyncio.to_thread(sources.listed, self.config, entries) if entries else {}
            )
            with suppress(StorageError):  # The owners hear of that from elsewhere.
                with self.db.transaction():
                    self._follow_settings(chat, listed)
                for document in documents.of(self.db, chat):
                    stamp = document.file_id or ""
                    if sources.ADDRESS.fullmatch(document.source):
                        stamp = str(self.clock() // HOUR)
                    elif document.source in listed:
                        stamp = listed[document.source].stamp
                    if stamp != document.stamp:
                        await self._update(document, stamp)

    def _follow_settings(self, chat: int, listed: dict[str, sources.Listed]) -> None:
        stored = {document.source: document for document in documents.of(self.db, chat)}
        for source, (name, _, problem) in listed.items():
            if problem:
                self._alert(chat, source, f"alert-document {problem}")
            elif not stored.pop(source, None):
                documents.add(self.db, StoredDocument(chat, source, name))
        for document in stored.values():
            if document.member is None:
                forgetting.remove_document(self.db, document)

    async def _update(self, old: StoredDocument, stamp: str) -> None:
        """Reads a document. If that fails, what was read of it before stays."""
        document = old._replace(stamp=stamp)
        try:
            text = await self._text_of(old)
            passages, tokens = await asyncio.to_thread(self._cut_up, text, old.name)
            if documents.shelf(self.db, old.chat).tokens - old.tokens + tokens > MOST_TOKENS:
                raise Unreadable(TOO_MUCH)
            document = document._replace(digest=zlib.crc32(text.encode()), tokens=tokens)
            await self._store(document, passages)
            problem = ""
        except (ToolFailure, OSError) as error:
            problem = str(error)
        with self.db.transaction():
            documents.note_reading(self.db, document)
            if old.bot and old.bot in self.bots and old.stamp is None:
                self._answer(document, problem)
            elif problem:
                self._alert(old.chat, old.source, "alert-document", problem)

    async def _text_of(self, document: StoredDocument) -> str:
        if document.answer:
            said = messages.get(self.db, document.chat, [document.answer]).values()
            return "".join(message.text for message in said)
        # A page is read whole. Its main text alone would lack links, and questions in buttons.
        read = await read_document(*await self._content_of(document), most=MOST_CHARACTERS)
        if len(read.text) > MOST_CHARACTERS:
            raise Unreadable(TOO_MUCH)
        return read.text

    async def _content_of(self, document: StoredDocument) -> tuple[bytes, str]:
        """With its stated type, if it has one."""
        if sources.ADDRESS.fullmatch(document.source):
            return await Web(self.config.settings.web, self.config.secrets).fetch(document.source)
        if document.file_id:
            bot = next((one for one in self.bots if one.id == document.bot), self.bots.first)
            return await bot.messenger.download(document.file_id), ""
        path = self.config.persona_path(document.source)
        if path.stat().st_size > LARGEST_FILE:
            raise Unreadable(TOO_MUCH)
        return await asyncio.to_thread(path.read_bytes), ""

    def _cut_up(self, text: str, name: str) -> tuple[list[Passage], int]:
        if not (passages := split(self.config.secrets.redact(text), name)):
            raise Unreadable("it holds no text; pictures and scans are not read")
        return passages, sum(estimate(each.citation + each.text) for each in passages)

    async def _store(self, document: StoredDocument, passages: list[Passage]) -> None:
        """In short steps, each indexed at once, so that no chat and no search waits for long."""
        chats.state(self.db, document.chat)
        for start in range(0, len(passages), PASSAGES_A_STEP):
            keys = documents.add_passages(
                self.db, document, passages[start : start + PASSAGES_A_STEP]
            )
            await in_thread(UPKEEP, self.db, partial(search_index.follow, keys))
            await asyncio.sleep(COURTESY)
        documents.remove_older_passages(self.db, document)

    def _answer(self, document: StoredDocument, problem: str) -> None:
        """Tells the chat what came of a document that an admin gave."""
        assert document.bot
        if not document.tokens:
            documents.remove(self.db, document)
        key = "document-unread" if problem else "document-read"
        self.outbox.notify(
            f"document {document.id} {document.message} {document.stamp}",
            ConversationId(document.bot, document.chat, document.topic),
            self.chats.phrase(document.chat, key, name=document.source, problem=problem),
            document.message,
        )

    def _alert(self, chat: int, source: str, key: str, problem: str = "") -> None:
        once = f"{key} {chat} {source} {self.clock() // DAY}"
        self.alerts.tell(once, key, chat=self.chats.title(chat), name=source, problem=problem)
