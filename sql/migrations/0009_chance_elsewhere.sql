-- A gap's chance is on each of its fills, and on the event that carries its previous_day.
ALTER TABLE nightfill_data.history ADD chance_elsewhere real, ADD bought_here boolean;
ALTER TABLE nightfill_data.night ADD share_elsewhere double precision;

CREATE OR REPLACE VIEW nightfill.night AS
SELECT day, model_version, timezone, share_elsewhere
FROM nightfill_data.night;

COMMENT ON COLUMN nightfill.night.share_elsewhere IS 'The setting enrich.share_elsewhere, on which every chance rests: the share of trips that go elsewhere. No log can tell it.';

CREATE OR REPLACE VIEW nightfill.gaps AS
SELECT user_id, previous_day AS gap_start, day AS gap_end, chance_elsewhere
FROM nightfill_data.history
WHERE previous_day IS NOT NULL;

COMMENT ON COLUMN nightfill.gaps.chance_elsewhere IS 'The chance that the gap hides a trip elsewhere. It rests on the setting enrich.share_elsewhere, which no log can tell. NULL with no bundle.';

CREATE OR REPLACE VIEW nightfill.enriched_history AS
SELECT user_id, position, item_id, origin, event, occurred_at, day, gap_start, gap_end, fill_rank,
    confidence, model_version, order_id, quantity, price, currency, chance_elsewhere * confidence AS chance
FROM nightfill_data.history;

COMMENT ON COLUMN nightfill.enriched_history.chance IS 'The chance that the shopper bought the item elsewhere in the gap. It rests on the setting enrich.share_elsewhere, which no log can tell. NULL if observed.';

CREATE OR REPLACE VIEW nightfill.fills AS
SELECT user_id, position, item_id, gap_start, gap_end, fill_rank, confidence, model_version,
    chance_elsewhere * confidence AS chance, bought_here
FROM nightfill_data.history
WHERE origin = 'inferred';

COMMENT ON COLUMN nightfill.fills.chance IS 'The gap''s chance_elsewhere times confidence. It rests on the setting enrich.share_elsewhere, which no log can tell.';
COMMENT ON COLUMN nightfill.fills.bought_here IS 'Whether the shopper has bought the product here, before or after the gap.';

CREATE OR REPLACE VIEW nightfill.inferred_items AS
SELECT item_id, title, category, fills, shoppers, expected_if_shopped_elsewhere, expected_also_here, expected_never_here
FROM (
    SELECT item_id, count(*) AS fills, count(DISTINCT user_id) AS shoppers,
        sum(confidence::double precision) AS expected_if_shopped_elsewhere,
        sum(chance::double precision * bought_here::integer) AS expected_also_here,
        sum(chance::double precision * (NOT bought_here)::integer) AS expected_never_here
    FROM nightfill.fills
    GROUP BY item_id
) AS summed
LEFT JOIN nightfill_data.items USING (item_id);

COMMENT ON VIEW nightfill.inferred_items IS 'Fills summed by item: guesses, never sales. Their chance rests on the setting enrich.share_elsewhere, which no log can tell.';
COMMENT ON COLUMN nightfill.inferred_items.expected_if_shopped_elsewhere IS 'The sum of the fills'' confidence: how many would be right if every gap hid a trip. It grows with the number of visits, so prefer the sums of chance.';
COMMENT ON COLUMN nightfill.inferred_items.expected_also_here IS 'The sum of the fills'' chance, for shoppers who also buy the product here.';
COMMENT ON COLUMN nightfill.inferred_items.expected_never_here IS 'The sum of the fills'' chance, for shoppers who never have.';

CREATE VIEW nightfill.bought_elsewhere AS
WITH summed AS (
    SELECT item_id, bought_here, count(*) AS fills, count(DISTINCT user_id) AS shoppers,
        sum(chance::double precision) AS expected_purchases
    FROM nightfill.fills
    WHERE chance > 0
    GROUP BY item_id, bought_here
), paid AS (
    SELECT DISTINCT ON (item_id) item_id, currency,
        percentile_disc(0.5) WITHIN GROUP (ORDER BY coalesce(quantity, 1) * price) AS spend
    FROM nightfill.observed_history
    WHERE price IS NOT NULL AND item_id IN (SELECT item_id FROM summed)
    GROUP BY item_id, currency
    ORDER BY item_id, count(*) DESC, currency
)
SELECT item_id, bought_here, title, category, fills, shoppers, expected_purchases,
    expected_purchases * coalesce(paid.spend, items.price) AS expected_spend,
    CASE WHEN paid.spend IS NOT NULL THEN paid.currency WHEN items.price IS NOT NULL THEN items.currency END AS currency
FROM summed
LEFT JOIN paid USING (item_id)
LEFT JOIN nightfill_data.items USING (item_id);

COMMENT ON VIEW nightfill.bought_elsewhere IS 'The fills'' chance summed by item, and in money: guesses, never sales. It rests on the setting enrich.share_elsewhere, which no log can tell.';
COMMENT ON COLUMN nightfill.bought_elsewhere.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.bought_elsewhere.bought_here IS 'True for the shoppers who also buy the product here, false for those who never have.';
COMMENT ON COLUMN nightfill.bought_elsewhere.title IS 'Its title.';
COMMENT ON COLUMN nightfill.bought_elsewhere.category IS 'Its category.';
COMMENT ON COLUMN nightfill.bought_elsewhere.fills IS 'In how many gaps it has a chance above zero.';
COMMENT ON COLUMN nightfill.bought_elsewhere.shoppers IS 'For how many shoppers it has.';
COMMENT ON COLUMN nightfill.bought_elsewhere.expected_purchases IS 'The sum of the fills'' chance.';
COMMENT ON COLUMN nightfill.bought_elsewhere.expected_spend IS 'That times the median amount of an order line of the item, else its catalog price. NULL with no price.';
COMMENT ON COLUMN nightfill.bought_elsewhere.currency IS 'Of expected_spend: the one that the item is most often paid in, where the log or the catalog names one.';

COMMENT ON COLUMN nightfill.evaluations.protocol IS 'replay (next purchases), lists (the same, for each list as it is served), new_items (those that are new to the shopper), gap_recovery (hidden sessions) or calibration (of the fills). What each learned part adds to the lists, the new items and the fills: list_parts, new_item_parts or fill_parts. For the cart model: cart, cart_viewed or cart_new.';
COMMENT ON COLUMN nightfill.evaluations.system IS 'What was scored: candidate, candidate_without_fills, sasrec, sasrec_with_fills, trending, most_bought, current, enricher, cnn or item_knn; under calibration, a tenth of the fills by confidence. Or a paired difference, which may be negative: enrichment_lift (candidate minus candidate_without_fills), lead_over_baseline (candidate minus the best baseline), lead_over_current (candidate minus current) or, under the protocols of parts, linear, sasrec, enricher or titles (the score with that part minus the score without it).';
