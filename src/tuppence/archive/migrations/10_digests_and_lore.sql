-- What a model made of a stretch of a chat. It is a cache: any row may be deleted.
CREATE TABLE digests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    first INTEGER NOT NULL,               -- the ids of the messages that it covers
    last INTEGER NOT NULL,
    messages INTEGER NOT NULL,            -- how many those were; an import or an unhiding adds to them
    points TEXT NOT NULL,                 -- JSON
    is_cut_off INTEGER NOT NULL
);
CREATE INDEX digests_by_place ON digests (chat, topic, last);

CREATE TRIGGER digest_outdated AFTER UPDATE OF key, text, forwarded_from ON messages BEGIN
    DELETE FROM digests WHERE chat = old.chat AND topic = old.topic AND last >= old.id AND first <= old.id;
END;

-- A task no longer starts from a stretch of the chat. One that is unfinished is told to look it up.
UPDATE tasks SET goal = goal || ' (Read the chat since ' || datetime(since, 'unixepoch') || ' UTC.)' WHERE since NOTNULL;
ALTER TABLE tasks DROP COLUMN since;

-- A task that catches a member up on these messages, in place of working on its goal.
ALTER TABLE tasks ADD COLUMN catch_up TEXT;         -- how it was asked for; NULL for any other task
ALTER TABLE tasks ADD COLUMN read_from INTEGER;
ALTER TABLE tasks ADD COLUMN read_through INTEGER;

-- Lore: a pin that an admin made for the whole chat.
ALTER TABLE pins ADD COLUMN is_lore INTEGER NOT NULL DEFAULT 0;
