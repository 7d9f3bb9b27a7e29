ALTER TABLE nightfill_data.history ADD order_id text, ADD quantity numeric, ADD price numeric, ADD currency text;
ALTER TABLE nightfill_data.items
    ADD product_id text, ADD price numeric, ADD currency text, ADD brand text, ADD url text, ADD image_url text;
ALTER TABLE nightfill_data.trending ADD product_id text;
CREATE INDEX trending_by_product ON nightfill_data.trending ((coalesce(product_id, item_id)));
DROP INDEX nightfill_data.trending_by_item;

CREATE TABLE nightfill_data.reversals (
    user_id text NOT NULL,
    position integer NOT NULL,
    item_id text NOT NULL,
    event text NOT NULL,
    day date NOT NULL,
    order_id text,
    quantity numeric,
    matched_quantity numeric NOT NULL,
    PRIMARY KEY (user_id, position)
);

CREATE TABLE nightfill_data.aliases (
    user_id text NOT NULL,
    anonymous_id text NOT NULL,
    occurred_at timestamptz NOT NULL,
    PRIMARY KEY (user_id, anonymous_id)
);
CREATE INDEX aliases_by_device ON nightfill_data.aliases (anonymous_id);

CREATE OR REPLACE VIEW nightfill.enriched_history AS
SELECT user_id, position, item_id, origin, event, occurred_at, day, gap_start, gap_end, fill_rank,
    confidence, model_version, order_id, quantity, price, currency
FROM nightfill_data.history;

COMMENT ON COLUMN nightfill.enriched_history.order_id IS 'The order, where the log names one. NULL if inferred.';
COMMENT ON COLUMN nightfill.enriched_history.quantity IS 'The units of a purchase, less those returned. NULL if unknown, or not a purchase.';
COMMENT ON COLUMN nightfill.enriched_history.price IS 'Of one unit. NULL if unknown, or not a purchase.';
COMMENT ON COLUMN nightfill.enriched_history.currency IS 'Of the price, where the log names one.';

CREATE OR REPLACE VIEW nightfill.observed_history AS
SELECT user_id, position, item_id, event, occurred_at, day, order_id, quantity, price, currency
FROM nightfill_data.history
WHERE origin = 'observed';

COMMENT ON COLUMN nightfill.observed_history.order_id IS 'The order, where the log names one.';
COMMENT ON COLUMN nightfill.observed_history.quantity IS 'The units of a purchase, less those returned. NULL if unknown, or not a purchase.';
COMMENT ON COLUMN nightfill.observed_history.price IS 'Of one unit. NULL if unknown, or not a purchase.';
COMMENT ON COLUMN nightfill.observed_history.currency IS 'Of the price, where the log names one.';

CREATE VIEW nightfill.returns AS
SELECT user_id, item_id, day, quantity, matched_quantity, order_id
FROM nightfill_data.reversals
WHERE event = 'return';

COMMENT ON VIEW nightfill.returns IS 'Each item that a shopper sent back.';
COMMENT ON COLUMN nightfill.returns.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.returns.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.returns.day IS 'The day of the return.';
COMMENT ON COLUMN nightfill.returns.quantity IS 'The units sent back.';
COMMENT ON COLUMN nightfill.returns.matched_quantity IS 'Those that were taken from a purchase in the logs.';
COMMENT ON COLUMN nightfill.returns.order_id IS 'The order or credit note that the return names.';

CREATE VIEW nightfill.cancellations AS
SELECT user_id, item_id, day, quantity, order_id
FROM nightfill_data.reversals
WHERE event = 'cancel';

COMMENT ON VIEW nightfill.cancellations IS 'Each order line with a status such as cancelled or refunded.';
COMMENT ON COLUMN nightfill.cancellations.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.cancellations.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.cancellations.day IS 'The day that the line carries, which is usually that of its order.';
COMMENT ON COLUMN nightfill.cancellations.quantity IS 'The units on the line.';
COMMENT ON COLUMN nightfill.cancellations.order_id IS 'The order.';

CREATE VIEW nightfill.aliases AS
SELECT anonymous_id, user_id, occurred_at AS last_login
FROM nightfill_data.aliases;

COMMENT ON VIEW nightfill.aliases IS 'Each device that a shopper has logged in on. A shared one has several rows.';
COMMENT ON COLUMN nightfill.aliases.anonymous_id IS 'The id that the shopper has there as a guest.';
COMMENT ON COLUMN nightfill.aliases.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.aliases.last_login IS 'The time of their latest row with both ids.';

CREATE FUNCTION nightfill.shopper_of(id text) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN coalesce(
        (SELECT user_id FROM nightfill.enriched_history WHERE user_id = id AND position = 1),
        (SELECT user_id FROM nightfill.aliases WHERE anonymous_id = id ORDER BY last_login DESC, user_id LIMIT 1),
        id
    );
END $$;

COMMENT ON FUNCTION nightfill.shopper_of IS 'The user_id for any of a shopper''s ids. A shared device gives its last login.';

CREATE OR REPLACE VIEW nightfill.items AS
SELECT item_id, title, category, available, suggestible, in_catalog, coalesce(product_id, item_id) AS product_id,
    price, currency, brand, url, image_url
FROM nightfill_data.items;

COMMENT ON COLUMN nightfill.items.title IS 'The latest catalog''s, else the one on the most lines of the logs.';
COMMENT ON COLUMN nightfill.items.category IS 'The latest catalog''s, else the one on the most lines of the logs.';
COMMENT ON COLUMN nightfill.items.available IS 'False if a catalog says so, or the item has left the catalog.';
COMMENT ON COLUMN nightfill.items.in_catalog IS 'Whether a catalog file has listed the item.';
COMMENT ON COLUMN nightfill.items.product_id IS 'Shared by the variants of a product. The item''s own id if it has none.';
COMMENT ON COLUMN nightfill.items.price IS 'As the latest catalog gives it.';
COMMENT ON COLUMN nightfill.items.currency IS 'Of the price.';
COMMENT ON COLUMN nightfill.items.brand IS 'As the latest catalog gives it.';
COMMENT ON COLUMN nightfill.items.url IS 'The item''s page, as the latest catalog gives it.';
COMMENT ON COLUMN nightfill.items.image_url IS 'Its picture, as the latest catalog gives it.';

CREATE OR REPLACE VIEW nightfill.trending AS
SELECT rank, item_id, category, score, reason, coalesce(product_id, item_id) AS product_id
FROM nightfill_data.trending;

COMMENT ON VIEW nightfill.trending IS 'Every product that may be suggested, by recent sales. It serves shoppers who have no list.';
COMMENT ON COLUMN nightfill.trending.item_id IS 'The product''s best-selling variant that is in stock.';
COMMENT ON COLUMN nightfill.trending.product_id IS 'The product.';

CREATE OR REPLACE VIEW nightfill.shoppers AS
SELECT user_id, min(day) AS first_day, max(day) AS last_day, count(session_events) AS sessions,
    sum(session_events) AS events,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY day - previous_day) AS usual_gap_days,
    (SELECT night.day FROM nightfill_data.night) - max(day) AS days_away,
    CASE WHEN min(coalesce(currency, '')) FILTER (WHERE price IS NOT NULL)
        = max(coalesce(currency, '')) FILTER (WHERE price IS NOT NULL) THEN sum(quantity * price) END AS net_revenue,
    CASE WHEN min(currency) = max(currency) THEN min(currency) END AS currency
FROM nightfill_data.history
WHERE session_events IS NOT NULL OR price IS NOT NULL
GROUP BY user_id;

COMMENT ON COLUMN nightfill.shoppers.net_revenue IS 'What their purchases cost, less returns. NULL with no prices, or with several currencies.';
COMMENT ON COLUMN nightfill.shoppers.currency IS 'Of net_revenue, where the log names one.';

CREATE OR REPLACE VIEW nightfill.daily_activity AS
SELECT day, count(session_events) AS shoppers,
    count(session_events) - count(previous_day) AS new_shoppers,
    count(*) FILTER (WHERE event = 'view') AS views,
    count(*) FILTER (WHERE event = 'cart') AS carts,
    count(*) FILTER (WHERE event = 'purchase') AS purchases,
    CASE WHEN min(coalesce(currency, '')) FILTER (WHERE price IS NOT NULL)
        = max(coalesce(currency, '')) FILTER (WHERE price IS NOT NULL) THEN sum(quantity * price) END AS net_revenue,
    CASE WHEN min(currency) = max(currency) THEN min(currency) END AS currency
FROM nightfill_data.history
WHERE origin = 'observed'
GROUP BY day;

COMMENT ON COLUMN nightfill.daily_activity.net_revenue IS 'What that day''s purchases cost, less what was returned of them since. NULL with no prices, or with several currencies.';
COMMENT ON COLUMN nightfill.daily_activity.currency IS 'Of net_revenue, where the log names one.';
COMMENT ON COLUMN nightfill.files.filtered IS 'Rows left out by design, such as those with no shopper.';

-- A function, because its plan then lasts from one of the API's requests to the next.
CREATE FUNCTION nightfill.products_had(shopper text) RETURNS SETOF text LANGUAGE plpgsql STABLE STRICT ROWS 100 AS $$
BEGIN
    RETURN QUERY
    SELECT coalesce((SELECT product_id FROM nightfill.items WHERE item_id = had.item_id), item_id)
    FROM (
        SELECT item_id FROM nightfill.observed_history WHERE user_id = shopper AND event = 'purchase'
        UNION SELECT item_id FROM nightfill.returns WHERE user_id = shopper
        UNION SELECT item_id FROM nightfill.cancellations WHERE user_id = shopper
    ) AS had;
END $$;

COMMENT ON FUNCTION nightfill.products_had IS 'The products that a shopper has bought, returned or cancelled.';
