"""The weekly job: train each model on a snapshot of the lake, and promote it if it earns it."""
