CREATE OR REPLACE FUNCTION nightfill_api.products_of(ids text[])
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF ids = '{}' THEN
        RETURN ids;
    END IF;
    RETURN array(SELECT product_of(unnest(ids)));
END $$;
