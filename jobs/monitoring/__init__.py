"""How a home stands, and whether it can run."""
