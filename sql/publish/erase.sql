DELETE FROM history WHERE user_id IN (TABLE erased);
DELETE FROM reversals WHERE user_id IN (TABLE erased);
DELETE FROM aliases WHERE user_id IN (TABLE erased);
DELETE FROM shoppers WHERE user_id IN (TABLE erased);
DELETE FROM recommendations WHERE user_id IN (TABLE erased);
DELETE FROM assignments WHERE user_id IN (TABLE erased);
DELETE FROM rejected_rows WHERE user_id IN (TABLE erased);
DELETE FROM digests WHERE name IN ('recommendations', 'rejected_rows');
DELETE FROM digests WHERE name = 'assignments';
