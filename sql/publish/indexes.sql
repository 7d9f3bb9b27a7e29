-- Made after the first load, not by a migration: loading into an indexed table is several times slower.
CREATE UNIQUE INDEX IF NOT EXISTS history_by_shopper ON history (user_id, position);
CREATE UNIQUE INDEX IF NOT EXISTS items_by_id ON items (item_id);
-- Not unique, or each night's rows would be checked against the deleted ones, which doubles the time to load them.
CREATE INDEX IF NOT EXISTS recommendations_by_shopper ON recommendations (user_id, list);
CREATE INDEX IF NOT EXISTS item_lists_by_product ON item_lists (product_id, list);
