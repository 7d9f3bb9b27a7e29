DELETE FROM history WHERE user_id IN (TABLE erased);
DELETE FROM reversals WHERE user_id IN (TABLE erased);
DELETE FROM aliases WHERE user_id IN (TABLE erased);
DELETE FROM shoppers WHERE user_id IN (TABLE erased);
DELETE FROM recommendations WHERE user_id IN (TABLE erased);
DELETE FROM assignments WHERE user_id IN (TABLE erased);
DELETE FROM rejected_rows WHERE user_id IN (TABLE erased);
DELETE FROM digests WHERE name IN ('recommendations', 'assignments', 'rejected_rows');

-- ANALYZE leaves an empty table's old statistics, with any id in them. A passing row makes it write new ones.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM recommendations) THEN
        INSERT INTO recommendations (rank, day, user_id, item_id, source) VALUES (1, current_date, '', '', '');
        ANALYZE recommendations;
        DELETE FROM recommendations;
    END IF;
END $$;
