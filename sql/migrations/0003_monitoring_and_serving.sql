CREATE TABLE nightfill_data.list_hits (
    day date NOT NULL,
    list_day date NOT NULL,
    model_version text,
    purchases bigint NOT NULL,
    listed_purchases bigint NOT NULL,
    hits bigint NOT NULL
);

CREATE VIEW nightfill.list_hits AS
SELECT day, purchases, hits, listed_purchases, list_day, model_version
FROM nightfill_data.list_hits;

COMMENT ON VIEW nightfill.list_hits IS 'For each day with purchases: how many were in the lists published before it.';
COMMENT ON COLUMN nightfill.list_hits.day IS 'The day of the purchases.';
COMMENT ON COLUMN nightfill.list_hits.purchases IS 'Distinct pairs of shopper and item bought that day, as known on its night.';
COMMENT ON COLUMN nightfill.list_hits.hits IS 'Those whose item was in the shopper''s list.';
COMMENT ON COLUMN nightfill.list_hits.listed_purchases IS 'The purchases of shoppers who had a list.';
COMMENT ON COLUMN nightfill.list_hits.list_day IS 'The night of the lists: the day before, unless nights were skipped.';
COMMENT ON COLUMN nightfill.list_hits.model_version IS 'The bundle behind the lists. NULL if they were trending items.';

CREATE TABLE nightfill_data.trending (
    rank integer PRIMARY KEY,
    score real NOT NULL,
    item_id text NOT NULL,
    category text,
    reason text NOT NULL
);

-- Of the hash, because a category can be longer than an index entry may be.
CREATE INDEX trending_by_category ON nightfill_data.trending (hashtextextended(category, 0), rank);

CREATE VIEW nightfill.trending AS
SELECT rank, item_id, category, score, reason
FROM nightfill_data.trending;

COMMENT ON VIEW nightfill.trending IS 'Every item that may be suggested, by recent sales. It serves shoppers who have no list.';
COMMENT ON COLUMN nightfill.trending.rank IS '1 for the best seller, then 2, ...';
COMMENT ON COLUMN nightfill.trending.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.trending.category IS 'The item''s category.';
COMMENT ON COLUMN nightfill.trending.score IS 'The item''s share of the shop''s recent sales.';
COMMENT ON COLUMN nightfill.trending.reason IS 'Why the item is suggested.';
