-- Work that was discarded, and whose share pays when it is done again. See `redos.py`.
CREATE TABLE redos (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    bot INTEGER NOT NULL,
    made TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    member INTEGER NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX redos_by_place ON redos (chat, topic, bot, made, last);
ALTER TABLE conversations DROP COLUMN prepaid;

-- A member who is hidden for disrupting comes back with their share, and not at a set time.
ALTER TABLE ignored DROP COLUMN until;

-- The message that asked for a pin. Until now it was found by its words.
ALTER TABLE pins ADD COLUMN message INTEGER;
UPDATE pins SET message = (
    SELECT max(id) FROM messages m WHERE sender = pins.member AND m.chat = pins.chat AND hidden
    AND m.text LIKE iif(is_lore, '/lore%', '/remember%')
    AND substr(rtrim(m.text, ' ' || char(10)), -length(pins.text)) = pins.text
);

-- Every row that covers messages names both ends.
UPDATE summaries SET since = -2147483648 WHERE since IS NULL;

-- The messages that a command in a workspace was given as a table, which it may have kept.
CREATE TABLE exports (chat INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL);
INSERT INTO exports SELECT id, -2147483648, 2147483647 FROM chats;

-- A message that will go soon is left out of new epochs, so that it does not end one.
ALTER TABLE expiries ADD COLUMN is_fading INTEGER NOT NULL DEFAULT 0;
DROP TRIGGER expiry_set;
CREATE TRIGGER expiry_set AFTER INSERT ON messages WHEN new.arrival IS NOT NULL BEGIN
    INSERT INTO expiries SELECT new.chat, new.id, max(new.date, new.edited) + timer, 0 FROM chats
    WHERE id = new.chat AND timer ON CONFLICT DO NOTHING;
END;

-- No digest holds a hidden message, so an edit of one changes none.
DROP TRIGGER digest_outdated;
CREATE TRIGGER digest_outdated AFTER UPDATE OF key, text, forwarded_from ON messages
WHEN new.key != old.key OR EXISTS (SELECT 1 FROM visible WHERE key = new.key) BEGIN
    DELETE FROM digests WHERE chat = old.chat AND topic = old.topic AND last >= old.id AND first <= old.id;
END;

-- A public group's messages have links with its name.
ALTER TABLE chats ADD COLUMN public_name TEXT COLLATE NOCASE;
