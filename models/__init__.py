"""Networks, features, blend, training and metrics. Knows nothing of Spark, Postgres or the home."""
