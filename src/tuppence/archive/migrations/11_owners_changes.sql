-- Changes of settings that an owner has asked for from Telegram. The files hold what is in force.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    cause TEXT NOT NULL UNIQUE,              -- the message or the press, so that a replay adds no row
    owner INTEGER NOT NULL,
    scope INTEGER NOT NULL,                  -- 0 for all chats, or the id of a chat or a bot
    key TEXT NOT NULL,
    typed TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'proposed',  -- then 'applied', then 'undone'
    is_busy INTEGER NOT NULL DEFAULT 0,      -- a model is being called about it
    was_tried INTEGER NOT NULL DEFAULT 0,
    old TEXT NOT NULL DEFAULT 'null',        -- JSON, as is the next: the value before
    edits TEXT NOT NULL DEFAULT '[]'         -- each place that it wrote to, with the values before and after
);

-- Dollars that an owner has added to a cap for one day or month.
CREATE TABLE top_ups (
    period TEXT NOT NULL,
    alert TEXT NOT NULL,                     -- one top-up for each, whoever presses and however often
    chat INTEGER NOT NULL,
    dollars REAL NOT NULL,
    PRIMARY KEY (period, alert)
) WITHOUT ROWID;

-- Groups whose messages may stand in the epoch of an owner's private chat.
CREATE TABLE searched_from (
    chat INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    PRIMARY KEY (chat, owner)
) WITHOUT ROWID;
