-- The picks in their order, with what a page needs to show each.
CREATE OR REPLACE FUNCTION nightfill_api.described(picks nightfill_api.pick[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN row_to_json(answer) FROM (
        SELECT day, model_version, array(
            SELECT shown FROM unnest(picks) WITH ORDINALITY AS pick
            LEFT JOIN LATERAL (SELECT * FROM items WHERE item_id = pick.item_id LIMIT 1) AS about ON true,
            LATERAL (
                SELECT pick.item_id, score, source, reason, reason_code, reason_item_id, due_on,
                    title, category, brand, price, currency, url, image_url
            ) AS shown
            ORDER BY ordinality
        ) AS items
        FROM night
    ) AS answer;
END $$;
