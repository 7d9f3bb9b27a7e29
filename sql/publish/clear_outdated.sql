ANALYZE outdated;
DELETE FROM history WHERE user_id IN (TABLE outdated);
DELETE FROM reversals WHERE user_id IN (TABLE outdated);
DELETE FROM aliases WHERE user_id IN (TABLE outdated);
DELETE FROM shoppers WHERE user_id IN (TABLE outdated);
