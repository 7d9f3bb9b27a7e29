-- A table with no key refuses DELETE once it is in a publication. These statements let its whole row be the key.
SELECT format('ALTER TABLE nightfill_data.%I REPLICA IDENTITY FULL', relname)
FROM pg_class
WHERE relnamespace = to_regnamespace('nightfill_data') AND relreplident = 'd'
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)
    AND relname IN (SELECT tablename FROM pg_publication_tables WHERE schemaname = 'nightfill_data')
