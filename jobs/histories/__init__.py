"""From delivered events to histories: whose they are, what was taken back, and in which order they came."""
