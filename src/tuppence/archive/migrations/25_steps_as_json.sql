-- Each step of an epoch becomes one JSON object, with its pictures inside as hexadecimal.
ALTER TABLE steps RENAME TO old_steps;

CREATE TABLE steps (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    position INTEGER NOT NULL,
    turn INTEGER,
    step TEXT NOT NULL,                   -- a Prompt, an Answer or a Result
    PRIMARY KEY (conversation, position)
);

INSERT INTO steps SELECT conversation, position, turn, CASE role
    WHEN 'prompt' THEN json_object('text', text, 'images', json((
        SELECT json_group_array(json_object('jpeg', hex(jpeg), 'width', width, 'height', height) ORDER BY rowid)
        FROM step_images WHERE (conversation, position) = (old_steps.conversation, old_steps.position)
    )))
    WHEN 'answer' THEN json_object('text', text, 'raw', detail ->> 1, 'calls', json((
        SELECT json_group_array(json_object('id', value ->> 0, 'name', value ->> 1, 'arguments', value ->> 2))
        FROM json_each(detail, '$[0]')
    )))
    ELSE json_object('call_id', detail ->> 0, 'name', detail ->> 1, 'text', text)
END FROM old_steps;

DROP TABLE step_images;
DROP TABLE old_steps;
DELETE FROM past_epochs;                  -- No release has filled it, and its pictures were written another way.
