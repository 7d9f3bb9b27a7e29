-- The id may be a product's, whose variants share their lists.
CREATE OR REPLACE FUNCTION nightfill_api.item_list(id text, list_name text, k integer, only_category text, excluded text[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    product text := product_of(id);
    anchor text := (SELECT item_id FROM items WHERE product_id = product ORDER BY item_id <> id, item_id LIMIT 1);
    barred text[] := nightfill_api.products_of(excluded);
    reason text := CASE list_name WHEN 'similar' THEN 'You may also like this' ELSE 'You may want this too' END;
BEGIN
    RETURN nightfill_api.described(array(
        SELECT (related_item_id, score, list, reason, list, anchor, NULL)::nightfill_api.pick FROM item_lists
        WHERE item_id = anchor AND list = list_name
            AND (only_category IS NULL OR only_category = (SELECT category FROM items WHERE item_id = related_item_id))
            AND (barred = '{}' OR product_of(related_item_id) <> ALL (barred))
        ORDER BY rank LIMIT k
    ));
END $$;
