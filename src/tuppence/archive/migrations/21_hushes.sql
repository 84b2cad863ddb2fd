-- A member has told the bots to say nothing unasked in a place, from one time until another.
CREATE TABLE hushes (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    member INTEGER NOT NULL,
    at REAL NOT NULL,
    until REAL NOT NULL
);
CREATE INDEX hushes_by_place ON hushes (chat, topic, until);
