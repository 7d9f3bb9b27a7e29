WITH page AS (
    SELECT position, item_id, origin, event, occurred_at, day, gap_start, gap_end, fill_rank, confidence,
        model_version, order_id, quantity, price, currency, chance
    FROM enriched_history WHERE user_id = (SELECT shopper_of(%(user)s)) AND position > %(after)s ORDER BY position LIMIT %(limit)s
)
SELECT json_build_object('day', day, 'items', array(SELECT page FROM page ORDER BY position))::text FROM night
