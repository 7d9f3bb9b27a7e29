-- A shopper's list, then trending products that they have not bought, returned or cancelled.
-- Only what `trending` holds may be suggested.
WITH shopper AS MATERIALIZED (
    SELECT shopper_of(%(user)s) AS id
), listed AS MATERIALIZED (
    SELECT item_id, score, source, reason,
        coalesce((SELECT product_id FROM items WHERE item_id = list.item_id), item_id) AS product_id
    FROM recommendations AS list WHERE user_id = (TABLE shopper) ORDER BY rank
), candidates AS (
    SELECT * FROM listed
    WHERE (SELECT %(category)s IS NULL OR category = %(category)s FROM trending WHERE product_id = listed.product_id)
    UNION ALL (
        SELECT item_id, score, 'trending', reason, product_id FROM trending
        WHERE (
            %(category)s IS NULL
            OR hashtextextended(category, 0) = hashtextextended(%(category)s, 0) AND category = %(category)s
        )
        AND product_id NOT IN (SELECT product_id FROM listed)
        AND product_id NOT IN (SELECT products_had((TABLE shopper)))
        ORDER BY rank
    )
), picks AS (
    SELECT item_id, score, source, reason FROM candidates
    WHERE product_id NOT IN (SELECT product_of(unnest(%(exclude)s::text[])))
    LIMIT %(k)s
)
SELECT row_to_json(answer)::text
FROM (SELECT array(SELECT picks FROM picks) AS items, day, model_version FROM night) AS answer
