-- A shopper's list, then trending products that they have not bought, returned or cancelled.
-- Only what `trending` holds may be suggested.
CREATE OR REPLACE FUNCTION nightfill_api.suggestions(id text, k integer, only_category text, excluded text[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    shopper text := shopper_of(id);
    barred text[] := nightfill_api.products_of(excluded);
    picks json[] := array(
        SELECT to_json(pick) FROM recommendations AS list, LATERAL (SELECT item_id, score, source, reason) AS pick
        WHERE user_id = shopper AND (
            SELECT product_id <> ALL (barred) AND (only_category IS NULL OR category = only_category) FROM trending
            WHERE product_id = coalesce((SELECT product_id FROM items WHERE item_id = list.item_id), list.item_id)
        )
        ORDER BY rank LIMIT k
    );
BEGIN
    IF cardinality(picks) < k THEN
        picks := picks || array(
            SELECT to_json(pick) FROM (
                (SELECT * FROM trending WHERE only_category IS NULL ORDER BY rank)
                UNION ALL (
                    SELECT * FROM trending
                    WHERE hashtextextended(category, 0) = hashtextextended(only_category, 0) AND category = only_category
                    ORDER BY rank
                )
            ) AS popular, LATERAL (SELECT item_id, score, 'trending' AS source, reason) AS pick
            WHERE product_id NOT IN (
                SELECT unnest(barred) UNION ALL SELECT products_had(shopper)
                UNION ALL SELECT product_of(item_id) FROM recommendations WHERE user_id = shopper
            )
            LIMIT k - cardinality(picks)
        );
    END IF;
    RETURN json_build_object('items', picks, 'day', day, 'model_version', model_version) FROM night;
END $$;
