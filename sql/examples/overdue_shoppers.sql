-- Regulars who have been away for over twice their usual gap, with the item to offer them.
WITH habits AS (
    SELECT user_id, max(gap_end) AS last_seen, avg(gap_end - gap_start) AS usual_gap
    FROM nightfill.gaps
    GROUP BY user_id
    HAVING count(*) >= 3
)
SELECT user_id, last_seen, round(usual_gap) AS usual_gap_days, item_id, title
FROM habits
JOIN nightfill.recommendations USING (user_id)
JOIN nightfill.items USING (item_id)
WHERE rank = 1 AND day - last_seen > 2 * usual_gap
ORDER BY last_seen DESC, user_id;
