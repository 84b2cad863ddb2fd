-- How far the summary of each place has got. See `summaries.py`.
CREATE TABLE summary_progress (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    since INTEGER NOT NULL,
    through INTEGER NOT NULL,
    lost INTEGER NOT NULL,
    PRIMARY KEY (chat, topic)
);
INSERT INTO summary_progress SELECT chat, topic, since, coalesce(through, -2147483648), 0 FROM summaries;

-- An epoch now knows what its summary covers.
UPDATE conversations SET page = json_set(page, '$.summarised', json_array(since, through))
FROM summaries WHERE page NOTNULL AND text != ''
AND summaries.chat = conversations.chat AND summaries.topic = conversations.topic;

-- A summary is now a merge of digests. The words of an old one become its only point.
CREATE TABLE merges (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    digest INTEGER NOT NULL,              -- the newest that went into it; 0: it read messages itself
    since INTEGER NOT NULL,               -- the ids of the messages that it covers
    through INTEGER NOT NULL,
    points TEXT NOT NULL                  -- JSON
);
INSERT INTO merges
SELECT chat, topic, 0, since, through, json_array(json_array('decided', text, NULL)) FROM summaries WHERE text != '';
DROP TABLE summaries;
ALTER TABLE merges RENAME TO summaries;
CREATE INDEX summaries_by_place ON summaries (chat, topic, digest);

-- What is discarded is read again.
CREATE TRIGGER digest_lost AFTER DELETE ON digests BEGIN
    UPDATE summary_progress SET through = min(through, old.first - 1), lost = lost + 1
    WHERE chat = old.chat AND topic = old.topic AND since <= old.first;
END;
CREATE TRIGGER old_summary_lost AFTER DELETE ON summaries WHEN old.digest = 0 BEGIN
    UPDATE summary_progress SET through = max(since - 1, -2147483648), lost = lost + 1
    WHERE chat = old.chat AND topic = old.topic;
END;

-- Where each member's last whole catch-up ended, and the task that it was.
CREATE TABLE caught_up (
    chat INTEGER NOT NULL,
    member INTEGER NOT NULL,
    last INTEGER NOT NULL,
    task INTEGER NOT NULL,
    PRIMARY KEY (chat, member)
) WITHOUT ROWID;
