-- What a help desk answers from.
CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- Epochs name documents by it, so none is used twice.
    chat INTEGER NOT NULL,
    source TEXT NOT NULL,                  -- a path, an address, or the name of what an admin gave
    name TEXT NOT NULL,                    -- as it is cited
    topic INTEGER NOT NULL DEFAULT 0,      -- The next five are for what an admin gave with /lore.
    bot INTEGER,
    member INTEGER,
    message INTEGER,
    file_id TEXT,
    answer INTEGER,                        -- the message, if it is an approved answer
    stamp TEXT,                            -- the state of the source that was last tried
    digest INTEGER,                        -- of the text that was last read whole
    tokens INTEGER NOT NULL DEFAULT 0,
    UNIQUE (chat, source)
);

CREATE TABLE passages (
    key INTEGER PRIMARY KEY,               -- beyond all keys of messages; see keys.py
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    digest BLOB NOT NULL,                  -- A passage that has not changed keeps its key, and so its vector.
    edition INTEGER NOT NULL,              -- the digest of the document that last held it
    position INTEGER NOT NULL,
    heading TEXT NOT NULL,
    citation TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (document, digest)
);
CREATE INDEX passages_by_citation ON passages (citation);

CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    INSERT INTO stretches VALUES (new.key >> 8, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    UPDATE stretches SET version = random() WHERE stretch = old.key >> 8;
END;

-- The index and the vectors follow passages as they follow messages.
CREATE VIEW passages_as_messages (key, date, sender, name, text, description, media) AS
SELECT key, 0, 0, 'Document', citation || char(10) || text, NULL, NULL FROM passages;

CREATE VIEW searched AS
SELECT key, date, sender, name, text, description, media FROM messages UNION ALL SELECT * FROM passages_as_messages;

CREATE VIEW visible_searched AS
SELECT key, date, sender, name, text, description, media FROM visible UNION ALL SELECT * FROM passages_as_messages;
