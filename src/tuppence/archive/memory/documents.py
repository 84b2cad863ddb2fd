"""A chat's documents, and the passages that they are cut into."""

from collections.abc import Collection, Sequence
from hashlib import blake2b
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.keys import FIRST_PASSAGE, IDS, LAST_PASSAGE, KeyRange, among, key_of
from tuppence.context.passages import CITATION_MARK, Passage
from tuppence.context.tokens import estimate

ITS_KEYS = f"key BETWEEN {FIRST_PASSAGE} AND {LAST_PASSAGE}"
IN_CHAT = "passages JOIN documents ON documents.id = document AND documents.chat = :chat"


class StoredDocument(NamedTuple):
    """It is from the settings unless it has a `member`."""

    chat: int
    source: str  # a path, an address, or the name of what an admin gave
    name: str  # as it is cited
    topic: int = 0
    bot: int | None = None
    member: int | None = None  # who sent the message
    message: int | None = None  # that holds the file, the address or the answer
    file_id: str | None = None
    answer: int | None = None  # that message again, if it is an approved answer
    stamp: str | None = None  # the state of the source that was last tried
    digest: int | None = None  # of the text that was last read whole
    tokens: int = 0
    id: int | None = None


class StoredPassage(NamedTuple):
    key: int
    document: int
    citation: str
    text: str
    answer: int | None  # the message, if it is an approved answer,
    question: int | None  # and the one that it replied to

    @property
    def tokens(self) -> int:
        return estimate(f"{self.citation}\n| {self.text}\n| ")


class Shelf(NamedTuple):
    """All of a chat's documents together."""

    tokens: float  # 0 if there are none
    version: float


COLUMNS = ", ".join(StoredDocument._fields)
GIVEN = ", ".join(StoredDocument._fields[:10])


def add(db: Database, document: StoredDocument) -> None:
    """Notes a document that is to be read. One of the same source serves until then."""
    values = ", ".join("?" * 10)
    db.run(
        f"INSERT INTO documents ({GIVEN}) VALUES ({values}) "
        f"ON CONFLICT DO UPDATE SET ({GIVEN}) = ({values})",
        document[:10] * 2,
    )


def of(db: Database, chat: int) -> list[StoredDocument]:
    query = f"SELECT {COLUMNS} FROM documents WHERE chat = :chat ORDER BY id"
    return db.records(StoredDocument, query, chat=chat)


def remove(db: Database, document: StoredDocument) -> None:
    db.run("DELETE FROM documents WHERE id = ?", (document.id,))


def all_exist(db: Database, ids: Collection[int]) -> bool:
    return not db.value("SELECT value FROM json_each(?) EXCEPT SELECT id FROM documents", (ids,))


def shelf(db: Database, chat: int) -> Shelf:
    query = "SELECT total(tokens), total(digest) FROM documents WHERE chat = ?"
    return Shelf(*db.rows(query, (chat,))[0])


def add_passages(db: Database, document: StoredDocument, passages: Sequence[Passage]) -> list[int]:
    """Stores passages of the edition with the document's digest, and returns their keys."""
    newest = f"SELECT max(key) FROM passages WHERE {ITS_KEYS}"
    query = f"""
        INSERT INTO passages SELECT coalesce(({newest}), {FIRST_PASSAGE}) + 1, id, :own, :digest,
            :position, :heading, :citation, :text
        FROM documents WHERE id = :id
        ON CONFLICT DO UPDATE SET edition = :digest, position = :position RETURNING key
    """
    keys = []
    with db.transaction():
        for passage in passages:
            own = blake2b(f"{passage.citation}\n{passage.text}".encode(), digest_size=8).digest()
            keys.append(db.value(query, **document._asdict(), **passage._asdict(), own=own))
    return list(filter(None, keys))


def remove_older_passages(db: Database, document: StoredDocument) -> None:
    db.run("DELETE FROM passages WHERE document = :id AND edition != :digest", document._asdict())


def note_reading(db: Database, document: StoredDocument) -> None:
    query = "UPDATE documents SET (stamp, digest, tokens) = (:stamp, :digest, :tokens)"
    db.run(f"{query} WHERE id = :id", document._asdict())


def keys(db: Database, chat: int) -> KeyRange:
    query = f"SELECT coalesce(min(key), 0), coalesce(max(key), 0) FROM {IN_CHAT}"
    return KeyRange(*db.rows(query, chat=chat)[0])


def passages(db: Database, chat: int, keys: Collection[int] | None = None) -> list[StoredPassage]:
    """The chat's passages with these keys, or all, in the documents' order."""
    question = f"SELECT reply_to FROM visible WHERE visible.key = {key_of('answer')}"
    return db.records(
        StoredPassage,
        f"SELECT key, document, citation, text, answer, ({question}) FROM {IN_CHAT} "
        f"{'' if keys is None else f'AND key IN {IDS}'} ORDER BY document, position",
        among(chat, keys or ()),
    )


def headings(db: Database, chat: int, most: int) -> list[str]:
    query = f"SELECT DISTINCT heading FROM passages WHERE {ITS_KEYS} AND heading != '' LIMIT {most}"
    return db.column(query, chat=chat)


def that_answered(db: Database, chat: int, questions: Collection[int]) -> dict[int, int]:
    """By a question's key, the key of the passage that a bot cited for it, or an admin approved.

    Nothing is stored for this, so it goes with the question or the answer.
    """
    replies = (
        "visible asked CROSS JOIN visible post ON post.chat = :chat AND post.reply_to = asked.id"
    )
    cited = f"substr(post.text, instr(post.text, '{CITATION_MARK}'))"
    select = (
        f"SELECT asked.key, passages.key FROM {replies} JOIN {IN_CHAT} WHERE asked.key IN {IDS}"
    )
    query = (
        f"{select} AND post.kind = 'bot' AND citation = {cited} "
        f"UNION ALL {select} AND answer = post.id"
    )
    return dict(db.rows(query, among(chat, questions)))


def words_with(db: Database, chat: int, host: str) -> str:
    """The passages that hold a host's name. It reads them all, so call it in a thread."""
    words = "citation || ' ' || text"
    query = f"SELECT group_concat({words}, ' ') FROM {IN_CHAT} WHERE instr(lower({words}), :host)"
    return db.value(query, chat=chat, host=host) or ""
