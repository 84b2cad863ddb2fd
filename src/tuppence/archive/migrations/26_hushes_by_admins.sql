-- At a help desk only an admin's counts, also if the place became one later.
ALTER TABLE hushes ADD COLUMN by_admin INTEGER NOT NULL DEFAULT 0;
