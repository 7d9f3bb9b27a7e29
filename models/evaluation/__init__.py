"""Ranking metrics, and the systems that they compare."""
