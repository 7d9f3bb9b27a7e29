"""Nightly enriched shopping histories and recommendations."""
