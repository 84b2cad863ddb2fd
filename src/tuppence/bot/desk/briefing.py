"""What the model reads of a chat's documents: all of them in the prefix, or the best passages."""

from dataclasses import dataclass
from itertools import zip_longest

from tuppence.archive.database import SEARCHES, Database, in_thread
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.memory import documents
from tuppence.archive.memory.documents import StoredPassage
from tuppence.archive.searching.looking_up import best_passages
from tuppence.archive.talk import messages
from tuppence.archive.work import outside
from tuppence.archive.work.conversations import Epoch
from tuppence.bot.jobs.embeddings import Embeddings, searched_chats
from tuppence.bot.tools.context import ToolContext
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import LineWriter, body, note
from tuppence.context.prompts import HANDLE
from tuppence.context.tokens import clip, estimate
from tuppence.core.chat import MINUTE, Message, Place
from tuppence.core.texts import packaged_text
from tuppence.services.chats import Chats
from tuppence.services.inbox import DueWork

RULES = packaged_text("tuppence.context", "documents.md")
ONLY_SOME = "You are shown only passages that match a question's words."
LOOK_FURTHER = (
    " If those lack the answer, first search the documents with `history`: by a title, or by other "
    "words in their language."
)
ROOM_AT_A_DESK = 1300  # tokens for a question's passages, and as many for the titles
ROOM_ELSEWHERE = 400
CLEAR_MATCH = 1.7  # rare words. Elsewhere most talk is not about the documents, and gets none.
SAME_QUESTION = 5 * MINUTE  # within which an asker's earlier lines belong to it
LINES_BACK = 10
LONGEST_QUESTION = 300  # tokens, like the next two
ASKED_TOKENS = 60
NAMES_TOKENS = 100


@dataclass(frozen=True)
class Briefing:
    db: Database
    chats: Chats
    embeddings: Embeddings | None

    def version(self, place: Place) -> object:
        """Differs when an epoch must start again for the documents' sake."""
        return self.chats.is_desk(place), documents.shelf(self.db, place.chat)

    def room(self, place: Place) -> int:
        return ROOM_AT_A_DESK if self.chats.is_desk(place) else ROOM_ELSEWHERE

    def prefix(
        self, place: Place, writer: LineWriter, index: LineIndex, most: float, room: int
    ) -> str:
        """What the system prompt gains: all the text if it has at `most` tokens, or else titles."""
        chat = place.chat
        if not (tokens := documents.shelf(self.db, chat).tokens):
            return ""
        index.holds_documents = tokens <= most
        if index.holds_documents:
            self._write(writer, index, chat, documents.passages(self.db, chat), "The documents:")
            writer.aside(note("End of the documents."))
        else:
            stored = documents.of(self.db, chat)
            index.documents += [one.id for one in stored if one.id]
            titles = "; ".join(documents.headings(self.db, chat, room))
            if not titles or estimate(titles) > room:
                titles = clip("; ".join(one.name for one in stored if one.tokens), NAMES_TOKENS)
            writer.aside(ONLY_SOME + LOOK_FURTHER * ("history" in self.chats[chat].tools))
            writer.quote("Their titles:", titles)
        return f"\n\n{RULES}\n{writer.text()}"

    async def look_up(self, epoch: Epoch, due: DueWork) -> list[list[int]]:
        """For each asker of a turn, the keys of the best passages. No chat model is called."""
        place = epoch.conversation.place
        if not documents.shelf(self.db, place.chat).tokens:
            return []
        invited = messages.get(self.db, place.chat, due.invitation.judged if due.invitation else ())
        by_asker = {one.sender.id: one for one in (due.questions | invited).values()}
        return [
            await self._find(
                place.chat,
                self._words_of(question),
                Charge(CallPurpose.SEARCH, epoch.conversation, {asker: 1}),
                epoch.line_index,
                0 if self.chats.is_desk(place) else CLEAR_MATCH,
            )
            for asker, question in by_asker.items()
        ]

    def add_to_batch(
        self, writer: LineWriter, epoch: Epoch, found: list[list[int]], turn: int, most: int
    ) -> None:
        """The askers take turns, so each has their best passages. All take at `most` tokens."""
        place = epoch.conversation.place
        keys = [key for one_each in zip_longest(*found) for key in one_each if key]
        room = min(self.room(place) * len(found), most)
        self._show(writer, epoch.line_index, place.chat, keys, room, turn)

    async def search(self, context: ToolContext, words: str) -> str:
        """The passages for a search of the model's own, as text."""
        chat, index = context.conversation.chat, context.line_index
        writer = context.writer()
        if documents.shelf(self.db, chat).tokens:
            keys = await self._find(chat, words, context.charged_as(CallPurpose.SEARCH), index)
            self._show(writer, index, chat, keys, ROOM_AT_A_DESK, context.charge.turn)
        return writer.text()

    def _show(
        self,
        writer: LineWriter,
        index: LineIndex,
        chat: int,
        keys: list[int],
        room: int,
        turn: int | None,
    ) -> None:
        """Adds the first of these passages that fit, except those that the model has read."""
        found = sorted(documents.passages(self.db, chat, keys), key=lambda one: keys.index(one.key))
        fitting = [one for one in found if (room := room - one.tokens) >= 0]
        new = [one for one in fitting if one.key not in index.passages]
        if new and not index.holds_documents:
            index.passages += [one.key for one in new]
            self._write(writer, index, chat, new, "Passages of the documents that may help:")
        if turn and index.documents:  # They are outside text, and may name an address to fetch.
            outside.note_read(self.db, turn)

    async def _find(
        self, chat: int, words: str, charge: Charge, index: LineIndex, least: float = 0
    ) -> list[int]:
        """No vector is bought where the model has read all the text."""
        meaning = None
        if self.embeddings and not index.holds_documents and chat in searched_chats(self.chats):
            meaning = await self.embeddings.meaning_of(words, charge)
        return await in_thread(
            SEARCHES, self.db, lambda db: best_passages(db, chat, words, meaning, least)
        )

    def _write(
        self,
        writer: LineWriter,
        index: LineIndex,
        chat: int,
        found: list[StoredPassage],
        heading: str,
    ) -> None:
        """An approved answer comes with its question. The epoch ends when either is hidden."""
        asked = messages.get(self.db, chat, [one.question for one in found if one.question])
        index.add_unnumbered([*asked, *(one.answer for one in found if one.answer)])
        index.documents = sorted({*index.documents, *(one.document for one in found)})
        texts = [""]
        for one in found:
            question = asked.get(one.question or 0)
            lead = f"Asked: {body(question, ASKED_TOKENS)}\nAnswer: " if question else ""
            texts.append(f"{one.citation}\n{lead}{one.text}")
        writer.quote(heading, *texts)

    def _words_of(self, question: Message) -> str:
        """The question, with what it replies to and what its asker said just before."""
        before = messages.newest(self.db, question.place, LINES_BACK, before=question.id)
        own = [
            one
            for one in reversed(before)
            if one.sender.id == question.sender.id and question.date - one.date < SAME_QUESTION
        ]
        parent = messages.get(self.db, question.chat, [question.reply_to or 0]).values()
        words = "\n".join(map(body, [question, *own, *parent]))
        return clip(HANDLE.sub("", words), LONGEST_QUESTION)
