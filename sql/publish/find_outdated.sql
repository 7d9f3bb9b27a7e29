-- The shoppers whose published history is not the lake's. No revision: the lake no longer has them.
ANALYZE wanted;

CREATE TEMP TABLE outdated ON COMMIT DROP AS
SELECT user_id, wanted.revision
FROM wanted FULL JOIN shoppers USING (user_id)
WHERE wanted.revision IS DISTINCT FROM shoppers.revision;

ANALYZE outdated;
