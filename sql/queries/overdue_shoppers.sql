-- Who is overdue for a visit? Regulars away for over twice their usual gap, with the item to offer them.
SELECT shoppers.user_id, sessions, last_day, days_away, usual_gap_days, item_id, title, reason
FROM nightfill.shoppers
LEFT JOIN nightfill.recommendations AS list ON list.user_id = shoppers.user_id AND rank = 1
LEFT JOIN nightfill.items USING (item_id)
WHERE sessions >= 4 AND days_away > 2 * usual_gap_days
ORDER BY sessions DESC, shoppers.user_id;
