SELECT json_build_object('user_id', shopper_of(%(user)s))::text
