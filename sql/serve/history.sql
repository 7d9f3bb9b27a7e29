WITH page AS (
    SELECT position, item_id, origin, event, occurred_at, day, gap_start, gap_end, fill_rank, confidence,
        model_version
    FROM enriched_history WHERE user_id = %(user)s AND position > %(after)s ORDER BY position LIMIT %(limit)s
)
SELECT json_build_object('day', day, 'items', array(SELECT page FROM page ORDER BY position))::text FROM night
