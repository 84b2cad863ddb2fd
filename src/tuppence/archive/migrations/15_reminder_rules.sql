-- A reminder repeats by an RRULE or a cron line.
ALTER TABLE reminders RENAME COLUMN cron TO rule;
-- The local date and time of one that comes once, by which it follows its chat's time zone.
ALTER TABLE reminders ADD COLUMN local TEXT;
