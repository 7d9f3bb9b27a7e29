-- Run on each new connection of the API. Each answer is one statement, so it sees one whole night.
-- It comes as JSON text, which a list can pass on untouched.
SET search_path = nightfill;
SET TIME ZONE 'UTC';
SET default_transaction_read_only = on;
SET statement_timeout = '3s';
SET jit = off;
-- Planning would take longer than running.
SET plan_cache_mode = force_generic_plan;
-- The branches of a UNION ALL then run in order, and only as far as its LIMIT needs.
SET max_parallel_workers_per_gather = 0;
SET enable_seqscan = off;

PREPARE night AS SELECT json_build_object('day', day, 'model_version', model_version)::text FROM night;

-- A shopper's list, then trending items that they have not bought. $1 shopper, $2 k, $3 category, $4 exclude
PREPARE suggestions (text, integer, text, text[]) AS
WITH listed AS NOT MATERIALIZED (
    SELECT item_id, score, source, reason FROM recommendations WHERE user_id = $1 ORDER BY rank
), popular AS (
    (SELECT item_id, score, reason FROM trending WHERE $3 IS NULL ORDER BY rank)
    UNION ALL
    (SELECT item_id, score, reason FROM trending WHERE hashtextextended(category, 0) = hashtextextended($3, 0) ORDER BY rank)
), candidates AS (
    SELECT * FROM listed
    UNION ALL
    SELECT item_id, score, 'trending', reason FROM popular
    WHERE item_id NOT IN (
        SELECT item_id FROM listed
        UNION ALL
        SELECT item_id FROM observed_history WHERE user_id = $1 AND event = 'purchase'
    )
), picks AS (
    SELECT * FROM candidates
    WHERE item_id <> ALL ($4) AND (
        SELECT available AND suggestible AND ($3 IS NULL OR category = $3)
        FROM items WHERE items.item_id = candidates.item_id
    )
    LIMIT $2
)
SELECT row_to_json(answer)::text
FROM (SELECT array(SELECT picks FROM picks) AS items, day, model_version FROM night) AS answer;

-- $1 items
PREPARE on_sale (text[]) AS
WITH found AS (SELECT item_id FROM items WHERE item_id = ANY ($1) AND available AND suggestible)
SELECT json_build_object('day', day, 'items', array(TABLE found))::text FROM night;

-- $1 shopper, $2 the position to start after, $3 how many
PREPARE history (text, integer, integer) AS
WITH page AS (
    SELECT position, item_id, origin, event, occurred_at, day, gap_start, gap_end, fill_rank, confidence,
        model_version
    FROM enriched_history WHERE user_id = $1 AND position > $2 ORDER BY position LIMIT $3
)
SELECT json_build_object('day', day, 'items', array(SELECT page FROM page ORDER BY position))::text FROM night;
