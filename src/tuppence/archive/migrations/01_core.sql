CREATE TABLE chats (
    slot INTEGER PRIMARY KEY,
    id INTEGER NOT NULL UNIQUE,
    former_id INTEGER,                    -- from before it became a supergroup
    title TEXT NOT NULL DEFAULT '',
    arrivals INTEGER NOT NULL DEFAULT 0,  -- the last number given to `messages.arrival`
    paused INTEGER NOT NULL DEFAULT 0,
    chattiness REAL                       -- from /set
);

-- The bots that have been seen in a chat.
CREATE TABLE standings (
    chat INTEGER NOT NULL,
    bot INTEGER NOT NULL,
    muted_at REAL,
    PRIMARY KEY (chat, bot)
) WITHOUT ROWID;

CREATE TABLE messages (
    -- (chats.slot << 32) + id + 2^31: a chat is one range of keys, in order, here and in the search index.
    key INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    id INTEGER NOT NULL,
    date INTEGER NOT NULL,
    sender INTEGER NOT NULL,
    name TEXT NOT NULL,
    username TEXT,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    reply_to INTEGER,
    quote TEXT,
    forwarded_from TEXT,
    media TEXT,                           -- JSON
    media_key TEXT,
    description TEXT,
    album TEXT,
    edited INTEGER NOT NULL DEFAULT 0,
    -- Orders what was heard or edited live, which ids do not: our own post can be stored before an earlier message.
    -- NULL for what was imported, or only seen as the target of a reply.
    arrival INTEGER,
    hidden INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX messages_by_place ON messages (chat, topic);
CREATE INDEX messages_by_arrival ON messages (chat, topic, arrival) WHERE arrival IS NOT NULL;
CREATE INDEX messages_by_media ON messages (media_key) WHERE media_key IS NOT NULL;

-- Members whose words no model may see.
CREATE TABLE ignored (
    chat INTEGER NOT NULL,
    member INTEGER NOT NULL,
    by_admin INTEGER NOT NULL,
    PRIMARY KEY (chat, member, by_admin)
) WITHOUT ROWID;

-- Whatever is bound for a model is read from here. A quote goes when the message that it was cut from does.
CREATE VIEW visible AS
SELECT chat, topic, id, date, sender, name, username, kind, text, reply_to,
    CASE WHEN quote IS NOT NULL AND (reply_to IS NULL OR EXISTS (
        SELECT 1 FROM messages parent WHERE parent.key = m.key - m.id + m.reply_to AND NOT parent.hidden
        AND NOT EXISTS (SELECT 1 FROM ignored WHERE chat = parent.chat AND member = parent.sender)
    )) THEN quote END AS quote,
    forwarded_from, media, description, album, edited, key, arrival, media_key
FROM messages m
WHERE NOT hidden AND NOT EXISTS (SELECT 1 FROM ignored WHERE chat = m.chat AND member = m.sender);

CREATE TABLE descriptions (media_key TEXT PRIMARY KEY, text TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE file_handles (
    media_key TEXT NOT NULL,
    bot INTEGER NOT NULL,
    file_id TEXT NOT NULL,
    thumbnail_id TEXT,
    PRIMARY KEY (media_key, bot)
) WITHOUT ROWID;

-- Members' own words, from /remember.
CREATE TABLE pins (id INTEGER PRIMARY KEY, chat INTEGER NOT NULL, member INTEGER NOT NULL, text TEXT NOT NULL);
CREATE INDEX pins_by_member ON pins (chat, member);

CREATE TABLE summaries (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    text TEXT NOT NULL DEFAULT '',
    through INTEGER,                      -- the id of the newest message that it covers
    failures INTEGER NOT NULL DEFAULT 0,
    retry_at REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (chat, topic)
);
