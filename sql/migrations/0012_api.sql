-- For the functions in sql/serve, which each publish puts in place.
DROP SCHEMA IF EXISTS nightfill_api CASCADE; -- as when someone has dropped only the other two, to start afresh
CREATE SCHEMA nightfill_api;
COMMENT ON SCHEMA nightfill_api IS 'The queries of the HTTP API. They read only the views, and may change in any release.';

GRANT USAGE ON SCHEMA nightfill_api TO PUBLIC; -- they run with their caller's rights

CREATE TYPE nightfill_api.pick AS (
    item_id text, score real, source text, reason text, reason_code text, reason_item_id text, due_on date
);

CREATE OR REPLACE FUNCTION nightfill.products_given_up(shopper text) RETURNS SETOF text LANGUAGE plpgsql STABLE STRICT ROWS 10 AS $$
DECLARE
    products text[] := array(
        SELECT coalesce((SELECT product_id FROM nightfill.items WHERE item_id = reversed.item_id), item_id)
        FROM (
            SELECT item_id FROM nightfill.returns WHERE user_id = shopper
            UNION SELECT item_id FROM nightfill.cancellations WHERE user_id = shopper
        ) AS reversed
    );
BEGIN
    RETURN QUERY
    SELECT unnest(products)
    EXCEPT SELECT product_id FROM nightfill.items
    WHERE product_id = ANY (products)
        -- IS TRUE keeps it from becoming a join, which might read the history once for each item.
        AND (item_id IN (SELECT item_id FROM nightfill.observed_history WHERE user_id = shopper AND event = 'purchase')) IS TRUE;
END $$;
