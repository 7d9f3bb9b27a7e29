CREATE TABLE nightfill_data.assignments (
    assigned_on date NOT NULL,
    held_out boolean NOT NULL,
    propensity double precision NOT NULL,
    user_id text PRIMARY KEY,
    assigned_to text NOT NULL
);

CREATE VIEW nightfill.assignments AS
SELECT user_id, assigned_to, assigned_on, held_out, propensity
FROM nightfill_data.assignments;

COMMENT ON VIEW nightfill.assignments IS 'Each shopper''s group in the holdout experiment. Empty unless experiment.holdout has been set.';
COMMENT ON COLUMN nightfill.assignments.user_id IS 'The shopper.';
COMMENT ON COLUMN nightfill.assignments.assigned_to IS 'control, treated, or left_out if a login joined ids of both groups.';
COMMENT ON COLUMN nightfill.assignments.assigned_on IS 'The night of their first assignment, under any of their ids. Their orders count from the next day.';
COMMENT ON COLUMN nightfill.assignments.held_out IS 'Whether their published lists are plain best sellers: true for control while the holdout is on.';
COMMENT ON COLUMN nightfill.assignments.propensity IS 'Their chance of being treated, given that they are not left out. It differs after a login or a change of the share.';

CREATE TABLE nightfill_data.offers (
    day date NOT NULL,
    shoppers integer NOT NULL,
    experiment text NOT NULL,
    assigned_to text NOT NULL,
    list text NOT NULL,
    item_id text NOT NULL,
    model_version text
);
CREATE INDEX offers_by_day ON nightfill_data.offers (day);

CREATE VIEW nightfill.offers AS
SELECT experiment, day, assigned_to, list, item_id, shoppers, model_version
FROM nightfill_data.offers;

COMMENT ON VIEW nightfill.offers IS 'What each group''s lists held, in every night with a holdout.';
COMMENT ON COLUMN nightfill.offers.experiment IS 'The setting experiment.name in that night.';
COMMENT ON COLUMN nightfill.offers.day IS 'The night of the lists. They were served from the next day.';
COMMENT ON COLUMN nightfill.offers.assigned_to IS 'control or treated.';
COMMENT ON COLUMN nightfill.offers.list IS 'The list''s name.';
COMMENT ON COLUMN nightfill.offers.item_id IS 'The item.';
COMMENT ON COLUMN nightfill.offers.shoppers IS 'How many shoppers of the group had it in that list.';
COMMENT ON COLUMN nightfill.offers.model_version IS 'That night''s bundle. NULL if there was none.';

CREATE TABLE nightfill_data.experiment (
    experiment text NOT NULL,
    metric text NOT NULL,
    currency text,
    control double precision,
    treated double precision,
    difference double precision,
    low double precision,
    high double precision,
    shoppers bigint NOT NULL,
    control_shoppers bigint NOT NULL,
    left_out bigint NOT NULL,
    since date NOT NULL,
    through date NOT NULL,
    days_left double precision,
    position integer NOT NULL
);

CREATE VIEW nightfill.experiment AS
SELECT metric, control, treated, difference, low, high, shoppers, since, through, currency, control_shoppers,
    left_out, days_left, experiment
FROM nightfill_data.experiment
ORDER BY position;

COMMENT ON VIEW nightfill.experiment IS 'What the lists earn against plain best sellers. Orders come first, then each currency, the most used first.';
COMMENT ON COLUMN nightfill.experiment.metric IS 'orders, or net_revenue (less returns).';
COMMENT ON COLUMN nightfill.experiment.control IS 'The mean for a held-out shopper since their assignment, adjusted for earlier spending. NULL until both groups have had a day.';
COMMENT ON COLUMN nightfill.experiment.treated IS 'The same for a shopper who gets the lists.';
COMMENT ON COLUMN nightfill.experiment.difference IS 'treated minus control.';
COMMENT ON COLUMN nightfill.experiment.low IS 'The lower end of its 95% interval, which may be read every day. NULL until each group has 20 buyers.';
COMMENT ON COLUMN nightfill.experiment.high IS 'The upper end of that interval.';
COMMENT ON COLUMN nightfill.experiment.shoppers IS 'How many shoppers are compared, in both groups.';
COMMENT ON COLUMN nightfill.experiment.since IS 'The first day that counts.';
COMMENT ON COLUMN nightfill.experiment.through IS 'The last day that counts.';
COMMENT ON COLUMN nightfill.experiment.currency IS 'Of net_revenue, where the log names one. Each has its own row.';
COMMENT ON COLUMN nightfill.experiment.control_shoppers IS 'How many of the shoppers are in the control group.';
COMMENT ON COLUMN nightfill.experiment.left_out IS 'Shoppers who are not compared, because a login joined ids of both groups.';
COMMENT ON COLUMN nightfill.experiment.days_left IS 'Until a true lift of 5% would show with a chance of 80%. Infinity if these shoppers are too few for that; NULL in the first week, or with no interval.';
COMMENT ON COLUMN nightfill.experiment.experiment IS 'The setting experiment.name.';
