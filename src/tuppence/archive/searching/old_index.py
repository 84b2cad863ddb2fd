"""Archive formats 3 and 4 kept their search index in the archive's own file."""

import sqlite3

from tuppence.archive.damage import is_damage


def empty_if_damaged(connection: sqlite3.Connection) -> None:
    """Swaps a damaged index for an empty one, since the migration could not even drop it."""
    try:
        connection.executescript(
            "BEGIN IMMEDIATE; DROP TABLE IF EXISTS search_0; DROP TABLE IF EXISTS search_1;"
        )
        return
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
    finally:
        connection.rollback()
    connection.executescript(
        """
        BEGIN IMMEDIATE;
        PRAGMA writable_schema = ON;
        DELETE FROM sqlite_master WHERE tbl_name GLOB 'search_[01]*';
        PRAGMA writable_schema = RESET;
        CREATE VIRTUAL TABLE search_0 USING fts5(words, sender, content='');
        CREATE VIRTUAL TABLE search_1 USING fts5(words, sender, content='');
        COMMIT;
        VACUUM;  -- It frees the pages that no table owns any more.
        """
    )
