CREATE SCHEMA IF NOT EXISTS nightfill_data;
COMMENT ON SCHEMA nightfill_data IS 'Storage behind the views of schema nightfill. It may change in any release.';

CREATE TABLE nightfill_data.migrations (
    name text PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- The one home that may publish here.
CREATE TABLE nightfill_data.publisher (
    home_id text NOT NULL,
    path text NOT NULL
);

-- What each table that is replaced whole was last loaded with.
CREATE TABLE nightfill_data.digests (
    name text PRIMARY KEY,
    digest text NOT NULL
);

-- Which revision of each shopper's rows `history` holds.
CREATE TABLE nightfill_data.shoppers (
    user_id text NOT NULL,
    revision text NOT NULL
);

CREATE TABLE nightfill_data.night (
    day date NOT NULL,
    model_version text,
    timezone text NOT NULL
);

-- A session's first event carries session_events and previous_day.
CREATE TABLE nightfill_data.history (
    occurred_at timestamptz,
    position integer NOT NULL,
    day date,
    session_events integer,
    previous_day date,
    gap_start date,
    gap_end date,
    fill_rank integer,
    confidence real,
    user_id text NOT NULL,
    item_id text NOT NULL,
    origin text NOT NULL,
    event text,
    model_version text,
    CONSTRAINT a_guess_is_not_a_fact CHECK (
        origin = 'observed' AND occurred_at IS NOT NULL AND fill_rank IS NULL
        OR origin = 'inferred' AND occurred_at IS NULL AND day IS NULL AND event IS NULL
    )
);

CREATE TABLE nightfill_data.recommendations (
    rank integer NOT NULL,
    score real,
    day date NOT NULL,
    user_id text NOT NULL,
    item_id text NOT NULL,
    source text NOT NULL,
    reason text,
    model_version text
);

CREATE TABLE nightfill_data.items (
    item_id text NOT NULL,
    title text,
    category text,
    available boolean NOT NULL,
    suggestible boolean NOT NULL,
    in_catalog boolean NOT NULL
);

CREATE TABLE nightfill_data.files (
    file_id text NOT NULL,
    path text NOT NULL,
    status text NOT NULL,
    error text,
    rows_read bigint NOT NULL,
    kept bigint NOT NULL,
    duplicate bigint NOT NULL,
    filtered bigint NOT NULL,
    rejected bigint NOT NULL,
    filtered_by_reason jsonb NOT NULL,
    is_catalog boolean NOT NULL,
    last_day date,
    ingested_at timestamptz NOT NULL
);

CREATE TABLE nightfill_data.rejected_rows (
    file_id text NOT NULL,
    reason text NOT NULL,
    user_id text,
    item_id text,
    timestamp text,
    record bigint
);

CREATE TABLE nightfill_data.runs (
    run_id text NOT NULL,
    step text NOT NULL,
    status text NOT NULL,
    started_at timestamptz NOT NULL,
    finished_at timestamptz,
    day date,
    error text
);

CREATE TABLE nightfill_data.models (
    model text NOT NULL,
    version text,
    status text NOT NULL,
    is_current boolean NOT NULL,
    reason text NOT NULL,
    recipe text NOT NULL,
    trained_through date,
    trained_at timestamptz NOT NULL,
    deleted boolean NOT NULL
);

CREATE TABLE nightfill_data.evaluations (
    model text NOT NULL,
    version text,
    protocol text NOT NULL,
    system text NOT NULL,
    metric text NOT NULL,
    value double precision NOT NULL,
    low double precision NOT NULL,
    high double precision NOT NULL,
    queries bigint NOT NULL,
    period_start date NOT NULL,
    period_end date NOT NULL
);
