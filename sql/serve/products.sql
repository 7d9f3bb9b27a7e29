-- For each id, of an item or a product: its product, whether it is itself on sale, and the variant to suggest, if any.
WITH found AS (
    SELECT given, coalesce(items.product_id, given) AS product_id, coalesce(available AND suggestible, false) AS on_sale
    FROM (SELECT DISTINCT unnest(%(items)s::text[]) AS given) AS asked LEFT JOIN items ON item_id = given
), answers AS (
    SELECT *, (
        SELECT item_id FROM trending WHERE product_id = found.product_id AND product_id NOT IN (
            SELECT product_of(unnest(%(exclude)s::text[])) UNION ALL SELECT products_given_up(shopper_of(%(user)s))
        )
    ) AS variant
    FROM found
)
SELECT json_build_object('day', day, 'items', (SELECT coalesce(json_object_agg(given, answers), '{}') FROM answers))::text
FROM night
