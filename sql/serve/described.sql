-- Ends a query that has made `picks`, with what a page needs to show each.
SELECT row_to_json(answer)::text
FROM (
    SELECT day, model_version, array(
        SELECT to_jsonb(picks) - 'rank' || jsonb_build_object(
            'title', title, 'category', category, 'brand', brand, 'price', price, 'currency', currency,
            'url', url, 'image_url', image_url
        )
        FROM picks LEFT JOIN items USING (item_id) ORDER BY rank
    ) AS items
    FROM night
) AS answer
