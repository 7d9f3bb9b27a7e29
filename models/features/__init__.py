"""The candidate selector, and fresh counts about each candidate: own, neighbours', text and shop."""
