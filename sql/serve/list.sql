CREATE OR REPLACE FUNCTION nightfill_api.list(id text, list_name text, k integer, only_category text, excluded text[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    shopper text := shopper_of(id);
    barred text[] := nightfill_api.products_of(excluded);
BEGIN
    RETURN nightfill_api.described(array(
        SELECT (item_id, score, source, reason, reason_code, reason_item_id, due_on)::nightfill_api.pick FROM lists
        WHERE user_id = shopper AND list = list_name
            AND (only_category IS NULL OR only_category = (SELECT category FROM items WHERE item_id = lists.item_id))
            AND (barred = '{}' OR product_of(item_id) <> ALL (barred))
        ORDER BY rank LIMIT k
    ));
END $$;
