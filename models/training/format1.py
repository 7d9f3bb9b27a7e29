"""What bundles of format 1 left unsaid or named otherwise. Never edit it."""

KEYS = {"weigher.field": "scorer.context", "weigher": "scorer", "trust": "weights"}
FEATURES = """own_count own_by_days_2 own_by_days_10 own_by_days_45 own_by_days_400 own_near own_far
own_previous own_next own_viewed own_carted own_context_recent own_days_since own_days_since_first
own_sessions_since_first own_days_until alike_2 alike_10 alike_45 alike_400 in_step_2 in_step_10 in_step_45
in_step_400 alike_shoppers follows precedes title_best title_near title_all category_near category_all
shop_before_2 shop_before_10 shop_before_45 shop_before_400 shop_after_2 shop_after_10 shop_after_45
shop_after_400 shop_inside shop_days_since shop_days_until shop_age shop_buyers shop_rebuys shop_context
shop_loyalty shop_then gap_days gap_sessions gap_session_size gap_last_size gap_repeat_share gap_alike
gap_in_step gap_traffic"""
CART_FEATURES = """link_0_0.0 link_1_0.0 link_2_0.0 link_3_0.0 link_4_0.0 link_5_0.0 link_6_0.0 link_0_0.6
link_1_0.6 link_2_0.6 link_3_0.6 link_4_0.6 link_5_0.6 link_6_0.6 link_0_0.95 link_1_0.95 link_2_0.95
link_3_0.95 link_4_0.95 link_5_0.95 link_6_0.95 link_0_count link_1_count link_2_count link_3_count
link_4_count link_5_count link_6_count clicks_3 carts_3 clicks_14 carts_14 clicks_90 carts_90 own own_views
own_since is_last is_first session_length network in_network"""
