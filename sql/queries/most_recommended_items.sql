-- Which items are in the most lists tonight? These are the ones to keep in stock.
SELECT item_id, title, count(*) AS lists, count(*) FILTER (WHERE rank = 1) AS in_first_place
FROM nightfill.recommendations
LEFT JOIN nightfill.items USING (item_id)
GROUP BY item_id, title
ORDER BY lists DESC, item_id
LIMIT 20;
