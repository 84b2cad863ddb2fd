-- A conversation keeps only its current epoch. Between epochs `head` and `page` are NULL.
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    cursor INTEGER NOT NULL DEFAULT 0,     -- the last `messages.arrival` that it has dealt with
    epoch INTEGER NOT NULL DEFAULT 1,
    reason TEXT NOT NULL DEFAULT 'first',  -- why this epoch began
    meter TEXT NOT NULL DEFAULT '{}',      -- JSON, as are the next two
    page TEXT,
    head TEXT,
    UNIQUE (chat, topic, bot)
);

CREATE TABLE steps (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    position INTEGER NOT NULL,
    turn INTEGER,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    detail TEXT,                           -- JSON: an answer's calls, or the call that a result belongs to
    PRIMARY KEY (conversation, position)
) WITHOUT ROWID;

CREATE TABLE step_images (
    conversation INTEGER NOT NULL,
    position INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    jpeg BLOB NOT NULL,
    FOREIGN KEY (conversation, position) REFERENCES steps ON DELETE CASCADE
);
CREATE INDEX step_images_by_step ON step_images (conversation, position);

-- Addressed messages, and notes that wake the bot, until they are answered.
CREATE TABLE debts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    member INTEGER NOT NULL,
    date REAL NOT NULL,
    message INTEGER,
    note TEXT,
    epoch INTEGER,                         -- the epoch that has shown it to the model
    turn INTEGER                           -- the turn that is answering it
);
CREATE INDEX debts_by_seat ON debts (chat, topic, bot);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    member INTEGER,
    cause TEXT NOT NULL,
    outcome TEXT,                          -- NULL while it runs, or if it was interrupted
    posts INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX turns_by_member ON turns (member, at) WHERE member IS NOT NULL;
CREATE INDEX turns_by_time ON turns (at);
CREATE INDEX turns_by_chat ON turns (chat, at);

-- Why a bot woke or slept.
CREATE TABLE verdicts (
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    bot INTEGER NOT NULL,
    at REAL NOT NULL,
    reason TEXT NOT NULL,
    score REAL,
    probability REAL,
    threshold REAL,
    dollars REAL NOT NULL DEFAULT 0,       -- its share of the decider's call
    turn INTEGER,
    PRIMARY KEY (chat, message, bot)
) WITHOUT ROWID;
CREATE INDEX verdicts_to_join ON verdicts (chat, message) WHERE reason IN ('joined', 'shadow');

-- A row is written before its part is posted. `key` names the intent, so that repeating it posts nothing more.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    at REAL NOT NULL,
    expires REAL NOT NULL,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    turn INTEGER,
    settles INTEGER NOT NULL,              -- whether it pays the turn's debts
    notice INTEGER NOT NULL,               -- the program's own words, which no model sees
    reply_to INTEGER,
    digest TEXT,                           -- of the text, to notice a repeat
    part TEXT,                             -- JSON; NULL once it is finished
    state TEXT NOT NULL DEFAULT 'queued',  -- then 'sending', then 'delivered', 'unknown' or 'dropped'
    reason TEXT,
    message INTEGER
);
CREATE INDEX outbox_by_key ON outbox (key);
CREATE INDEX outbox_by_seat ON outbox (chat, topic, bot);
CREATE INDEX outbox_unfinished ON outbox (chat, topic, bot) WHERE state IN ('queued', 'sending');

-- The ledger. A row is written with its worst case before the call, and corrected after it.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    day TEXT NOT NULL,
    purpose TEXT NOT NULL,
    model TEXT NOT NULL,
    bot INTEGER,
    chat INTEGER,
    topic INTEGER,
    member INTEGER,
    turn INTEGER,
    epoch INTEGER,
    steps INTEGER,                         -- how many of the epoch's steps the request held
    expected INTEGER NOT NULL DEFAULT 0,   -- tokens that it shares with the request before
    miss TEXT,                             -- why the cache did not hold them
    outcome TEXT NOT NULL DEFAULT 'pending',
    fresh INTEGER NOT NULL DEFAULT 0,
    cached INTEGER,                        -- NULL: not reported
    written INTEGER NOT NULL DEFAULT 0,
    output INTEGER NOT NULL DEFAULT 0,
    reasoning INTEGER NOT NULL DEFAULT 0,
    latency REAL,
    dollars REAL NOT NULL
);
CREATE INDEX calls_by_time ON calls (at);
CREATE INDEX calls_by_chat ON calls (chat, at);
CREATE INDEX calls_by_member ON calls (member, at, dollars) WHERE member IS NOT NULL;
CREATE INDEX calls_by_turn ON calls (turn) WHERE turn IS NOT NULL;

-- Running totals, so that checking a cap does not read the ledger. Chat 0 is the whole deployment.
CREATE TABLE spent (
    chat INTEGER NOT NULL,
    day TEXT NOT NULL,
    dollars REAL NOT NULL,
    PRIMARY KEY (chat, day)
) WITHOUT ROWID;

CREATE TRIGGER spent_on_reserving AFTER INSERT ON calls BEGIN
    INSERT INTO spent SELECT column1, new.day, new.dollars FROM (VALUES (0), (new.chat)) WHERE column1 IS NOT NULL
    ON CONFLICT DO UPDATE SET dollars = dollars + excluded.dollars;
END;

CREATE TRIGGER spent_on_settling AFTER UPDATE OF dollars ON calls BEGIN
    UPDATE spent SET dollars = dollars + new.dollars - old.dollars WHERE chat IN (0, new.chat) AND day = new.day;
END;

CREATE TABLE reminders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    member INTEGER NOT NULL,
    message INTEGER,                       -- the one that asked for it
    text TEXT NOT NULL,
    due REAL NOT NULL,
    cron TEXT,
    thinks INTEGER NOT NULL
);
CREATE INDEX reminders_by_due ON reminders (due);
CREATE INDEX reminders_by_chat ON reminders (chat, member);

-- Unfinished background tasks. Each is a turn of its own, which carries its spending across restarts.
CREATE TABLE tasks (
    turn INTEGER PRIMARY KEY,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    member INTEGER NOT NULL,
    started REAL NOT NULL,
    goal TEXT NOT NULL,
    since REAL                             -- where the stretch of the archive that it starts from begins
);

-- What a bot may send, by set. `position` orders a set.
CREATE TABLE stickers (
    bot INTEGER NOT NULL,
    set_name TEXT NOT NULL,
    position INTEGER NOT NULL,
    media TEXT NOT NULL,                   -- JSON
    PRIMARY KEY (bot, set_name, position)
) WITHOUT ROWID;
