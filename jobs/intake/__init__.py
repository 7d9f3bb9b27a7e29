"""What `ingest` is made of: finding new files, reading them on Spark, and storing their rows."""
