CREATE VIEW nightfill.shoppers AS
SELECT user_id, min(day) AS first_day, max(day) AS last_day, count(*) AS sessions,
    sum(session_events) AS events,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY day - previous_day) AS usual_gap_days,
    (SELECT night.day FROM nightfill_data.night) - max(day) AS days_away
FROM nightfill_data.history
WHERE session_events IS NOT NULL
GROUP BY user_id;

COMMENT ON VIEW nightfill.shoppers IS 'Each shopper''s visits in one row. Only observed events count.';
COMMENT ON COLUMN nightfill.shoppers.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.shoppers.first_day IS 'The day of the first session.';
COMMENT ON COLUMN nightfill.shoppers.last_day IS 'The day of the latest session.';
COMMENT ON COLUMN nightfill.shoppers.sessions IS 'How many days have events.';
COMMENT ON COLUMN nightfill.shoppers.events IS 'How many views, carts and purchases there are.';
COMMENT ON COLUMN nightfill.shoppers.usual_gap_days IS 'The median number of days between two sessions. NULL after only one.';
COMMENT ON COLUMN nightfill.shoppers.days_away IS 'Days from last_day to the published night.';

CREATE VIEW nightfill.daily_activity AS
SELECT day, count(session_events) AS shoppers,
    count(session_events) - count(previous_day) AS new_shoppers,
    count(*) FILTER (WHERE event = 'view') AS views,
    count(*) FILTER (WHERE event = 'cart') AS carts,
    count(*) FILTER (WHERE event = 'purchase') AS purchases
FROM nightfill_data.history
WHERE origin = 'observed'
GROUP BY day;

COMMENT ON VIEW nightfill.daily_activity IS 'Observed events on each day that has any.';
COMMENT ON COLUMN nightfill.daily_activity.day IS 'The day, in the shop''s time zone.';
COMMENT ON COLUMN nightfill.daily_activity.shoppers IS 'Shoppers with a session that day.';
COMMENT ON COLUMN nightfill.daily_activity.new_shoppers IS 'Those for whom it was the first.';
COMMENT ON COLUMN nightfill.daily_activity.views IS 'How many events were views.';
COMMENT ON COLUMN nightfill.daily_activity.carts IS 'How many events were carts.';
COMMENT ON COLUMN nightfill.daily_activity.purchases IS 'How many events were purchases. It counts order lines, not units.';

CREATE VIEW nightfill.inferred_items AS
SELECT item_id, title, category, fills, shoppers, expected_if_shopped_elsewhere
FROM (
    SELECT item_id, count(*) AS fills, count(DISTINCT user_id) AS shoppers,
        sum(confidence::double precision) AS expected_if_shopped_elsewhere
    FROM nightfill_data.history
    WHERE origin = 'inferred'
    GROUP BY item_id
) AS summed
LEFT JOIN nightfill_data.items USING (item_id);

COMMENT ON VIEW nightfill.inferred_items IS 'Fills summed by item: guesses, never sales. Confidence assumes that a purchase elsewhere took place.';
COMMENT ON COLUMN nightfill.inferred_items.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.inferred_items.title IS 'Its title.';
COMMENT ON COLUMN nightfill.inferred_items.category IS 'Its category.';
COMMENT ON COLUMN nightfill.inferred_items.fills IS 'In how many gaps it was inferred.';
COMMENT ON COLUMN nightfill.inferred_items.shoppers IS 'For how many shoppers it was inferred.';
COMMENT ON COLUMN nightfill.inferred_items.expected_if_shopped_elsewhere IS 'The sum of the fills'' confidence: how many would be right if a purchase elsewhere took place in every gap. Use it to compare items, not as lost sales.';
