-- For each id, of an item or a product: its product, whether it is itself on sale, and the variant to suggest, if any.
CREATE OR REPLACE FUNCTION nightfill_api.products(id text, excluded text[], item_ids text[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    barred text[] := nightfill_api.products_of(excluded) || array(SELECT products_given_up(shopper_of(id)));
BEGIN
    RETURN json_build_object('day', day, 'items', (
        WITH known AS (
            SELECT given, coalesce(product_id, given) AS product_id, coalesce(available AND suggestible, false) AS on_sale
            FROM (SELECT DISTINCT unnest(item_ids) AS given) AS asked
            LEFT JOIN LATERAL (SELECT * FROM items WHERE item_id = given LIMIT 1) AS about ON true
        ), answers AS (
            SELECT *, (SELECT item_id FROM trending WHERE product_id = known.product_id AND product_id <> ALL (barred)) AS variant
            FROM known
        )
        SELECT coalesce(json_object_agg(given, answers), '{}') FROM answers
    )) FROM night;
END $$;
