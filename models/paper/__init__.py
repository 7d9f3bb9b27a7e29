"""The enrichment paper's experiments."""
