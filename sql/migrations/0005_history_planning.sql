-- A shopper's rows lie together, so a sample finds far too few shoppers, and plans would scan the table.
ALTER TABLE nightfill_data.history ALTER user_id SET (n_distinct = -0.05);

-- A night that changes few shoppers leaves its deleted rows to autovacuum.
ALTER TABLE nightfill_data.history SET (autovacuum_vacuum_scale_factor = 0.05);
