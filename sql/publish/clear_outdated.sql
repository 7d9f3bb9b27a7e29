DELETE FROM history WHERE user_id IN (SELECT user_id FROM outdated);
DELETE FROM shoppers WHERE user_id IN (SELECT user_id FROM outdated);
INSERT INTO shoppers SELECT user_id, revision FROM outdated WHERE revision IS NOT NULL;
