-- In which categories do my shoppers probably buy elsewhere? Items with no category share one row.
-- Confidence assumes that a purchase elsewhere took place, so the sums compare categories and are not lost sales.
SELECT category, count(*) AS items, sum(fills) AS fills,
    round(sum(expected_if_shopped_elsewhere)::numeric, 1) AS expected_if_shopped_elsewhere
FROM nightfill.inferred_items
GROUP BY category
ORDER BY expected_if_shopped_elsewhere DESC, category;
