-- The id may be a product's, whose variants share their lists.
WITH anchor AS MATERIALIZED (
    SELECT item_id FROM items WHERE product_id = (SELECT product_of(%(item)s))
    ORDER BY item_id <> %(item)s, item_id LIMIT 1
), picks AS (
    SELECT rank, related_item_id AS item_id, score, list AS source,
        CASE list WHEN 'similar' THEN 'You may also like this' ELSE 'You may want this too' END AS reason,
        list AS reason_code, item_lists.item_id AS reason_item_id, NULL::date AS due_on
    FROM item_lists
    WHERE item_id = (SELECT item_id FROM anchor) AND list = %(list)s
        AND (%(category)s IS NULL OR %(category)s = (SELECT category FROM items WHERE item_id = related_item_id))
        AND (%(exclude)s::text[] = '{}' OR product_of(related_item_id) NOT IN (SELECT product_of(unnest(%(exclude)s::text[]))))
    ORDER BY rank LIMIT %(k)s
)
