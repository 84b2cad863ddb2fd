-- Who voted for what in the bot's polls that show names.
ALTER TABLE polls ADD COLUMN options TEXT NOT NULL DEFAULT '[]';  -- JSON; only of the bot's own
ALTER TABLE polls ADD COLUMN counts TEXT NOT NULL DEFAULT '';     -- as the model reads them

CREATE TABLE votes (
    poll INTEGER NOT NULL REFERENCES polls ON DELETE CASCADE ON UPDATE CASCADE,
    member INTEGER NOT NULL,
    name TEXT NOT NULL,
    chosen TEXT NOT NULL,  -- JSON: the options' numbers. A vote that was taken back keeps its row.
    UNIQUE (poll, member)
);
CREATE INDEX votes_by_member ON votes (member);

CREATE VIEW visible_votes AS
SELECT poll, votes.name, chosen FROM votes JOIN messages ON key = poll
WHERE NOT EXISTS (SELECT 1 FROM ignored WHERE chat = messages.chat AND member = votes.member);
