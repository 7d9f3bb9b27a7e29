"""The night: one module for each step, and `night` to run them in order."""
