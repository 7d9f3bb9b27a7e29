"""Redoing, removing, mending and tidying what a home holds."""
