-- Now and then a write also merges some hundreds of the index's pages. Smaller pages keep that short.
INSERT INTO search_0 (search_0, rank) VALUES ('pgsz', 1000);
INSERT INTO search_1 (search_1, rank) VALUES ('pgsz', 1000);
