-- Each pending reply is settled by its own post.
ALTER TABLE debts ADD COLUMN answer TEXT;           -- the `outbox.key` of the last post made for it
UPDATE debts SET answer = (SELECT max(key) FROM outbox WHERE turn = debts.turn AND settles);

-- An open epoch has not noted what its tasks read, so it ends when any message of its chat is hidden.
UPDATE conversations SET page = json_set(page, '$.drawn_on', json('[[-2147483648, 2147483647]]')) WHERE page NOTNULL;

ALTER TABLE tasks ADD COLUMN message INTEGER;       -- the one that asked for it
ALTER TABLE summaries ADD COLUMN since INTEGER;     -- the id of the oldest message that it covers; NULL: any
ALTER TABLE calls ADD COLUMN account TEXT;          -- tells one model on two keys apart

-- What each member is charged. A call that serves several has a row for each.
CREATE TABLE shares (
    member INTEGER NOT NULL,
    at REAL NOT NULL,
    dollars REAL NOT NULL,
    turn INTEGER                                    -- set if it counts as a reply to them
);
CREATE INDEX shares_by_member ON shares (member, at, dollars, turn);
INSERT INTO shares SELECT member, at, dollars, CASE WHEN purpose = 'reply' THEN turn END FROM calls
WHERE member IS NOT NULL AND outcome IN ('ok', 'empty') AND at > (SELECT max(at) FROM calls) - 3600;
DROP INDEX calls_by_member;
DROP INDEX turns_by_member;

CREATE INDEX debts_by_turn ON debts (turn) WHERE turn IS NOT NULL;
CREATE INDEX debts_with_answer ON debts (answer) WHERE answer IS NOT NULL;
