"""The catalog and the interactions as arrays, their splits in time, and what may be suggested."""
