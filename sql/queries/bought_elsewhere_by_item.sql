-- What do my shoppers probably buy elsewhere? The top 20 of what they never bought here, and of what they also buy here.
-- These are guesses. Their chance rests on the setting enrich.share_elsewhere, which no log can tell.
SELECT bought_here, item_id, title, category, fills, shoppers,
    round(expected_purchases::numeric, 2) AS expected_purchases,
    round(expected_spend::numeric, 2) AS expected_spend, currency
FROM (
    SELECT *, row_number() OVER (PARTITION BY bought_here ORDER BY expected_purchases DESC, item_id) AS place
    FROM nightfill.bought_elsewhere
) AS ranked
WHERE place <= 20
ORDER BY bought_here, place;
