"""From rankings to the lists that a shop shows: for shoppers, for items, and of shoppers."""
