-- A text that a provider refuses is kept from that one model, and only for a time.
CREATE TABLE withheld (
    chat INTEGER NOT NULL,
    account TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    member INTEGER,                        -- who wrote it
    until REAL NOT NULL,
    PRIMARY KEY (chat, account, fingerprint)
) WITHOUT ROWID;

-- Earlier formats hid such a message from every model, for good. The other hidden messages are the
-- bots' own notices, commands, and what owners typed for the settings in private. A refusal was
-- always searched for with `recovery` calls first.
UPDATE messages SET hidden = 0
WHERE hidden
    AND chat IN (SELECT chat FROM calls WHERE purpose = 'recovery')
    AND (chat, sender) NOT IN (SELECT chat, bot FROM standings)
    AND (chat, id) NOT IN (SELECT chat, message FROM verdicts WHERE reason = 'command')
    AND ltrim(text) NOT LIKE '/%'
    AND (chat < 0 OR (chat, id) IN (SELECT chat, message FROM verdicts WHERE turn NOT NULL));
