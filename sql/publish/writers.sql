-- The sessions that are writing to this database for a home in a bucket.
SELECT pid FROM pg_locks JOIN pg_database ON pg_database.oid = database
WHERE locktype = 'advisory' AND datname = current_database() AND (classid, objid, objsubid) = (:home, :home, 2)
