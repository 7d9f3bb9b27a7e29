"""Training, judging and restoring bundles."""
