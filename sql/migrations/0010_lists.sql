ALTER TABLE nightfill_data.recommendations
    ADD list text NOT NULL DEFAULT 'for_you', ADD reason_code text, ADD reason_item_id text, ADD due_on date;
-- With no rows yet, it waits for the first load, as all the large indexes do.
DO $$ BEGIN
    IF to_regclass('nightfill_data.recommendations_by_shopper') IS NOT NULL THEN
        DROP INDEX nightfill_data.recommendations_by_shopper;
        CREATE INDEX recommendations_by_shopper ON nightfill_data.recommendations (user_id, list);
    END IF;
END $$;
CREATE INDEX items_by_product ON nightfill_data.items ((coalesce(product_id, item_id)));

CREATE TABLE nightfill_data.item_lists (
    rank integer NOT NULL,
    score real NOT NULL,
    list text NOT NULL,
    product_id text NOT NULL,
    related_item_id text NOT NULL
);

CREATE OR REPLACE VIEW nightfill.recommendations AS
SELECT user_id, rank, item_id, score, source, reason, model_version, day
FROM nightfill_data.recommendations
WHERE list = 'for_you';

COMMENT ON VIEW nightfill.recommendations IS 'What each shopper may buy next: the list for_you.';

CREATE VIEW nightfill.lists AS
SELECT list, user_id, rank, item_id, score, reason, reason_code, reason_item_id, due_on, source
FROM nightfill_data.recommendations;

COMMENT ON VIEW nightfill.lists IS 'Every list of every shopper.';
COMMENT ON COLUMN nightfill.lists.list IS 'for_you, buy_again, new_for_you, or the name of one of the shop''s own.';
COMMENT ON COLUMN nightfill.lists.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.lists.rank IS '1 for the first item, then 2, ...';
COMMENT ON COLUMN nightfill.lists.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.lists.score IS 'From 0 to 1, as in recommendations. A list''s rules may put an item above one that scores more.';
COMMENT ON COLUMN nightfill.lists.reason IS 'Why the item is suggested, in words that a customer may read.';
COMMENT ON COLUMN nightfill.lists.reason_code IS 'bought_before, in_cart, viewed, also_bought, best_seller, others_bought, in_range or promoted.';
COMMENT ON COLUMN nightfill.lists.reason_item_id IS 'For also_bought, the shopper''s item that the reason cites.';
COMMENT ON COLUMN nightfill.lists.due_on IS 'In a list based on buy_again, the day by which half of such repeats are made. It is always after the night.';
COMMENT ON COLUMN nightfill.lists.source IS 'model, or else trending or most_bought.';

CREATE VIEW nightfill.item_lists AS
SELECT list, item_id, rank, related_item_id, score
FROM nightfill_data.item_lists
JOIN nightfill_data.items ON coalesce(items.product_id, item_id) = item_lists.product_id;

COMMENT ON VIEW nightfill.item_lists IS 'What to show beside each item. The variants of a product share their lists.';
COMMENT ON COLUMN nightfill.item_lists.list IS 'bought_together or similar.';
COMMENT ON COLUMN nightfill.item_lists.item_id IS 'The item whose list it is.';
COMMENT ON COLUMN nightfill.item_lists.rank IS '1 for the best item, then 2, ...';
COMMENT ON COLUMN nightfill.item_lists.related_item_id IS 'The item to show, which is on sale.';
COMMENT ON COLUMN nightfill.item_lists.score IS 'From 0 to 1: its share among this item''s candidates.';

CREATE FUNCTION nightfill.product_of(id text) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN coalesce((SELECT product_id FROM nightfill.items WHERE item_id = id), id);
END $$;

COMMENT ON FUNCTION nightfill.product_of IS 'The product of an item. Any other id is given back as it is.';

CREATE FUNCTION nightfill.products_given_up(shopper text) RETURNS SETOF text LANGUAGE plpgsql STABLE STRICT ROWS 10 AS $$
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

COMMENT ON FUNCTION nightfill.products_given_up IS 'The products that a shopper returned or cancelled, and holds none of.';
