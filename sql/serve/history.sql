CREATE OR REPLACE FUNCTION nightfill_api.history(id text, after bigint, most integer)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    shopper text := shopper_of(id);
BEGIN
    RETURN json_build_object('day', day, 'items', array(
        SELECT page FROM (
            SELECT position, item_id, origin, event, occurred_at, day, gap_start, gap_end, fill_rank, confidence,
                model_version, order_id, quantity, price, currency, chance
            FROM enriched_history WHERE user_id = shopper AND position > after ORDER BY position LIMIT most
        ) AS page ORDER BY position
    )) FROM night;
END $$;
