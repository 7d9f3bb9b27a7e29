"""How a shop's files map to events."""
