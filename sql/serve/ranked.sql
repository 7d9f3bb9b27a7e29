-- The given items by the model's scores, else by the stored list, else by their sales, else as they came.
-- What may not be suggested, to anyone or to this shopper, goes last.
CREATE OR REPLACE FUNCTION nightfill_api.ranked(id text, item_ids text[], scores real[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    shopper text := shopper_of(id);
    given_up text[] := array(SELECT products_given_up(shopper));
BEGIN
    RETURN nightfill_api.described(array(
        WITH own AS MATERIALIZED (
            SELECT product_of(item_id) AS product_id, rank, score, source FROM recommendations
            WHERE user_id = shopper AND scores = '{}'
        ), given AS MATERIALIZED (
            SELECT asked.*, coalesce(product_id, asked.item_id) AS product_id, coalesce(available, true) AS available
            FROM unnest(item_ids, scores) WITH ORDINALITY AS asked (item_id, score, place)
            LEFT JOIN LATERAL (SELECT * FROM items WHERE item_id = asked.item_id LIMIT 1) AS about ON true
        )
        SELECT (
            given.item_id, coalesce(given.score, own.score, trend.score, 0),
            CASE WHEN given.score IS NOT NULL THEN 'model' ELSE coalesce(own.source, 'trending') END,
            NULL, NULL, NULL, NULL
        )::nightfill_api.pick
        FROM given LEFT JOIN own USING (product_id)
        LEFT JOIN LATERAL (SELECT rank, score FROM trending WHERE product_id = given.product_id LIMIT 1) AS trend ON true
        ORDER BY NOT available OR trend.rank IS NULL OR product_id = ANY (given_up), given.score DESC, own.rank, trend.rank, place
    ));
END $$;
