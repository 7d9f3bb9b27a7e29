CREATE OR REPLACE FUNCTION nightfill_api.shopper(id text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN json_build_object('user_id', shopper_of(id));
END $$;
