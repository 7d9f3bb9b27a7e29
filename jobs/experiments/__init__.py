"""Commands that train models of their own to measure something, and change nothing that serves."""
