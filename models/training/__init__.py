"""The weekly training, the gate that promotes its challenger, and the bundle that stores it."""
