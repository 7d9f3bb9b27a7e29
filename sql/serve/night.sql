SELECT json_build_object('day', day, 'model_version', model_version)::text FROM night
