-- What goes with a visit's latest items, with a lean toward a known shopper's own list.
-- What they have had is offered only where their lists offer it too.
CREATE OR REPLACE FUNCTION nightfill_api.related(id text, item_ids text[], k integer, excluded text[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    shopper text := shopper_of(id);
    barred text[] := nightfill_api.products_of(excluded);
BEGIN
    RETURN json_build_object('day', day, 'items', array(
        WITH own AS MATERIALIZED (
            SELECT list, item_id, product_of(item_id) AS product_id, score FROM lists
            WHERE user_id = shopper AND list IN ('for_you', 'buy_again')
        ), visit AS (
            SELECT anchor.*, power(0.8, cardinality(item_ids) - place) AS weight
            FROM unnest(item_ids) WITH ORDINALITY AS seen (given, place), LATERAL (
                SELECT item_id FROM items WHERE product_id = product_of(given) ORDER BY item_id <> given, item_id LIMIT 1
            ) AS anchor
        ), votes AS (
            SELECT related_item_id, list, weight * score * CASE list WHEN 'similar' THEN 0.25 ELSE 1 END AS vote
            FROM visit, LATERAL (SELECT * FROM item_lists WHERE item_id = visit.item_id OFFSET 0) AS related
        ), candidates AS (
            SELECT related_item_id AS item_id, product_of(related_item_id) AS product_id,
                sum(vote) / (SELECT 1.25 * sum(weight) FROM visit) AS score,
                (array_agg(list ORDER BY vote DESC, list))[1] AS source
            FROM votes GROUP BY related_item_id
        ), picks AS (
            SELECT coalesce(liked.item_id, candidates.item_id) AS item_id,
                (candidates.score + coalesce(liked.score, 0)) / 2 AS score, source,
                CASE source WHEN 'similar' THEN 'You may also like this' ELSE 'You may want this too' END AS reason
            FROM candidates LEFT JOIN (SELECT * FROM own WHERE list = 'for_you') AS liked USING (product_id)
            WHERE product_id NOT IN (SELECT unnest(barred))
                AND product_id NOT IN (SELECT products_had(shopper) EXCEPT SELECT product_id FROM own)
            ORDER BY 2 DESC, 1 LIMIT k
        )
        SELECT picks FROM picks
    )) FROM night;
END $$;
