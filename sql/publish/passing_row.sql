-- The statement that puts a row of nobody's in the table, if its statistics still hold any values.
SELECT format(
    'INSERT INTO %s (%s) VALUES (%s)', attrelid::regclass, string_agg(quote_ident(attname), ', '),
    string_agg(quote_literal(
        CASE WHEN attname = 'origin' THEN 'inferred' WHEN typcategory = 'D' THEN 'epoch' ELSE '0' END
    ), ', ')
)
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = to_regclass(:table) AND attnum > 0 AND (attnotnull OR attname = 'user_id') AND EXISTS (
    SELECT FROM pg_stats WHERE schemaname = 'nightfill_data' AND tablename = :table
        AND num_nonnulls(most_common_vals, histogram_bounds) > 0
)
GROUP BY attrelid
