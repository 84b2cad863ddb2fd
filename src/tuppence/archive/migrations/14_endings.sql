-- Why an epoch ended, and why a call missed the cache, were sentences. Each is now one word.
CREATE TEMP TABLE endings (pattern TEXT, word TEXT);
INSERT INTO endings VALUES
    ('expired', 'quiet'), ('%cache had expired', 'quiet'), ('provider', 'provider'), ('%first', 'first'),
    ('%was cheaper', 'cheaper'), ('%need be', 'cheaper'), ('%window was full', 'full'),
    ('%tools changed', 'settings'), ('%an owner sent%', 'owner'), ('%for the cap', 'cap'),
    ('%provider refused%', 'refused'), ('%turn failed', 'refused'),
    ('%hidden', 'removed'), ('%erased', 'removed'), ('%edited out', 'removed'), ('%removed', 'removed'),
    ('%dropped', 'removed'), ('%ignored', 'removed'), ('%messages expired', 'removed');

UPDATE conversations SET reason = coalesce((SELECT word FROM endings WHERE reason LIKE pattern), 'other');
UPDATE calls SET miss = coalesce((SELECT word FROM endings WHERE miss LIKE pattern), 'other')
WHERE miss IS NOT NULL;

DROP TABLE endings;
