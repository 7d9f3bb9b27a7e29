CREATE SCHEMA IF NOT EXISTS nightfill;
COMMENT ON SCHEMA nightfill IS 'Enriched shopping histories and recommendations, refreshed every night.';

CREATE VIEW nightfill.enriched_history AS
SELECT user_id, position, item_id, origin, event, occurred_at, day, gap_start, gap_end, fill_rank,
    confidence, model_version
FROM nightfill_data.history;

COMMENT ON VIEW nightfill.enriched_history IS 'Each shopper''s observed events and inferred purchases, in order.';
COMMENT ON COLUMN nightfill.enriched_history.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.enriched_history.position IS 'The place in the shopper''s enriched history: 1, 2, ...';
COMMENT ON COLUMN nightfill.enriched_history.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.enriched_history.origin IS 'observed (in the logs) or inferred (a guess).';
COMMENT ON COLUMN nightfill.enriched_history.event IS 'view, cart or purchase. NULL if inferred.';
COMMENT ON COLUMN nightfill.enriched_history.occurred_at IS 'When it happened. NULL if inferred.';
COMMENT ON COLUMN nightfill.enriched_history.day IS 'The day of occurred_at in the shop''s time zone. NULL if inferred.';
COMMENT ON COLUMN nightfill.enriched_history.gap_start IS 'The day of the session before the gap. NULL if observed.';
COMMENT ON COLUMN nightfill.enriched_history.gap_end IS 'The day of the session after the gap. NULL if observed.';
COMMENT ON COLUMN nightfill.enriched_history.fill_rank IS '1 for the gap''s likeliest fill, then 2, ... NULL if observed.';
COMMENT ON COLUMN nightfill.enriched_history.confidence IS 'The chance that the fill is right, if the shopper did shop elsewhere in the gap. NULL if observed.';
COMMENT ON COLUMN nightfill.enriched_history.model_version IS 'The bundle that made the fill. NULL if observed.';

CREATE VIEW nightfill.observed_history AS
SELECT user_id, position, item_id, event, occurred_at, day
FROM nightfill_data.history
WHERE origin = 'observed';

COMMENT ON VIEW nightfill.observed_history IS 'The events in the logs: the observed half of enriched_history.';
COMMENT ON COLUMN nightfill.observed_history.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.observed_history.position IS 'The place in the shopper''s enriched history: 1, 2, ...';
COMMENT ON COLUMN nightfill.observed_history.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.observed_history.event IS 'view, cart or purchase.';
COMMENT ON COLUMN nightfill.observed_history.occurred_at IS 'When it happened.';
COMMENT ON COLUMN nightfill.observed_history.day IS 'The day of occurred_at in the shop''s time zone.';

CREATE VIEW nightfill.fills AS
SELECT user_id, position, item_id, gap_start, gap_end, fill_rank, confidence, model_version
FROM nightfill_data.history
WHERE origin = 'inferred';

COMMENT ON VIEW nightfill.fills IS 'Purchases inferred for gaps: guesses, never facts.';
COMMENT ON COLUMN nightfill.fills.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.fills.position IS 'The place in the shopper''s enriched history: 1, 2, ...';
COMMENT ON COLUMN nightfill.fills.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.fills.gap_start IS 'The day of the session before the gap.';
COMMENT ON COLUMN nightfill.fills.gap_end IS 'The day of the session after the gap.';
COMMENT ON COLUMN nightfill.fills.fill_rank IS '1 for the gap''s likeliest fill, then 2, ...';
COMMENT ON COLUMN nightfill.fills.confidence IS 'The chance that the fill is right, if the shopper did shop elsewhere in the gap.';
COMMENT ON COLUMN nightfill.fills.model_version IS 'The bundle that made the fill.';

CREATE VIEW nightfill.sessions AS
SELECT user_id, day, session_events AS events
FROM nightfill_data.history
WHERE session_events IS NOT NULL;

COMMENT ON VIEW nightfill.sessions IS 'One shopper''s events on one day.';
COMMENT ON COLUMN nightfill.sessions.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.sessions.day IS 'The day, in the shop''s time zone.';
COMMENT ON COLUMN nightfill.sessions.events IS 'How many events the session has.';

CREATE VIEW nightfill.gaps AS
SELECT user_id, previous_day AS gap_start, day AS gap_end
FROM nightfill_data.history
WHERE previous_day IS NOT NULL;

COMMENT ON VIEW nightfill.gaps IS 'The time between two consecutive sessions of a shopper.';
COMMENT ON COLUMN nightfill.gaps.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.gaps.gap_start IS 'The day of the session before the gap.';
COMMENT ON COLUMN nightfill.gaps.gap_end IS 'The day of the session after the gap.';

CREATE VIEW nightfill.recommendations AS
SELECT user_id, rank, item_id, score, source, reason, model_version, day
FROM nightfill_data.recommendations;

COMMENT ON VIEW nightfill.recommendations IS 'What each shopper may buy next.';
COMMENT ON COLUMN nightfill.recommendations.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.recommendations.rank IS '1 for the best item, then 2, ...';
COMMENT ON COLUMN nightfill.recommendations.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.recommendations.score IS 'From 0 to 1, and not a calibrated chance. For model, the item''s share of the probability over this shopper''s candidates. For trending, its share of the shop''s recent sales.';
COMMENT ON COLUMN nightfill.recommendations.source IS 'model, or trending while there is no bundle.';
COMMENT ON COLUMN nightfill.recommendations.reason IS 'Why the item is suggested.';
COMMENT ON COLUMN nightfill.recommendations.model_version IS 'The bundle that made the list. NULL with no bundle.';
COMMENT ON COLUMN nightfill.recommendations.day IS 'The last day whose events the list takes in.';

CREATE VIEW nightfill.items AS
SELECT item_id, title, category, available, suggestible, in_catalog
FROM nightfill_data.items;

COMMENT ON VIEW nightfill.items IS 'Every item seen in a log or a catalog.';
COMMENT ON COLUMN nightfill.items.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.items.title IS 'The title ingested last. A catalog''s beats a log''s.';
COMMENT ON COLUMN nightfill.items.category IS 'The category ingested last. A catalog''s beats a log''s.';
COMMENT ON COLUMN nightfill.items.available IS 'False if a catalog says so.';
COMMENT ON COLUMN nightfill.items.suggestible IS 'False for codes such as postage, which are never suggested or inferred.';
COMMENT ON COLUMN nightfill.items.in_catalog IS 'Whether a catalog file lists the item.';

CREATE VIEW nightfill.files AS
SELECT path, status, rows_read, kept, duplicate, filtered, rejected, filtered_by_reason, error,
    is_catalog, last_day, ingested_at, file_id
FROM nightfill_data.files;

COMMENT ON VIEW nightfill.files IS 'Each version of each delivered file. rows_read = kept + duplicate + filtered + rejected.';
COMMENT ON COLUMN nightfill.files.path IS 'The file.';
COMMENT ON COLUMN nightfill.files.status IS 'loaded, failed or retracted.';
COMMENT ON COLUMN nightfill.files.rows_read IS 'Rows in the file, one per item where a record lists several.';
COMMENT ON COLUMN nightfill.files.kept IS 'Rows that were new.';
COMMENT ON COLUMN nightfill.files.duplicate IS 'Rows that repeat one in this file or an earlier one.';
COMMENT ON COLUMN nightfill.files.filtered IS 'Rows left out by design, such as guests and cancellations.';
COMMENT ON COLUMN nightfill.files.rejected IS 'Broken rows. See rejected_rows.';
COMMENT ON COLUMN nightfill.files.filtered_by_reason IS 'The filtered count by reason.';
COMMENT ON COLUMN nightfill.files.error IS 'Why a failed file could not be read.';
COMMENT ON COLUMN nightfill.files.is_catalog IS 'True for a catalog, false for a log.';
COMMENT ON COLUMN nightfill.files.last_day IS 'The day of the file''s latest event.';
COMMENT ON COLUMN nightfill.files.ingested_at IS 'When the file was read.';
COMMENT ON COLUMN nightfill.files.file_id IS 'Identifies this version of the file.';

CREATE VIEW nightfill.rejected_rows AS
SELECT (SELECT min(path) FROM nightfill_data.files WHERE files.file_id = rejected.file_id) AS path,
    reason, user_id, item_id, timestamp, record, file_id
FROM nightfill_data.rejected_rows AS rejected;

COMMENT ON VIEW nightfill.rejected_rows IS 'Broken rows, with their values as delivered.';
COMMENT ON COLUMN nightfill.rejected_rows.path IS 'The file that held the row.';
COMMENT ON COLUMN nightfill.rejected_rows.reason IS 'What is wrong with the row.';
COMMENT ON COLUMN nightfill.rejected_rows.user_id IS 'The shopper, as delivered.';
COMMENT ON COLUMN nightfill.rejected_rows.item_id IS 'The item, as delivered.';
COMMENT ON COLUMN nightfill.rejected_rows.timestamp IS 'The time, as delivered.';
COMMENT ON COLUMN nightfill.rejected_rows.record IS 'The record''s place in the file, from 1, not counting a header or blank rows.';
COMMENT ON COLUMN nightfill.rejected_rows.file_id IS 'Joins to files.';

CREATE VIEW nightfill.runs AS
SELECT run_id, step, status, started_at, finished_at, day, error
FROM nightfill_data.runs;

COMMENT ON VIEW nightfill.runs IS 'The latest runs of each step, as of the last publish or training.';
COMMENT ON COLUMN nightfill.runs.run_id IS 'Identifies the run.';
COMMENT ON COLUMN nightfill.runs.step IS 'ingest, sessionize, enrich, recommend, publish, train, ...';
COMMENT ON COLUMN nightfill.runs.status IS 'succeeded, failed, interrupted, or superseded (another run began a newer night).';
COMMENT ON COLUMN nightfill.runs.started_at IS 'When it began.';
COMMENT ON COLUMN nightfill.runs.finished_at IS 'When it ended. NULL if its process died.';
COMMENT ON COLUMN nightfill.runs.day IS 'The newest day run, when the step succeeded.';
COMMENT ON COLUMN nightfill.runs.error IS 'Why it failed.';

CREATE VIEW nightfill.models AS
SELECT version, status, is_current, reason, recipe, trained_through, trained_at, model, deleted
FROM nightfill_data.models;

COMMENT ON VIEW nightfill.models IS 'Every training and its outcome.';
COMMENT ON COLUMN nightfill.models.version IS 'The bundle. NULL if the training was skipped.';
COMMENT ON COLUMN nightfill.models.status IS 'promoted, refused or skipped, as decided when it was trained. A rollback changes only is_current.';
COMMENT ON COLUMN nightfill.models.is_current IS 'Whether the next night uses this bundle.';
COMMENT ON COLUMN nightfill.models.reason IS 'Why it has that status.';
COMMENT ON COLUMN nightfill.models.recipe IS 'default or paper.';
COMMENT ON COLUMN nightfill.models.trained_through IS 'The last day with events that it was given. NULL if there were none.';
COMMENT ON COLUMN nightfill.models.trained_at IS 'When it was trained.';
COMMENT ON COLUMN nightfill.models.model IS 'next_item (fills and lists) or cart. Each has its own current bundle.';
COMMENT ON COLUMN nightfill.models.deleted IS 'Whether the bundle is gone: pruned, or trained on a shopper since erased.';

CREATE VIEW nightfill.evaluations AS
SELECT version, protocol, system, metric, value, low, high, queries, period_start, period_end, model
FROM nightfill_data.evaluations;

COMMENT ON VIEW nightfill.evaluations IS 'Each training''s scores on held-out data, taken before it trained on through the last day.';
COMMENT ON COLUMN nightfill.evaluations.version IS 'Joins to models.';
COMMENT ON COLUMN nightfill.evaluations.model IS 'next_item or cart, as in models.';
COMMENT ON COLUMN nightfill.evaluations.protocol IS 'replay (next purchases), gap_recovery (hidden sessions) or calibration (of the fills). For the cart model: cart, cart_viewed or cart_new.';
COMMENT ON COLUMN nightfill.evaluations.system IS 'What was scored: candidate, candidate_without_fills, sasrec, sasrec_with_fills, trending, current, enricher, cnn or item_knn; under calibration, a tenth of the fills by confidence. Or a paired difference, which may be negative: enrichment_lift (candidate minus candidate_without_fills) or lead_over_current (candidate minus current).';
COMMENT ON COLUMN nightfill.evaluations.metric IS 'hr@10 or ndcg@10. Under calibration: confidence (the mean) or right (the share). For the cart model: recall or mrr, at 5, 10 or 20.';
COMMENT ON COLUMN nightfill.evaluations.value IS 'The mean over the queries.';
COMMENT ON COLUMN nightfill.evaluations.low IS 'The lower end of the 95% interval, bootstrapped over shoppers.';
COMMENT ON COLUMN nightfill.evaluations.high IS 'The upper end of the 95% interval, bootstrapped over shoppers.';
COMMENT ON COLUMN nightfill.evaluations.queries IS 'How many sessions were scored. In a large shop they are a sample.';
COMMENT ON COLUMN nightfill.evaluations.period_start IS 'The first day of the period that the scored sessions come from.';
COMMENT ON COLUMN nightfill.evaluations.period_end IS 'The last day of that period.';

CREATE VIEW nightfill.night AS
SELECT day, model_version, timezone
FROM nightfill_data.night;

COMMENT ON VIEW nightfill.night IS 'One row: the night that the other views show.';
COMMENT ON COLUMN nightfill.night.day IS 'The views show the state at the end of this day.';
COMMENT ON COLUMN nightfill.night.model_version IS 'The bundle behind the lists. NULL if they are trending items.';
COMMENT ON COLUMN nightfill.night.timezone IS 'The shop''s time zone.';
