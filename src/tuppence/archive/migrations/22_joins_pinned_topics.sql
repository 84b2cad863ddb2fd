-- The last joining of each member that the bot saw. See `joins.py`.
CREATE TABLE joins (
    chat INTEGER NOT NULL,
    member INTEGER NOT NULL,
    message INTEGER NOT NULL,
    date INTEGER NOT NULL,
    PRIMARY KEY (chat, member)
) WITHOUT ROWID;
ALTER TABLE chats ADD COLUMN shows_history INTEGER NOT NULL DEFAULT 0;

-- The message that was last pinned in Telegram, in each topic.
CREATE TABLE pinned (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    message INTEGER NOT NULL,
    PRIMARY KEY (chat, topic)
);

CREATE TABLE topics (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (chat, topic)
);
