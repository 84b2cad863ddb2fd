-- FTS5 answers a deletion by noting it, words and all, and drops both only in a merge that is not sure to come.
-- So there are two indexes. One is in use; an erasure fills the other afresh and wipes the first.
-- One would not do: a rebuild in one step holds the lock about three times as long as the VACUUM, and on SQLite 3.40
-- a thousand uses of 'optimize' (three years of daily retention) can leave the index malformed.
CREATE VIRTUAL TABLE search_0 USING fts5(words, sender, content='', columnsize=0, tokenize="porter ascii tokenchars '+#'");
CREATE VIRTUAL TABLE search_1 USING fts5(words, sender, content='', columnsize=0, tokenize="porter ascii tokenchars '+#'");

CREATE TABLE indexes (
    number INTEGER PRIMARY KEY,
    reach INTEGER NOT NULL,               -- it holds the messages with keys up to this; -1: it is to be wiped
    stale INTEGER NOT NULL                -- it may hold traces of erased messages
);
INSERT INTO indexes VALUES (0, 1 << 62, 0), (1, 0, 0);

-- Writing here adds a message to both indexes, or to `only` one, or with the command 'delete' takes it out.
CREATE VIEW indexing (command, only, key, sender, text, description, media) AS SELECT 0, 0, 0, 0, 0, 0, 0 WHERE 0;
CREATE TRIGGER feed_indexes INSTEAD OF INSERT ON indexing BEGIN
    INSERT INTO search_0 (search_0, rowid, sender, words)
    SELECT new.command, new.key, 'id' || replace(new.sender, '-', 'n'),
        searchable(new.text || printf(' %s %s', new.description, json_extract(new.media, '$.label')))
    FROM indexes WHERE number = 0 AND new.key <= reach AND new.only IS NOT 1;
    INSERT INTO search_1 (search_1, rowid, sender, words)
    SELECT new.command, new.key, 'id' || replace(new.sender, '-', 'n'),
        searchable(new.text || printf(' %s %s', new.description, json_extract(new.media, '$.label')))
    FROM indexes WHERE number = 1 AND new.key <= reach AND new.only IS NOT 0;
END;

CREATE INDEX messages_by_parent ON messages (chat, reply_to) WHERE reply_to IS NOT NULL;
CREATE INDEX stickers_by_key ON stickers (json_extract(media, '$.key'));

-- The keys that each day (UTC) spans. It turns a time range into a range of keys, even if dates are out of order.
CREATE TABLE days (
    chat INTEGER NOT NULL,
    day INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (chat, day)
) WITHOUT ROWID;

-- Every name that a member has written under.
CREATE TABLE names (
    chat INTEGER NOT NULL,
    member INTEGER NOT NULL,
    name TEXT NOT NULL,
    username TEXT NOT NULL,
    last_used INTEGER NOT NULL,
    spelled TEXT,                         -- searchable(name)
    PRIMARY KEY (chat, member, name, username)
) WITHOUT ROWID;
CREATE TRIGGER spell_name AFTER INSERT ON names BEGIN
    UPDATE names SET spelled = searchable(name)
    WHERE chat = new.chat AND member = new.member AND name = new.name AND username = new.username;
END;

CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    INSERT INTO indexing VALUES (NULL, NULL, new.key, new.sender, new.text, new.description, new.media);
    INSERT INTO days VALUES (new.chat, new.date / 86400, new.key, new.key)
    ON CONFLICT DO UPDATE SET first = min(first, new.key), last = max(last, new.key);
    INSERT INTO names VALUES (new.chat, new.sender, new.name, coalesce(new.username, ''), new.date, NULL)
    ON CONFLICT DO UPDATE SET last_used = max(last_used, new.date);
END;

CREATE TRIGGER message_changed
AFTER UPDATE OF key, chat, date, sender, name, username, text, description, media ON messages BEGIN
    INSERT INTO indexing VALUES ('delete', NULL, old.key, old.sender, old.text, old.description, old.media);
    INSERT INTO indexing VALUES (NULL, NULL, new.key, new.sender, new.text, new.description, new.media);
    INSERT INTO days VALUES (new.chat, new.date / 86400, new.key, new.key)
    ON CONFLICT DO UPDATE SET first = min(first, new.key), last = max(last, new.key);
    INSERT INTO names VALUES (new.chat, new.sender, new.name, coalesce(new.username, ''), new.date, NULL)
    ON CONFLICT DO UPDATE SET last_used = max(last_used, new.date);
END;

CREATE TRIGGER message_removed AFTER DELETE ON messages BEGIN
    INSERT INTO indexing VALUES ('delete', NULL, old.key, old.sender, old.text, old.description, old.media);
END;

-- What was erased, or is being erased. It stays out, whether an import, an edit or a reply's copy brings it again.
CREATE TABLE erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL,                -- 0: every chat
    member INTEGER NOT NULL,              -- 0: everyone
    through INTEGER NOT NULL,             -- the last date that it covers
    finished INTEGER NOT NULL DEFAULT 0,
    UNIQUE (member, chat)
);
-- What is heard live within the very second of an erasure came after it. (`member IN` would triple the cost.)
CREATE TRIGGER stay_erased BEFORE INSERT ON messages WHEN EXISTS (
    SELECT 1 FROM erasures WHERE member = 0 AND new.date <= through
    UNION ALL SELECT 1 FROM erasures WHERE member = new.sender AND +chat IN (0, new.chat)
    AND new.date + (new.arrival IS NOT NULL AND NOT new.edited) <= through
) BEGIN
    SELECT RAISE(IGNORE);
END;

-- When a group becomes a supergroup, moving its messages enters their days and names anew.
CREATE TRIGGER chat_migrated AFTER UPDATE OF former_id ON chats BEGIN
    DELETE FROM days WHERE chat = new.former_id;
    DELETE FROM names WHERE chat = new.former_id;
    INSERT INTO erasures (chat, member, through, finished)
    SELECT new.id, member, through, finished FROM erasures
    WHERE chat = new.former_id OR (chat = 0 AND NOT finished)  -- One under way may miss the messages as they move.
    ON CONFLICT DO NOTHING;
END;
