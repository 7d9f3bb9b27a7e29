"""What `ingest` is made of: finding deliveries, reading them on Spark, and storing their rows."""
