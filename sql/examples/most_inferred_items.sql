-- What shoppers most likely buy elsewhere: guesses, weighted by their confidence.
SELECT item_id, title, count(*) AS fills, round(sum(confidence)::numeric, 1) AS total_confidence
FROM nightfill.fills JOIN nightfill.items USING (item_id)
GROUP BY item_id, title
ORDER BY total_confidence DESC, item_id
LIMIT 20;
