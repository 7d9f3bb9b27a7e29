-- The given items by the model's scores, else by the stored list, else by their sales, else as they came.
-- What may not be suggested, to anyone or to this shopper, goes last.
WITH shopper AS MATERIALIZED (
    SELECT shopper_of(%(user)s) AS id
), own AS MATERIALIZED (
    SELECT product_of(item_id) AS product_id, rank, score, source FROM recommendations WHERE user_id = (TABLE shopper)
), given AS MATERIALIZED (
    SELECT asked.*, coalesce(about.product_id, asked.item_id) AS product_id, coalesce(about.available, true) AS available
    FROM unnest(%(items)s::text[], %(scores)s::real[]) WITH ORDINALITY AS asked (item_id, score, place)
    LEFT JOIN items AS about USING (item_id)
), picks AS (
    SELECT given.item_id, coalesce(given.score, own.score, trend.score, 0) AS score,
        CASE WHEN given.score IS NOT NULL THEN 'model' ELSE coalesce(own.source, 'trending') END AS source,
        NULL AS reason, NULL AS reason_code, NULL AS reason_item_id, NULL AS due_on,
        row_number() OVER (
            ORDER BY NOT available OR trend.rank IS NULL OR product_id IN (SELECT products_given_up((TABLE shopper))),
                given.score DESC, own.rank, trend.rank, place
        ) AS rank
    FROM given LEFT JOIN own USING (product_id) LEFT JOIN trending AS trend USING (product_id)
)
