-- Those of the items that may be suggested.
WITH found AS (SELECT item_id FROM trending WHERE item_id = ANY (%(items)s::text[]))
SELECT json_build_object('day', day, 'items', array(TABLE found))::text FROM night
