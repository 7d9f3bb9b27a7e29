-- What changed last night? Everything since the last publish of an earlier day; on the first night, everything.
-- Late events count among the rows kept, but not among the new days' events.
WITH before AS (
    SELECT coalesce(max(day), '-infinity') AS day, coalesce(max(finished_at), '-infinity') AS published_at
    FROM nightfill.runs
    WHERE step = 'publish' AND status = 'succeeded' AND day < (SELECT day FROM nightfill.night)
)
SELECT night.day AS night, nullif(before.day, '-infinity') AS previous_night, delivered.*, new_days.*,
    (SELECT count(*) FROM nightfill.gaps WHERE gap_end > before.day) AS new_gaps,
    night.model_version
FROM nightfill.night, before,
LATERAL (
    SELECT count(*) FILTER (WHERE status = 'loaded') AS files_loaded,
        count(*) FILTER (WHERE status = 'failed') AS files_failed,
        coalesce(sum(kept), 0) AS rows_kept, coalesce(sum(rejected), 0) AS rows_rejected
    FROM nightfill.files
    WHERE ingested_at > before.published_at
) AS delivered,
LATERAL (
    SELECT coalesce(sum(views + carts + purchases), 0) AS new_events, coalesce(sum(shoppers), 0) AS new_sessions,
        coalesce(sum(new_shoppers), 0) AS new_shoppers
    FROM nightfill.daily_activity
    WHERE day > before.day
) AS new_days;
