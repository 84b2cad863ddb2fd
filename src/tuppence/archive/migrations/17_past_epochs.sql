-- What a model read and did in epochs that have ended. Only the panel reads it, for a few days.
CREATE TABLE past_epochs (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    bot INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    at REAL NOT NULL,       -- of the chat's latest turn when it ended
    last INTEGER NOT NULL,  -- the chat's newest message then: it holds nothing of later ones
    record TEXT NOT NULL,   -- JSON
    UNIQUE (chat, topic, bot, epoch)
);
