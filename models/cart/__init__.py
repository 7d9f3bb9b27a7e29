"""Predicts what a visitor will add to the cart, from the items viewed so far in the session."""
