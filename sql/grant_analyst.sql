-- Lets the analyst role read every view of ours, also one that a later migration added.
-- Where our own role may not create roles, it waits until an administrator has made it.
DO $$
DECLARE
    analyst text := current_setting('nightfill.analyst');
    view regclass;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = analyst) THEN
        BEGIN
            EXECUTE format('CREATE ROLE %I LOGIN', analyst);
            -- By name: the keyword is reported to crash some Supabase servers.
            EXECUTE format('GRANT %I TO %I', analyst, current_user);
            EXECUTE format('ALTER ROLE %I SET search_path = public, nightfill', analyst);
        EXCEPTION WHEN insufficient_privilege THEN
            RETURN;
        END;
    END IF;
    IF NOT has_schema_privilege(analyst, 'nightfill', 'USAGE') THEN
        EXECUTE format('GRANT USAGE ON SCHEMA nightfill TO %I', analyst);
    END IF;
    FOR view IN
        SELECT oid FROM pg_class
        WHERE relnamespace = 'nightfill'::regnamespace AND relkind = 'v'
            AND pg_get_userbyid(relowner) = current_user AND NOT has_table_privilege(analyst, oid, 'SELECT')
    LOOP
        EXECUTE format('GRANT SELECT ON %s TO %I', view, analyst);
    END LOOP;
END $$;
