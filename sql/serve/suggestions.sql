-- A shopper's list, then trending items that they have not bought. Only what `trending` holds may be suggested.
WITH candidates AS (
    (
        SELECT item_id, score, source, reason FROM recommendations AS listed
        WHERE user_id = %(user)s AND (
            SELECT %(category)s IS NULL OR category = %(category)s FROM trending WHERE item_id = listed.item_id
        )
        ORDER BY rank
    ) UNION ALL (
        SELECT item_id, score, 'trending', reason FROM trending
        WHERE (
            %(category)s IS NULL
            OR hashtextextended(category, 0) = hashtextextended(%(category)s, 0) AND category = %(category)s
        )
        AND item_id NOT IN (SELECT item_id FROM recommendations WHERE user_id = %(user)s)
        AND item_id NOT IN (SELECT item_id FROM observed_history WHERE user_id = %(user)s AND event = 'purchase')
        ORDER BY rank
    )
), picks AS (
    SELECT * FROM candidates WHERE item_id <> ALL (%(exclude)s::text[]) LIMIT %(k)s
)
SELECT row_to_json(answer)::text
FROM (SELECT array(SELECT picks FROM picks) AS items, day, model_version FROM night) AS answer
