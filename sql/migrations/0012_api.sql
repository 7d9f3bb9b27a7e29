-- For the functions in sql/serve, which each publish puts in place.
DROP SCHEMA IF EXISTS nightfill_api CASCADE; -- as when someone has dropped only the other two, to start afresh
CREATE SCHEMA nightfill_api;
COMMENT ON SCHEMA nightfill_api IS 'The queries of the HTTP API. They read only the views, and may change in any release.';

GRANT USAGE ON SCHEMA nightfill_api TO PUBLIC; -- they run with their caller's rights

CREATE TYPE nightfill_api.pick AS (
    item_id text, score real, source text, reason text, reason_code text, reason_item_id text, due_on date
);
