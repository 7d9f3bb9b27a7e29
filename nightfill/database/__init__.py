"""Postgres: the embedded cluster, the schema, loading and querying."""
