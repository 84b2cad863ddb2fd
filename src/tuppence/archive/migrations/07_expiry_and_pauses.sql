-- A chat's auto-delete timer, in seconds. Messages that are stored from now on go when Telegram's do.
ALTER TABLE chats ADD COLUMN timer INTEGER NOT NULL DEFAULT 0;
CREATE TABLE expiries (
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    due INTEGER NOT NULL,
    PRIMARY KEY (chat, message)
) WITHOUT ROWID;
CREATE INDEX expiries_by_due ON expiries (due);
CREATE TRIGGER expiry_set AFTER INSERT ON messages WHEN new.arrival IS NOT NULL BEGIN
    INSERT INTO expiries SELECT new.chat, new.id, max(new.date, new.edited) + timer FROM chats
    WHERE id = new.chat AND timer ON CONFLICT DO NOTHING;
END;

-- An epoch that holds words which were edited out ends at this time, unless it has ended before.
ALTER TABLE conversations ADD COLUMN ends_at REAL;
CREATE INDEX conversations_ending ON conversations (ends_at) WHERE ends_at IS NOT NULL;

-- What the members who ended its epoch have paid towards the next reply.
ALTER TABLE conversations ADD COLUMN prepaid REAL NOT NULL DEFAULT 0;

-- A reminder's note that waits for the end of a pause.
ALTER TABLE debts ADD COLUMN is_postponed INTEGER NOT NULL DEFAULT 0;

-- Whether a post waits for the end of a pause, in the state 'held'.
ALTER TABLE outbox ADD COLUMN outlasts_pause INTEGER NOT NULL DEFAULT 0;
CREATE INDEX outbox_unsent ON outbox (chat) WHERE state IN ('queued', 'sending', 'held');
