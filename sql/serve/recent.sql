-- A shopper's latest events, column by column. One who is held out, or whose list is plain best sellers, has none to rank by.
CREATE OR REPLACE FUNCTION nightfill_api.recent(id text, most integer)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    shopper text := shopper_of(id);
BEGIN
    RETURN json_build_object('user_id', shopper, 'history', json_build_object(
        'item_id', array_agg(item_id), 'event', array_agg(event), 'day', array_agg(day), 'price', array_agg(price)
    )) FROM (
        SELECT * FROM (
            SELECT position, item_id, event, day - date '1970-01-01' AS day, price FROM observed_history
            WHERE user_id = shopper
                AND NOT EXISTS (SELECT FROM recommendations WHERE user_id = shopper AND source = 'trending')
                AND NOT EXISTS (SELECT FROM assignments WHERE user_id = shopper AND held_out)
            ORDER BY position DESC LIMIT most
        ) AS latest ORDER BY position
    ) AS events;
END $$;
