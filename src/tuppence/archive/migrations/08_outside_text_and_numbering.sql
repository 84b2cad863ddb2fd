-- Turns that were given text from a page, a search or an MCP server.
CREATE TABLE outside_reads (
    turn INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    call INTEGER NOT NULL                 -- the model call that first asked for such text
);

-- Whom each turn reached, for /why.
CREATE TABLE visits (
    turn INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    host TEXT NOT NULL,
    PRIMARY KEY (turn, host)
) WITHOUT ROWID;

-- Web addresses that a chat's tools have met. Only a digest of each is kept.
CREATE TABLE addresses (
    slot INTEGER NOT NULL,                -- chats.slot
    digest BLOB NOT NULL,
    at REAL NOT NULL,
    is_found INTEGER NOT NULL,            -- 0: the model wrote it first, so a result only echoes it
    PRIMARY KEY (slot, digest)
) WITHOUT ROWID;

-- Outside supergroups each account numbers messages by itself. This is the bot whose numbers are in use.
ALTER TABLE chats ADD COLUMN numbered_by INTEGER;
UPDATE chats SET numbered_by = (SELECT max(bot) FROM standings WHERE chat = chats.id HAVING count(*) = 1);
