-- A forward names only the author and the date of its original. These are kept of a dropped message.
ALTER TABLE erased ADD COLUMN sender INTEGER;
ALTER TABLE erased ADD COLUMN date INTEGER;
CREATE INDEX erased_by_date ON erased (chat, date) WHERE date IS NOT NULL;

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
