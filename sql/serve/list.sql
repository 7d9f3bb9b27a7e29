WITH picks AS (
    SELECT rank, item_id, score, source, reason, reason_code, reason_item_id, due_on FROM lists
    WHERE user_id = (SELECT shopper_of(%(user)s)) AND list = %(list)s
        AND (%(category)s IS NULL OR %(category)s = (SELECT category FROM items WHERE item_id = lists.item_id))
        AND (%(exclude)s::text[] = '{}' OR product_of(item_id) NOT IN (SELECT product_of(unnest(%(exclude)s::text[]))))
    ORDER BY rank LIMIT %(k)s
)
