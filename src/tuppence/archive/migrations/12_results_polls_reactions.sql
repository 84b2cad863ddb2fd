-- Tasks' results in full. The archive's copy of the post is only a short form.
CREATE TABLE results (
    key TEXT PRIMARY KEY,                  -- the `outbox.key` of its post
    chat INTEGER NOT NULL,
    member INTEGER NOT NULL,               -- who asked for it
    text TEXT NOT NULL,
    read_from INTEGER,                     -- the ids of the messages that it may draw on
    read_through INTEGER,
    post INTEGER REFERENCES messages ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX results_by_chat ON results (chat, member);
CREATE INDEX results_by_post ON results (post);

CREATE TRIGGER results_withdrawn AFTER DELETE ON results BEGIN
    UPDATE outbox SET state = 'dropped', part = NULL, reason = 'it was erased'
    WHERE key = old.key AND state IN ('queued', 'held');
END;

-- Telegram reports votes by the poll's id alone. A forwarded poll keeps its id.
CREATE TABLE polls (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE ON UPDATE CASCADE,
    id TEXT NOT NULL,
    words INTEGER NOT NULL                 -- how many characters of its text come before the votes
);
CREATE INDEX polls_by_id ON polls (id);

-- Members' reactions to our bots' posts.
CREATE TABLE reactions (
    post INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE ON UPDATE CASCADE,
    member INTEGER NOT NULL,
    emoji TEXT NOT NULL,
    chat INTEGER NOT NULL,
    at REAL NOT NULL,
    turn INTEGER,                          -- that made the post
    PRIMARY KEY (post, member, emoji)
) WITHOUT ROWID;
CREATE INDEX reactions_by_time ON reactions (chat, at);
CREATE INDEX reactions_by_turn ON reactions (turn);

-- Results no longer wait for the model to retell them. One that does is queued as it stands, for a day.
CREATE TEMP TABLE owed AS
SELECT id, 'task ' || -id AS key, bot, chat, topic, member, date,
    replace(substr(note, instr(note, '⟧') + 2), char(10) || '| ', char(10)) AS text
FROM debts WHERE note GLOB '⟦Your task has ended;*' AND answer IS NULL;
INSERT INTO results SELECT key, chat, member, text, -2147483648, 2147483647, NULL FROM owed;
INSERT INTO outbox (key, at, expires, bot, chat, topic, settles, notice, outlasts_pause, member, part)
SELECT key, date, date + 86400, bot, chat, topic, 0, 0, 1, member,
    CASE WHEN length(CAST(text AS BLOB)) <= 4096 THEN json_object('kind', 'text', 'text', text)
    ELSE json_object('kind', 'text file', 'name', 'result.txt', 'text', text) END
FROM owed;
DELETE FROM debts WHERE id IN (SELECT id FROM owed);
DROP TABLE owed;
