-- The search index moves to a file of its own. Storing a message now only notes where the chat has changed.
DROP TRIGGER message_added;
DROP TRIGGER message_changed;
DROP TRIGGER message_removed;
DROP VIEW indexing;
DROP TABLE indexes;
DROP TABLE search_0;
DROP TABLE search_1;

-- Every 256 keys are a stretch. Whatever is made from one keeps its version, and is out of date when that differs.
-- Versions are random, so that this also holds after a power cut or with a restored copy of the archive.
CREATE TABLE stretches (
    stretch INTEGER PRIMARY KEY,          -- messages.key >> 8
    version INTEGER NOT NULL
);
INSERT INTO stretches SELECT key >> 8, random() FROM messages GROUP BY key >> 8;

CREATE TRIGGER stretch_added_to AFTER INSERT ON messages BEGIN
    INSERT INTO stretches VALUES (new.key >> 8, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

CREATE TRIGGER stretch_changed AFTER UPDATE OF key, sender, text, description, media, hidden ON messages BEGIN
    INSERT INTO stretches VALUES (old.key >> 8, random()), (new.key >> 8, random())
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;

CREATE TRIGGER stretch_removed_from AFTER DELETE ON messages BEGIN
    UPDATE stretches SET version = random() WHERE stretch = old.key >> 8;
END;

CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    INSERT INTO days VALUES (new.chat, new.date / 86400, new.key, new.key)
    ON CONFLICT DO UPDATE SET first = min(first, new.key), last = max(last, new.key);
    INSERT INTO names VALUES (new.chat, new.sender, new.name, coalesce(new.username, ''), new.date, NULL)
    ON CONFLICT DO UPDATE SET last_used = max(last_used, new.date);
END;

CREATE TRIGGER message_changed
AFTER UPDATE OF key, chat, date, sender, name, username, text, description, media ON messages BEGIN
    INSERT INTO days VALUES (new.chat, new.date / 86400, new.key, new.key)
    ON CONFLICT DO UPDATE SET first = min(first, new.key), last = max(last, new.key);
    INSERT INTO names VALUES (new.chat, new.sender, new.name, coalesce(new.username, ''), new.date, NULL)
    ON CONFLICT DO UPDATE SET last_used = max(last_used, new.date);
END;

-- Traditional and simplified Chinese are now spelled alike.
UPDATE names SET spelled = searchable(name);
