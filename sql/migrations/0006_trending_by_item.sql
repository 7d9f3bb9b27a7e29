-- The API looks up here whether an item may be suggested.
CREATE UNIQUE INDEX trending_by_item ON nightfill_data.trending (item_id);
