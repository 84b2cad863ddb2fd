-- Hiding or erasing a member reads only their own messages.
CREATE INDEX messages_by_sender ON messages (sender);

-- Messages that hold the words or the name of a member other than their sender: forwards, join
-- lines, quotes from another topic, and the bot's replies and reminders. They go when the member does.
CREATE TABLE borrowings (
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    is_quote INTEGER NOT NULL,            -- only the message's quote is borrowed
    member INTEGER NOT NULL,              -- 0: known by name at most
    said_at INTEGER NOT NULL,             -- the original's date, or 0
    original INTEGER,                     -- its id, if it is in this chat
    PRIMARY KEY (chat, message, is_quote, member)
) WITHOUT ROWID;
CREATE INDEX borrowings_by_member ON borrowings (chat, member);
CREATE INDEX borrowings_by_original ON borrowings (chat, original) WHERE original IS NOT NULL;

INSERT INTO borrowings SELECT chat, id, 0, 0, date, NULL FROM messages
WHERE forwarded_from IS NOT NULL OR text GLOB '[[]joined: *]' OR text GLOB '[[]left: *]';
INSERT INTO borrowings SELECT chat, id, 1, 0, 0, NULL FROM messages WHERE quote IS NOT NULL AND reply_to IS NULL;
-- Only the first part of a post is a reply. The outbox knows the rest.
INSERT OR IGNORE INTO borrowings SELECT post.chat, post.id, 0, asked.sender, asked.date, asked.id
FROM (
    SELECT chat, id, reply_to FROM messages WHERE sender IN (SELECT bot FROM standings) AND NOT hidden
    UNION SELECT chat, message, (SELECT max(reply_to) FROM outbox WHERE key = part.key) FROM outbox part
    WHERE message IS NOT NULL AND NOT notice
) post
JOIN chats ON chats.id = post.chat
JOIN messages asked ON asked.key = (chats.slot << 32) + 2147483648 + post.reply_to;

-- An import gives only a forward's name, and what a post replies to.
CREATE TRIGGER forward_added AFTER INSERT ON messages WHEN new.forwarded_from IS NOT NULL BEGIN
    INSERT INTO borrowings SELECT new.chat, new.id, 0, member, new.date, NULL FROM (
        SELECT 0 AS member UNION SELECT member FROM ignored CROSS JOIN names USING (chat, member)
        WHERE chat = new.chat AND name = new.forwarded_from
    ) WHERE true ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER reply_imported AFTER INSERT ON messages WHEN new.reply_to IS NOT NULL AND new.arrival IS NULL
AND EXISTS (SELECT 1 FROM standings WHERE chat = new.chat AND bot = new.sender) BEGIN
    INSERT INTO borrowings SELECT new.chat, new.id, 0, sender, date, id FROM messages
    WHERE key = new.key - new.id + new.reply_to ON CONFLICT DO NOTHING;
END;

-- Whom a post answers, and which message of theirs.
ALTER TABLE outbox ADD COLUMN member INTEGER;
ALTER TABLE outbox ADD COLUMN request INTEGER;

-- Hiding and erasing can end at a message's id, so that what comes after the command stays.
DROP VIEW visible;
ALTER TABLE ignored RENAME COLUMN by_admin TO cause;  -- see `hiding.Cause`
ALTER TABLE ignored ADD COLUMN last INTEGER NOT NULL DEFAULT 2147483647;
ALTER TABLE ignored ADD COLUMN until REAL;
ALTER TABLE erasures ADD COLUMN last INTEGER NOT NULL DEFAULT 2147483647;

-- Whatever is bound for a model is read from here. A quote goes when the message that it was cut from does.
CREATE VIEW visible AS
SELECT chat, topic, id, date, sender, name, username, kind, text, reply_to,
    CASE WHEN quote IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM borrowings b CROSS JOIN ignored USING (chat, member)
        WHERE chat = m.chat AND coalesce(original, message) <= last
        AND (message = m.id OR (message = m.reply_to AND NOT is_quote)) AND message IN (m.id, m.reply_to)
    ) AND NOT EXISTS (
        SELECT 1 FROM borrowings b CROSS JOIN messages source ON source.key = m.key - m.id + b.original
        WHERE b.chat = m.chat AND b.message = m.id AND b.is_quote = 1 AND source.hidden
    ) AND (reply_to IS NULL OR EXISTS (
        SELECT 1 FROM messages parent WHERE parent.key = m.key - m.id + m.reply_to AND NOT parent.hidden
        AND NOT EXISTS (SELECT 1 FROM ignored WHERE chat = parent.chat AND member = parent.sender AND parent.id <= last)
    )) THEN quote END AS quote,
    forwarded_from, media, description, album, edited, key, arrival, media_key
FROM messages m
WHERE NOT hidden AND NOT EXISTS (SELECT 1 FROM ignored WHERE chat = m.chat AND member = m.sender AND m.id <= last)
AND NOT EXISTS (
    SELECT 1 FROM borrowings b CROSS JOIN ignored USING (chat, member)
    WHERE chat = m.chat AND message = m.id AND is_quote = 0 AND coalesce(original, message) <= last
);

-- Single messages that were erased. They stay out, as what `erasures` covers does.
CREATE TABLE erased (
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    has_expired INTEGER NOT NULL DEFAULT 0,  -- so a reminder that it asked for goes on
    sender INTEGER,                          -- Kept of a dropped message, as is the next, since a forward
    date INTEGER,                            -- names only the author and the date of its original.
    PRIMARY KEY (chat, message)
) WITHOUT ROWID;
CREATE INDEX erased_by_date ON erased (chat, date) WHERE date IS NOT NULL;

-- Without a last id, what is heard live within the very second of an erasure came after it.
DROP TRIGGER stay_erased;
CREATE TRIGGER stay_erased BEFORE INSERT ON messages WHEN EXISTS (
    SELECT 1 FROM erased WHERE chat = new.chat AND message = new.id
    UNION ALL SELECT 1 FROM erasures WHERE member = 0 AND +chat IN (0, new.chat) AND new.date <= through AND new.id <= last
    UNION ALL SELECT 1 FROM erasures WHERE member = new.sender AND +chat IN (0, new.chat) AND new.id <= last
    AND new.date + (last = 2147483647 AND new.arrival IS NOT NULL AND NOT new.edited) <= through
) BEGIN
    SELECT RAISE(IGNORE);
END;

-- When a group becomes a supergroup, moving its messages enters their days and names anew.
DROP TRIGGER chat_migrated;
CREATE TRIGGER chat_migrated AFTER UPDATE OF former_id ON chats BEGIN
    DELETE FROM days WHERE chat = new.former_id;
    DELETE FROM names WHERE chat = new.former_id;
    INSERT INTO erasures (chat, member, through, last, finished)
    SELECT new.id, member, through, last - 1000000000, finished FROM erasures
    WHERE chat = new.former_id OR (chat = 0 AND NOT finished)  -- One under way may miss the messages as they move.
    ON CONFLICT DO NOTHING;
END;

-- Rows were deleted or edited, and their bytes are still to be wiped.
CREATE TABLE purges (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    oldest INTEGER NOT NULL               -- the date of the oldest message concerned, or 0
);

-- Commands to erase whose end has not been told yet.
CREATE TABLE confirmations (
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    message INTEGER NOT NULL,
    reader INTEGER,                        -- the person who gave it
    phrase TEXT NOT NULL,
    PRIMARY KEY (chat, message)
) WITHOUT ROWID;
