"""What turns have read from outside their chat, and which addresses they met there."""

from collections.abc import Collection, Iterator
from hashlib import blake2b

from tuppence.archive.database import Database, Row
from tuppence.archive.keys import IN_CHAT

# The model call whose tools are running now.
CURRENT_CALL = (
    "coalesce((SELECT max(id) FROM calls WHERE turn = :turn "
    "AND purpose IN ('reply', 'unprompted', 'task')), 0)"
)
# A search engine or an MCP server has no dot in its name, and stays.
BLANK = "UPDATE OR REPLACE visits SET host = '…' FROM turns WHERE id = turn AND instr(host, '.')"


def note_read(db: Database, turn: int | None) -> None:
    """Records that a turn is about to be given outside text."""
    db.run(
        f"INSERT OR IGNORE INTO outside_reads SELECT id, {CURRENT_CALL} FROM turns "
        "WHERE id = :turn",
        turn=turn,
    )


def was_read_in_chat(db: Database, turn: int) -> bool:
    """Whether any turn in this one's chat had outside text before the current model call."""
    query = (
        f"SELECT 1 FROM outside_reads CROSS JOIN turns ON id = turn WHERE call < {CURRENT_CALL} "
        "AND chat = (SELECT chat FROM turns WHERE id = :turn) LIMIT 1"
    )
    return bool(db.value(query, turn=turn))


def note_visit(db: Database, turn: int | None, host: str) -> None:
    """Records whom a turn reached. A task's visits also count for the turn that started it."""
    started_by = (
        "SELECT verdicts.turn FROM tasks JOIN verdicts USING (chat, message, bot) "
        "WHERE tasks.turn = :turn"
    )
    db.run(
        "INSERT OR IGNORE INTO visits SELECT id, :host FROM turns "
        f"WHERE id IN (SELECT :turn UNION {started_by})",
        turn=turn,
        host=host,
    )


def blank_hosts(db: Database, chat: int, erased: str, kept: str = "") -> None:
    """Takes the hosts that erased words name out of a chat's visits. The visits still show."""
    if "." in erased:
        named = "instr(:erased, host) AND NOT instr(:kept, host)"
        words = {"erased": erased.lower(), "kept": kept.lower()}
        db.run(f"{BLANK} AND {named} AND chat = :chat", chat=chat, **words)


def blank_hosts_for(db: Database, chat: int, member: int) -> None:
    """Takes the hosts out of the visits that a member caused in a chat. 0 stands for any."""
    db.run(f"{BLANK} AND ? IN (0, chat) AND ? IN (0, member)", (chat, member))


def hosts_reached(db: Database, turn: int) -> list[str]:
    return db.column("SELECT host FROM visits WHERE turn = ?", (turn,))


def note_addresses(
    db: Database, slot: int, addresses: Collection[str], at: float, *, is_found: bool
) -> None:
    """Records addresses as found in a result, or as the model's own. The first record stands."""
    insert = "INSERT INTO addresses VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET at = excluded.at"
    with db.transaction():
        for address in addresses:
            db.run(insert, (slot, _digest(address), at, is_found))


def was_found(db: Database, slot: int, address: str) -> bool:
    query = "SELECT is_found FROM addresses WHERE slot = ? AND digest = ?"
    return bool(db.value(query, (slot, _digest(address))))


def mentions(db: Database, chat: int, host: str) -> Iterator[Row]:
    """The chat's pins, then the visible messages that hold a host's name, newest first.

    A row is whether it is ours, and its words. It may read the whole chat, so call it in a thread.
    """
    return db.each(
        "SELECT FALSE, text FROM pins WHERE chat = :chat UNION ALL SELECT * FROM ("
        "SELECT sender IN (SELECT bot FROM standings WHERE chat = :chat), "
        "concat_ws(' ', text, description) AS words FROM visible "
        f"WHERE {IN_CHAT} AND instr(lower(words), :host) ORDER BY key DESC)",
        {"chat": chat, "host": host},
    )


def prune(db: Database, before: float) -> None:
    db.run("DELETE FROM addresses WHERE at < ?", (before,))
    db.run("DELETE FROM visits WHERE (SELECT at FROM turns WHERE id = turn) < ?", (before,))


def _digest(address: str) -> bytes:
    return blake2b(address.encode(), digest_size=16).digest()
