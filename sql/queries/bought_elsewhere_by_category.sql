-- In which categories do my shoppers probably buy elsewhere? Items with no category go together.
-- These are guesses. Their chance rests on the setting enrich.share_elsewhere, which no log can tell.
-- Each currency has a row of its own, and so do the items with no price.
SELECT bought_here, category, count(*) AS items, sum(fills) AS fills,
    round(sum(expected_purchases)::numeric, 2) AS expected_purchases,
    round(sum(expected_spend)::numeric, 2) AS expected_spend, currency
FROM nightfill.bought_elsewhere
GROUP BY bought_here, category, currency, expected_spend IS NULL
ORDER BY bought_here, sum(expected_purchases) DESC, category, currency;
