-- Sent with each query of the API, and over with it: a pooler may hand the connection to anyone next.
SET TRANSACTION READ ONLY;
SET LOCAL search_path = nightfill;
SET LOCAL TIME ZONE 'UTC';
SET LOCAL statement_timeout = '3s';
SET LOCAL jit = off;
-- Planning would take longer than running, so each query is a function, which keeps its plans.
SET LOCAL plan_cache_mode = force_generic_plan;
-- The branches of a UNION ALL then run in order, and only as far as its LIMIT needs.
SET LOCAL max_parallel_workers_per_gather = 0;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
