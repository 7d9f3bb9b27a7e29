"""What `enrich` and `recommend` are made of."""
