"""Redoing, removing and tidying what a home holds."""
