CREATE OR REPLACE FUNCTION nightfill_api.night()
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN json_build_object('day', day, 'model_version', model_version) FROM night;
END $$;
