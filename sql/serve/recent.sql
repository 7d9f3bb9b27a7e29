-- A shopper's latest events, column by column. One whose stored list is plain best sellers has none to rank by.
WITH shopper AS MATERIALIZED (
    SELECT shopper_of(%(user)s) AS id
), events AS (
    SELECT * FROM (
        SELECT position, item_id, event, day - date '1970-01-01' AS day, price FROM observed_history
        WHERE user_id = (TABLE shopper)
            AND NOT EXISTS (SELECT FROM recommendations WHERE user_id = (TABLE shopper) AND source = 'trending')
        ORDER BY position DESC LIMIT %(limit)s
    ) AS latest ORDER BY position
)
SELECT json_build_object(
    'user_id', (TABLE shopper),
    'history', json_build_object('item_id', array_agg(item_id), 'event', array_agg(event), 'day', array_agg(day), 'price', array_agg(price))
)::text
FROM events
