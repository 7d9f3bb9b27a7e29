-- What do my shoppers probably buy elsewhere? Guesses, weighted by their confidence.
-- Confidence assumes that a purchase elsewhere took place, so the sums compare items and are not lost sales.
SELECT item_id, title, category, fills, shoppers,
    round(expected_if_shopped_elsewhere::numeric, 1) AS expected_if_shopped_elsewhere
FROM nightfill.inferred_items
ORDER BY inferred_items.expected_if_shopped_elsewhere DESC, item_id
LIMIT 20;
