"""From candidates and their features to fills and lists, and the baselines that need no training."""
