-- What is one shopper's timeline? To choose the shopper, put an id in place of the subquery: user_id = '12347'.
-- A fill's chance rests on the setting enrich.share_elsewhere, which no log can tell.
SELECT user_id, position, origin, event, occurred_at, gap_start, gap_end, confidence, chance, item_id, title
FROM nightfill.enriched_history
LEFT JOIN nightfill.items USING (item_id)
WHERE user_id = (SELECT min(user_id) FROM nightfill.gaps)
ORDER BY position;
