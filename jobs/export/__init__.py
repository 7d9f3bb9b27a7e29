"""The enriched history as training data for other recommenders."""
