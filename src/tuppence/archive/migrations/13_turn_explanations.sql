-- What a cache miss cost, over the same call with a hit. NULL: not known.
ALTER TABLE calls ADD COLUMN extra REAL;

-- The cap that ended a turn, and how high it was if it is a shared one.
ALTER TABLE turns ADD COLUMN cap TEXT;
ALTER TABLE turns ADD COLUMN cap_dollars REAL;
CREATE INDEX turns_capped ON turns (at) WHERE cap IS NOT NULL;

-- The messages that each turn took up, and those that it posted. A verdict names only the last
-- turn that tried, and the outbox forgets.
CREATE TABLE turn_messages (
    turn INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    is_post INTEGER NOT NULL,
    PRIMARY KEY (turn, message)
) WITHOUT ROWID;

INSERT OR IGNORE INTO turn_messages
SELECT turn, chat, message, 0 FROM verdicts WHERE turn IS NOT NULL
UNION ALL SELECT turn, chat, message, 1 FROM outbox WHERE turn IS NOT NULL AND message IS NOT NULL;
CREATE INDEX turn_messages_by_message ON turn_messages (chat, message);

CREATE TRIGGER message_taken_up AFTER UPDATE OF turn ON verdicts WHEN new.turn IS NOT NULL BEGIN
    INSERT INTO turn_messages VALUES (new.turn, new.chat, new.message, 0) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER reminder_taken_up AFTER UPDATE OF turn ON debts
WHEN new.turn IS NOT NULL AND new.message IS NOT NULL AND new.note IS NOT NULL BEGIN
    INSERT INTO turn_messages VALUES (new.turn, new.chat, new.message, 0) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER task_taken_up AFTER INSERT ON tasks WHEN new.message IS NOT NULL BEGIN
    INSERT INTO turn_messages VALUES (new.turn, new.chat, new.message, 0) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER turn_posted AFTER UPDATE OF state ON outbox
WHEN new.turn IS NOT NULL AND new.message IS NOT NULL BEGIN
    INSERT INTO turn_messages VALUES (new.turn, new.chat, new.message, 1) ON CONFLICT DO NOTHING;
END;
