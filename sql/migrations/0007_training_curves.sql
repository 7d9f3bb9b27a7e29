CREATE TABLE nightfill_data.training_curves (
    model text NOT NULL,
    version text NOT NULL,
    position integer NOT NULL,
    component text NOT NULL,
    epoch integer NOT NULL,
    loss double precision,
    validation double precision,
    PRIMARY KEY (model, version, position)
);

CREATE VIEW nightfill.training_curves AS
SELECT model, version, position, component, epoch, loss, validation
FROM nightfill_data.training_curves;

COMMENT ON VIEW nightfill.training_curves IS 'Each epoch of each training whose bundle is still stored.';
COMMENT ON COLUMN nightfill.training_curves.model IS 'next_item or cart, as in models.';
COMMENT ON COLUMN nightfill.training_curves.version IS 'Joins to models.';
COMMENT ON COLUMN nightfill.training_curves.position IS 'The place in the training: 1, 2, ...';
COMMENT ON COLUMN nightfill.training_curves.component IS 'The network or scorer that was fitted.';
COMMENT ON COLUMN nightfill.training_curves.epoch IS 'It starts at 1 again whenever a component trains on through later days.';
COMMENT ON COLUMN nightfill.training_curves.loss IS 'The mean training loss. NULL if it was not finite.';
COMMENT ON COLUMN nightfill.training_curves.validation IS 'The score on held-out sessions, where the fit had any. Higher is better.';

COMMENT ON COLUMN nightfill.recommendations.source IS 'model or, while there is no bundle, the baseline that scored best: trending or most_bought.';
COMMENT ON COLUMN nightfill.runs.status IS 'succeeded, failed or interrupted. Release 0.1 also wrote superseded.';
COMMENT ON COLUMN nightfill.files.error IS 'Why a failed file could not be read, or why a half-written one was retracted.';
COMMENT ON COLUMN nightfill.models.trained_at IS 'When its training began.';
COMMENT ON COLUMN nightfill.evaluations.system IS 'What was scored: candidate, candidate_without_fills, sasrec, sasrec_with_fills, trending, most_bought, current, enricher, cnn or item_knn; under calibration, a tenth of the fills by confidence. Or a paired difference, which may be negative: enrichment_lift (candidate minus candidate_without_fills), lead_over_baseline (candidate minus the best baseline) or lead_over_current (candidate minus current).';
